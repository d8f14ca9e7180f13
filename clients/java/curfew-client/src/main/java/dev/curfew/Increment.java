package dev.curfew;

import java.util.OptionalLong;

/** What to add to a counter, within which limits. Immutable. */
public final class Increment {
  final Params params;
  final String idempotencyKey;

  private Increment(Params params, String idempotencyKey) {
    this.params = params;
    this.idempotencyKey = idempotencyKey;
  }

  /** Adds this amount, which may be negative. */
  public static Increment by(long amount) {
    return new Increment(Params.NONE.with("by", amount), null);
  }

  /** Refuses a positive amount that would pass this. */
  public Increment max(long limit) {
    return new Increment(params.with("max", limit), idempotencyKey);
  }

  /** Refuses a negative amount that would pass this. */
  public Increment min(long limit) {
    return new Increment(params.with("min", limit), idempotencyKey);
  }

  /** Makes a repeat count once, which lets the client retry when an answer is lost. */
  public Increment idempotencyKey(String key) {
    return new Increment(params, key);
  }

  /**
   * A counter after an increment.
   *
   * @param remaining what is left before the limit, if one was given
   */
  public record Count(long value, OptionalLong remaining, Deadline deadline) {}
}
