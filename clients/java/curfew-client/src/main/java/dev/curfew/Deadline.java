package dev.curfew;

import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.time.OffsetDateTime;

/** When an entry ends, and how long that was from the answer. Both are null if it never does. */
public record Deadline(OffsetDateTime expiresAt, Duration ttl) {
  static Deadline of(JsonNode answer) {
    JsonNode millis = answer.path("ttl_ms");
    Duration ttl = millis.isNumber() ? Duration.ofMillis(millis.longValue()) : null;
    return new Deadline(Json.time(answer.path("expires_at")), ttl);
  }
}
