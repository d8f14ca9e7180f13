package dev.curfew;

import com.fasterxml.jackson.databind.JsonNode;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.temporal.Temporal;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Limits on one key that are charged all or not at all. Immutable.
 *
 * <pre>{@code Quota.per("minute", 10).and("day", 100).tz("Asia/Tokyo")}</pre>
 */
public final class Quota {
  final Params params;
  final String idempotencyKey;

  private Quota(Params params, String idempotencyKey) {
    this.params = params;
    this.idempotencyKey = idempotencyKey;
  }

  /** A limit for each minute, hour, day, week, month, quarter or year. */
  public static Quota per(String window, long max) {
    return new Quota(Params.NONE.with(window, max), null);
  }

  /** A limit on a further window. */
  public Quota and(String window, long max) {
    return with(window, max);
  }

  /** The zone whose calendar counts. */
  public Quota tz(String zone) {
    return with("tz", zone);
  }

  /** The zone whose calendar counts. */
  public Quota tz(ZoneId zone) {
    return with("tz", zone);
  }

  /** Counts the windows of a day or more from this date or instant, such as a billing day. */
  public Quota anchor(String instant) {
    return with("anchor", instant);
  }

  /** Counts the windows of a day or more from this date or instant. */
  public Quota anchor(Temporal instant) {
    return with("anchor", instant);
  }

  /** Charges this amount in place of 1. */
  public Quota by(long amount) {
    return with("by", amount);
  }

  /** Gives an amount back to the windows that have not reset since it was charged. */
  public Quota refund(long amount, Temporal chargedAt) {
    return by(-amount).with("from", chargedAt);
  }

  /** Makes a repeat count once, which lets the client retry when an answer is lost. */
  public Quota idempotencyKey(String key) {
    return new Quota(params, key);
  }

  private Quota with(String name, Object value) {
    return new Quota(params.with(name, value), idempotencyKey);
  }

  /** The state of one window. */
  public record Window(long max, long value, long remaining, OffsetDateTime resetsAt) {
    static Map<String, Window> all(JsonNode answer) {
      Map<String, Window> windows = new LinkedHashMap<>();
      for (Map.Entry<String, JsonNode> named : answer.path("windows").properties()) {
        JsonNode window = named.getValue();
        windows.put(
            named.getKey(),
            new Window(
                window.path("max").longValue(),
                window.path("value").longValue(),
                window.path("remaining").longValue(),
                Json.time(window.path("resets_at"))));
      }
      return windows;
    }
  }
}
