// The ways in which a call fails.
import { type Fields, windowsOf } from "./answers.js";
import type { Windows } from "./types.js";

/** A call that Curfew refused, or that got no answer. */
export class CurfewError extends Error {
  /** Milliseconds until the same call may succeed, if Curfew said. */
  retryAfterMs?: number;

  constructor(
    /** The HTTP status, or the one that fits where no answer came. */
    readonly status: number,
    /** The error's code in Curfew's reference, such as "deadline_passed". */
    readonly code: string,
    readonly detail: string,
  ) {
    super(`${code}: ${detail}`);
    this.name = new.target.name;
  }

  /** Whether Curfew is down or cut off, so that the call itself may be sound. */
  get isOutage(): boolean {
    return this.status === 503 || this.status === 504;
  }

  /** Whether an application that only caches can carry on: Curfew is down, or has no room. */
  get isSurvivable(): boolean {
    return this.isOutage || this.status === 413 || this.status === 507;
  }
}

/** Curfew or its Redis could not be reached, and nothing was applied. */
export class UnavailableError extends CurfewError {
  constructor(detail: string) {
    super(503, "unavailable", detail);
  }
}

/** A write was sent and no answer came, so it may have been applied. */
export class OutcomeUnknownError extends CurfewError {
  constructor(detail: string) {
    super(504, "outcome_unknown", detail);
  }
}

/** A counter or a quota would have passed its limit, so nothing was added. */
export class LimitReachedError extends CurfewError {
  constructor(
    detail: string,
    /** A counter's present value. */
    readonly value: number | undefined,
    /** A quota's windows. */
    readonly windows: Windows,
  ) {
    super(429, "limit_reached", detail);
  }
}

export function invalid(detail: string): CurfewError {
  return new CurfewError(400, "invalid_request", detail);
}

/** Reads an error's JSON, which a proxy's error page lacks. */
export function errorOf(status: number, problem: Partial<Fields>): CurfewError {
  const { code = "unexpected_answer", detail = `status ${status}, and not from Curfew` } = problem;
  if (code === "limit_reached") return new LimitReachedError(detail, problem.value, windowsOf(problem));
  if (status === 503) return new UnavailableError(detail);
  if (status === 502 || status === 504) return new OutcomeUnknownError(detail);
  return new CurfewError(status, code, detail);
}
