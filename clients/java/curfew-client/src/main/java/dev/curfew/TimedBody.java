package dev.curfew;

import java.io.IOException;
import java.net.http.HttpResponse.BodySubscriber;
import java.net.http.HttpResponse.BodySubscribers;
import java.net.http.HttpTimeoutException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Flow;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Collects an answer's body within a time limit. The JDK's own limit ends when the headers arrive,
 * so a connection that died in mid-answer would hold its caller for ever.
 */
final class TimedBody implements BodySubscriber<byte[]> {
  /** One timer watches all bodies, because a timer for each would wake a thread on every call. */
  private static final Set<TimedBody> UNDER_WAY = ConcurrentHashMap.newKeySet();

  private static final AtomicBoolean WATCHING = new AtomicBoolean();
  private static final long WATCH_EVERY_MS = 200;

  private final BodySubscriber<byte[]> bytes = BodySubscribers.ofByteArray();
  private final long deadline;
  private volatile Flow.Subscription subscription;

  TimedBody(Duration limit) {
    deadline = System.nanoTime() + limit.toNanos();
  }

  private static void watch() {
    if (!WATCHING.get() && WATCHING.compareAndSet(false, true)) {
      CompletableFuture.delayedExecutor(WATCH_EVERY_MS, TimeUnit.MILLISECONDS, Runnable::run)
          .execute(TimedBody::endOverdue);
    }
  }

  private static void endOverdue() {
    WATCHING.set(false);
    for (TimedBody body : UNDER_WAY) {
      if (System.nanoTime() - body.deadline > 0) {
        UNDER_WAY.remove(body);
        IOException stalled = new HttpTimeoutException("the body stalled");
        // A body that has just ended has given its connection to another call.
        if (body.getBody().toCompletableFuture().completeExceptionally(stalled)) {
          body.subscription.cancel();
        }
      } else {
        watch();
      }
    }
  }

  @Override
  public CompletionStage<byte[]> getBody() {
    return bytes.getBody();
  }

  @Override
  public void onSubscribe(Flow.Subscription subscription) {
    this.subscription = subscription;
    UNDER_WAY.add(this);
    watch();
    bytes.onSubscribe(subscription);
  }

  @Override
  public void onNext(List<ByteBuffer> buffers) {
    bytes.onNext(buffers);
  }

  @Override
  public void onError(Throwable error) {
    UNDER_WAY.remove(this);
    bytes.onError(error);
  }

  @Override
  public void onComplete() {
    UNDER_WAY.remove(this);
    bytes.onComplete();
  }
}
