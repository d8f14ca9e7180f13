package dev.curfew;

import dev.curfew.CurfewException.OutcomeUnknown;
import dev.curfew.CurfewException.Unavailable;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Supplier;

/** Decides which failed calls are sent again, and when. */
final class Retries {
  /** What a call does, which decides whether it may be sent again after its answer was lost. */
  enum Effect {
    READ,
    REPEATABLE,
    ONCE
  }

  private static final long FIRST_PAUSE_MS = 50;

  private final long limitNanos;

  /**
   * When a call last used up its retries, unless one has succeeded since. For a while after that,
   * calls get one attempt each, so that an outage does not hold every caller for the whole limit.
   */
  private volatile Long gaveUpAt;

  Retries(Duration limit) {
    limitNanos = limit.toNanos();
  }

  <T> T run(Effect effect, Supplier<T> attempt) {
    long start = System.nanoTime();
    CurfewException unknown = null;
    for (long backoffMs = FIRST_PAUSE_MS; ; backoffMs *= 2) {
      try {
        T result = attempt.get();
        if (gaveUpAt != null) {
          gaveUpAt = null;
        }
        return result;
      } catch (Unavailable | OutcomeUnknown e) {
        if (e instanceof OutcomeUnknown) {
          if (effect == Effect.ONCE) {
            throw e;
          }
          unknown = e;
        }
        long pauseMs = e.retryAfter().map(Duration::toMillis).orElse(0L);
        pauseMs += ThreadLocalRandom.current().nextLong(backoffMs / 2, backoffMs);
        long now = System.nanoTime();
        Long last = gaveUpAt;
        if (now - start + pauseMs * 1_000_000 > limitNanos
            || last != null && now - last < limitNanos) {
          gaveUpAt = now;
          if (unknown == null) {
            throw e;
          }
          // A later 503 does not undo an earlier attempt that may have been applied.
          throw effect == Effect.READ ? new Unavailable(e.getMessage(), null) : unknown;
        }
        pause(pauseMs);
      }
    }
  }

  static void pause(long millis) {
    try {
      Thread.sleep(millis);
    } catch (InterruptedException e) {
      throw interrupted();
    }
  }

  static CancellationException interrupted() {
    Thread.currentThread().interrupt();
    return new CancellationException("interrupted while waiting for Curfew");
  }
}
