package dev.curfew;

import com.fasterxml.jackson.databind.JsonNode;
import dev.curfew.EventPage.Event;
import dev.curfew.Retries.Effect;
import java.lang.System.Logger;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.concurrent.CancellationException;

/** Polls the event log, through outages, until its thread is interrupted. */
final class Follower implements Iterator<EventPage> {
  private static final Logger LOG = System.getLogger("dev.curfew");
  private static final Duration WAIT = Duration.ofSeconds(25);
  private static final long OUTAGE_PAUSE_MS = 1000;

  private final Transport transport;
  private final Params params;
  private String cursor;
  private EventPage next;

  /** The first poll does not wait, so that "now" becomes a cursor before a retry could move it. */
  private Duration wait = Duration.ZERO;

  Follower(Transport transport, String after, String prefix) {
    this.transport = transport;
    params = Params.NONE.with("prefix", prefix == null || prefix.isEmpty() ? null : prefix);
    cursor = after;
  }

  @Override
  public boolean hasNext() {
    try {
      while (next == null) {
        poll();
      }
      return true;
    } catch (CancellationException e) {
      return false;
    }
  }

  @Override
  public EventPage next() {
    if (!hasNext()) {
      throw new NoSuchElementException("the thread was interrupted");
    }
    EventPage page = next;
    next = null;
    return page;
  }

  private void poll() {
    String target = params.with("after", cursor).with("wait", wait).target("/v1/events");
    JsonNode page;
    try {
      page = transport.call("GET", target).taking(wait).json(Effect.READ);
    } catch (CurfewException.Unavailable e) {
      LOG.log(Logger.Level.WARNING, "Still following Curfew''s events: {0}", e.getMessage());
      Retries.pause(OUTAGE_PAUSE_MS);
      return;
    }
    wait = WAIT;
    String reached = page.path("cursor").asText();
    if (!reached.equals(cursor)) {
      List<Event> events = new ArrayList<>();
      page.path("events").forEach(event -> events.add(read(event)));
      cursor = reached;
      next = new EventPage(List.copyOf(events), cursor);
    }
  }

  private Event read(JsonNode event) {
    boolean omitted = event.path("value_omitted").asBoolean();
    return new Event(
        event.path("id").asText(),
        event.path("key").asText(),
        Json.time(event.path("expires_at")),
        omitted ? Optional.empty() : Optional.of(Value.fromFields(event, transport.mapper)));
  }
}
