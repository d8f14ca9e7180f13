// Sends calls over pooled connections, and retries those for which that is safe.
import { setTimeout as sleep } from "node:timers/promises";
import { type Dispatcher, Pool } from "undici";
import { decode, type Fields } from "./answers.js";
import { CurfewError, errorOf, OutcomeUnknownError, UnavailableError } from "./errors.js";
import type { Request } from "./requests.js";
import type { Options } from "./types.js";

/** What a call does, which decides whether it may be sent again after its answer was lost. */
export type Effect = "read" | "repeatable" | "once";

const CONNECTIONS = 128;
const FIRST_PAUSE_MS = 50;

export class Answer {
  constructor(
    readonly status: number,
    readonly headers: Record<string, unknown>,
    readonly body: Buffer,
  ) {}

  value(): unknown {
    const type = this.headers["content-type"];
    return decode(this.body, typeof type === "string" ? type : "");
  }

  json(): Fields {
    return JSON.parse(this.body.toString()) as Fields;
  }
}

export class Transport {
  readonly logger: NonNullable<Options["logger"]>;
  readonly #url: URL;
  readonly #basePath: string;
  readonly #headers: Record<string, string>;
  readonly #timeout: number;
  readonly #retryFor: number;
  readonly #pool: Pool;
  /** For calls that Curfew holds, so that a crowd that waits for a load never takes the connection that it needs. */
  readonly #heldPool: Pool;
  /**
   * After a call has used up its retries, others get one attempt each until this time or until one
   * succeeds, so that an outage does not hold every caller for the whole limit.
   */
  #hastyUntil = 0;
  closed = false;

  constructor(address: string, { token, timeout = 5000, retryFor = 3000, logger = console }: Options) {
    if (!/^\s*https?:\/\/[^@?#]+$/i.test(address)) {
      throw new TypeError("Curfew's URL must look like http://localhost:8080, with no password");
    }
    this.#url = new URL(address);
    this.#basePath = this.#url.pathname.replace(/\/+$/, "");
    this.#headers = token ? { authorization: `Bearer ${token.trim()}` } : {};
    this.#timeout = timeout;
    this.#retryFor = retryFor;
    this.logger = logger;
    // One timer for each call stands in for undici's own, which do not count time in the queue.
    const settings = { headersTimeout: 0, bodyTimeout: 0, connectTimeout: timeout };
    this.#pool = new Pool(this.#url.origin, { ...settings, connections: CONNECTIONS });
    this.#heldPool = new Pool(this.#url.origin, settings);
  }

  send(effect: Effect, request: Request): Promise<Answer> {
    return this.retrying(effect, () => this.attempt(request));
  }

  async retrying<T>(effect: Effect, attempt: () => Promise<T>): Promise<T> {
    const deadline = performance.now() + this.#retryFor;
    let unknown: CurfewError | undefined;
    for (let backoff = FIRST_PAUSE_MS; ; backoff *= 2) {
      try {
        const result = await attempt();
        this.#hastyUntil = 0;
        return result;
      } catch (error) {
        if (!(error instanceof CurfewError && error.isOutage)) throw error;
        if (error instanceof OutcomeUnknownError) {
          if (effect === "once") throw error;
          unknown = error;
        }
        const pause = (error.retryAfterMs ?? 0) + (backoff * (1 + Math.random())) / 2;
        const now = performance.now();
        if (now + pause > deadline || now < this.#hastyUntil || this.closed) {
          this.#hastyUntil = now + this.#retryFor;
          // A later 503 does not undo an earlier attempt that may have been applied.
          throw unknown && effect === "read" ? new UnavailableError(error.detail) : (unknown ?? error);
        }
        await sleep(pause);
      }
    }
  }

  attempt({ method, target, body, headers, waitMs = 0, tolerate, signal }: Request): Promise<Answer> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      let sending: Dispatcher.DispatchController | undefined;
      let failure: Error | undefined;
      let status = 0;
      let answerHeaders = {};
      const chunks: Buffer[] = [];

      const finish = () => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", stop);
      };
      const fail = (error: Error) => {
        if (failure) return;
        failure = error;
        finish();
        reject(error);
        sending?.abort(error);
      };
      const lose = (why: string) => {
        const { origin } = this.#url;
        fail(
          sending
            ? new OutcomeUnknownError(`no answer from ${origin}: ${why}`)
            : new UnavailableError(`cannot connect to ${origin}: ${why}`),
        );
      };
      const stop = () => fail(new Error("aborted"));
      const timer = setTimeout(lose, this.#timeout + waitMs, "timed out");
      signal?.addEventListener("abort", stop);

      (waitMs > 0 ? this.#heldPool : this.#pool).dispatch(
        {
          method,
          path: this.#basePath + target,
          body,
          headers: headers ? { ...this.#headers, ...headers } : this.#headers,
        },
        {
          // This comes just before the request is written, so a call that has given up is never sent.
          onRequestStart: (controller) => (failure ? controller.abort(failure) : void (sending = controller)),
          onResponseStart: (_, code, received) => {
            status = code;
            answerHeaders = received;
          },
          onResponseData: (_, chunk) => void chunks.push(chunk),
          onResponseEnd: () => {
            finish();
            const answer = new Answer(status, answerHeaders, Buffer.concat(chunks));
            const refusal = status < 300 ? undefined : refusalIn(answer, tolerate);
            if (refusal) reject(refusal);
            else resolve(answer);
          },
          onResponseError: (_, error: NodeJS.ErrnoException) =>
            error.code === "UND_ERR_INVALID_ARG" ? fail(error) : lose(error.message || (error.code ?? "")),
        },
      );
    });
  }

  /** Lets calls that are under way finish, but not those that wait. */
  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    await Promise.all([this.#pool.close(), this.#heldPool.destroy()]);
  }
}

function refusalIn(answer: Answer, tolerate: string | undefined): CurfewError | undefined {
  const problem = Object(answer.value()) as Partial<Fields>;
  if (tolerate && problem.code === tolerate) return undefined;
  const error = errorOf(answer.status, problem);
  const seconds = Number(answer.headers["retry-after"]);
  if (seconds >= 0) error.retryAfterMs = seconds * 1000;
  return error;
}
