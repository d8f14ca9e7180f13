package dev.curfew;

import java.time.OffsetDateTime;
import java.util.List;
import java.util.Optional;

/**
 * The next events in the log. Handle them, and then save the cursor.
 *
 * @param events empty if the cursor only moved past other keys' events
 * @param cursor where to resume
 */
public record EventPage(List<Event> events, String cursor) {
  /**
   * The end of an entry that was written with {@link Rule#notifying()}.
   *
   * @param id its place in the log, which also serves as a cursor
   * @param value its last value, unless that was over 64 KiB
   */
  public record Event(String id, String key, OffsetDateTime expiresAt, Optional<Value> value) {}
}
