package dev.curfew;

import com.fasterxml.jackson.databind.JavaType;
import dev.curfew.Retries.Effect;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.net.http.HttpResponse;
import java.time.Duration;

/** One run of {@code remember}: gets the value, or the lease that lets this caller load it. */
record Refill(Transport transport, String key, Rule rule, Params reads) {
  private static final Logger LOG = System.getLogger("dev.curfew");
  private static final Duration WAIT = Duration.ofSeconds(5);

  <T, E extends Exception> T run(JavaType type, Loader<T, E> loader) throws E {
    HttpResponse<byte[]> answer;
    try {
      answer = valueOrLease();
    } catch (CurfewException e) {
      if (!e.isSurvivable()) {
        throw e;
      }
      LOG.log(Level.WARNING, "Loading without Curfew: {0}", e.getMessage());
      return loader.load();
    }
    if (answer.statusCode() == 200) {
      return transport.value(answer).as(type);
    }

    Params lease = Params.NONE.with("lease", Json.read(answer.body()).path("lease").asText());
    T value;
    try {
      value = loader.load();
    } catch (Exception | Error e) {
      Value standIn = release(lease);
      if (standIn == null || e instanceof Error || e instanceof InterruptedException) {
        throw e;
      }
      LOG.log(Level.WARNING, "The loader failed, so the value from before stands in", e);
      return standIn.as(type);
    }
    store(value, lease);
    return value;
  }

  /** The first request does not wait, so that a Curfew that hangs is noticed in the usual time. */
  private HttpResponse<byte[]> valueOrLease() {
    for (Duration wait = Duration.ZERO; ; wait = WAIT) {
      Params params = reads.with("hold", rule.hold).with("wait", wait.toSeconds());
      Transport.Call call = transport.call("POST", params.target("/v1/leases/", key));
      HttpResponse<byte[]> answer = call.taking(wait).tolerating("lease_held").send(Effect.READ);
      if (answer != null) {
        return answer;
      }
    }
  }

  private void store(Object value, Params lease) {
    try {
      String target = rule.params.and(lease).target("/v1/cache/", key);
      transport.call("PUT", target).body(Value.encode(value, transport.mapper)).send(Effect.ONCE);
    } catch (RuntimeException e) {
      release(lease);
      if (!(e instanceof CurfewException refusal)) {
        throw e;
      }
      // 412: the key was written or deleted during the load. 422: its period ended meanwhile.
      // The value is right for this caller, who asked before that, but not for later ones.
      if (refusal.status() == 412 || refusal.status() == 422) {
        return;
      }
      if (!refusal.isSurvivable()) {
        throw e;
      }
      LOG.log(Level.WARNING, "The loaded value may not be cached: {0}", e.getMessage());
    }
  }

  /** Hands the lease on, and returns the stand-in or null. If this fails, the hold runs out. */
  private Value release(Params lease) {
    // An interrupted thread could send nothing, and the others would wait out the whole hold.
    boolean interrupted = Thread.interrupted();
    try {
      Transport.Call call = transport.call("DELETE", lease.target("/v1/leases/", key));
      HttpResponse<byte[]> answer = call.send(Effect.REPEATABLE);
      return answer.statusCode() == 200 ? transport.value(answer) : null;
    } catch (CurfewException e) {
      LOG.log(Level.WARNING, "The lease was not handed on: {0}", e.getMessage());
      return null;
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
