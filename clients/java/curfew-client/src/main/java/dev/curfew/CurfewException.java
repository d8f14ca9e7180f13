package dev.curfew;

import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/** A call that Curfew refused, or that got no answer. */
public class CurfewException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final int status;
  private final String code;
  private final Duration retryAfter;

  CurfewException(int status, String code, String detail, Duration retryAfter) {
    super(code + ": " + detail);
    this.status = status;
    this.code = code;
    this.retryAfter = retryAfter;
  }

  /** Reads an error's JSON, which a proxy's error page lacks. */
  static CurfewException of(int status, JsonNode problem, Duration retryAfter) {
    String code = problem.path("code").asText("unexpected_answer");
    String detail = problem.path("detail").asText("status " + status + ", and not from Curfew");
    if (code.equals("limit_reached")) {
      return new LimitReached(problem, retryAfter);
    }
    return switch (status) {
      case 503 -> new Unavailable(detail, retryAfter);
      case 502, 504 -> new OutcomeUnknown(detail);
      default -> new CurfewException(status, code, detail, retryAfter);
    };
  }

  static CurfewException invalid(String detail) {
    return new CurfewException(400, "invalid_request", detail, null);
  }

  /** The HTTP status, or the one that fits where no answer came. */
  public int status() {
    return status;
  }

  /** The error's code in Curfew's reference, such as {@code deadline_passed}. */
  public String code() {
    return code;
  }

  /** How long until the same call may succeed, if Curfew said. */
  public Optional<Duration> retryAfter() {
    return Optional.ofNullable(retryAfter);
  }

  /** Whether Curfew is down or cut off, so that the call itself may be sound. */
  public boolean isOutage() {
    return status == 503 || status == 504;
  }

  /** Whether an application that only caches can carry on: Curfew is down, or has no room. */
  public boolean isSurvivable() {
    return isOutage() || status == 413 || status == 507;
  }

  /** Curfew or its Redis could not be reached, and nothing was applied. */
  public static final class Unavailable extends CurfewException {
    private static final long serialVersionUID = 1;

    Unavailable(String detail, Duration retryAfter) {
      super(503, "unavailable", detail, retryAfter);
    }
  }

  /** A write was sent and no answer came, so it may have been applied. */
  public static final class OutcomeUnknown extends CurfewException {
    private static final long serialVersionUID = 1;

    OutcomeUnknown(String detail) {
      super(504, "outcome_unknown", detail, null);
    }
  }

  /** A counter or a quota would have passed its limit, so nothing was added. */
  public static final class LimitReached extends CurfewException {
    private static final long serialVersionUID = 1;

    private final transient JsonNode problem;

    LimitReached(JsonNode problem, Duration retryAfter) {
      super(429, "limit_reached", problem.path("detail").asText(), retryAfter);
      this.problem = problem;
    }

    /** A counter's present value. */
    public OptionalLong value() {
      return Json.optionalLong(problem.path("value"));
    }

    /** A quota's windows, by name. */
    public Map<String, Quota.Window> windows() {
      return Quota.Window.all(problem);
    }
  }
}
