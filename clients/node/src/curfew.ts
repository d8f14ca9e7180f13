// The client's calls.
import { deadlineOf, type Fields, valueOf, windowsOf } from "./answers.js";
import { batch } from "./batch.js";
import { invalid } from "./errors.js";
import { follow } from "./events.js";
import { remember } from "./refill.js";
import { fields, putRequest, query, type Request, target, valueFields } from "./requests.js";
import { type Effect, Transport } from "./transport.js";
import type * as t from "./types.js";

const CACHE = "/v1/cache/";
/** How long a call that walks many entries may take. */
const WALK_MS = 300_000;

/**
 * A client of Curfew. It pools its connections, so make one and share it. Bytes are stored as they are, and any other
 * value as JSON. Calls reject with a `CurfewError`; a many-key call that rejects may have changed some of its keys.
 */
export class Curfew {
  readonly #transport: Transport;

  constructor(url: string, options: t.Options = {}) {
    this.#transport = new Transport(url, options);
  }

  /**
   * Returns the cached value, or loads and stores it. One caller in the whole fleet loads, and the others wait for it
   * or get the stand-in that `stale` allows. If the loader fails, this gives the stand-in or else rejects with its
   * error. If Curfew is down, this logs a warning and returns what the loader gives. `undefined` is not cached.
   */
  remember<T>(key: string, loader: () => T | PromiseLike<T>, options: t.RememberOptions = {}): Promise<T> {
    return remember(this.#transport, key, loader, options);
  }

  /** Gets a value, or undefined if there is no entry. */
  async get<T = unknown>(key: string, options?: t.ReadOptions): Promise<T | undefined> {
    const answer = await this.#transport.send("read", {
      method: "GET",
      target: target(CACHE, key, options),
      tolerate: "not_found",
    });
    return answer.status === 200 ? (answer.value() as T) : undefined;
  }

  /** Gets the values that are there, by key. */
  getMany<T = unknown>(keys: readonly string[], options: t.ReadOptions = {}): Promise<Map<string, T>> {
    return this.#each("read", "get", keys, options, (result) => valueOf(result) as T);
  }

  /** Stores a value, replacing any entry. */
  async put(key: string, value: unknown, rule: t.Rule = {}): Promise<t.Deadline> {
    return deadlineOf(await this.#json("repeatable", putRequest(key, value, rule)));
  }

  /** Stores a value only if there is no entry, and says whether it did. */
  async putIfAbsent(key: string, value: unknown, rule: t.Rule = {}): Promise<boolean> {
    return this.#holds(putRequest(key, value, rule, { "if-none-match": "*" }));
  }

  /** Stores many values under one rule, from an object, a Map or a list of pairs. */
  async putMany(
    values: Iterable<readonly [string, unknown]> | Record<string, unknown>,
    rule: t.Rule = {},
  ): Promise<Map<string, t.Deadline>> {
    const pairs = Symbol.iterator in values ? [...(values as Iterable<[string, unknown]>)] : Object.entries(values);
    const shared = fields(rule);
    const operations = pairs.map(([key, value]): [string, object] => [key, { ...shared, ...valueFields(value) }]);
    return batch(this.#transport, "repeatable", "put", operations, deadlineOf);
  }

  /** Deletes an entry and its stand-in, and keeps a load that is under way from being stored. */
  async delete(key: string): Promise<void> {
    await this.#transport.send("repeatable", { method: "DELETE", target: target(CACHE, key) });
  }

  /** Deletes an entry only if it has not ended. True means that it will yield no event. */
  async deleteIfPresent(key: string): Promise<boolean> {
    return this.#holds({ method: "DELETE", target: target(CACHE, key), headers: { "if-match": "*" } });
  }

  async deleteMany(keys: readonly string[]): Promise<void> {
    await this.#each("repeatable", "delete", keys, {}, () => undefined);
  }

  /** Deletes every entry whose key starts with the prefix, and says how many there were. */
  async deletePrefix(prefix: string): Promise<number> {
    return (
      await this.#json("repeatable", { method: "DELETE", target: "/v1/cache" + query({ prefix }), waitMs: WALK_MS })
    ).deleted;
  }

  /** Ends every member of a group, now or after `grace`, and says how many there were. */
  async cutOff(group: string, options: { grace?: t.Duration } = {}): Promise<number> {
    const cutoff = `${target("/v1/groups/", group)}/cutoff${query(options)}`;
    return (await this.#json("repeatable", { method: "POST", target: cutoff, waitMs: WALK_MS })).members;
  }

  /** When an entry ends, or undefined if there is no entry. */
  ttl(key: string): Promise<t.Deadline | undefined> {
    return this.#deadline("read", "GET", key);
  }

  /** The deadlines of the entries that are there, by key. */
  ttlMany(keys: readonly string[]): Promise<Map<string, t.Deadline>> {
    return this.#each("read", "get_ttl", keys, {}, deadlineOf);
  }

  /** Changes only an entry's deadline. Gives undefined if there is no entry. */
  setTtl(key: string, rule: t.Timing): Promise<t.Deadline | undefined> {
    return this.#deadline("once", "PUT", key, rule);
  }

  /** Changes the deadlines of the entries that are there, and returns them by key. */
  setTtlMany(keys: readonly string[], rule: t.Timing): Promise<Map<string, t.Deadline>> {
    return this.#each("once", "set_ttl", keys, rule, deadlineOf);
  }

  /** Adds to a counter, or rejects with a `LimitReachedError`. The rule applies only when this creates it. */
  async increment(key: string, options: t.IncrementOptions): Promise<t.Count> {
    const count = await this.#add("/v1/counters/", key, options);
    return { value: count.value, remaining: count.remaining ?? null, ...deadlineOf(count) };
  }

  /** Charges every window of a quota, or rejects with a `LimitReachedError`. */
  async charge(key: string, options: t.ChargeOptions): Promise<t.Windows> {
    return windowsOf(await this.#add("/v1/quotas/", key, options));
  }

  /** Shows a quota's windows, and charges nothing. */
  async quota(key: string, limits: t.Limits): Promise<t.Windows> {
    return windowsOf(await this.#json("read", { method: "GET", target: target("/v1/quotas/", key, limits) }));
  }

  /** Follows expiry events, through outages, until the signal aborts or the client is closed. */
  events<T = unknown>(options: t.EventOptions = {}): AsyncGenerator<t.EventPage<T>, void> {
    return follow(this.#transport, options);
  }

  /** Closes the connections. Idle ones do not keep the process alive, so this is optional. */
  close(): Promise<void> {
    return this.#transport.close();
  }

  async #json(effect: Effect, request: Request): Promise<Fields> {
    return (await this.#transport.send(effect, request)).json();
  }

  async #holds(conditional: Request): Promise<boolean> {
    return (await this.#transport.send("once", { ...conditional, tolerate: "precondition_failed" })).status !== 412;
  }

  async #deadline(
    effect: Effect,
    method: Request["method"],
    key: string,
    rule?: t.Timing,
  ): Promise<t.Deadline | undefined> {
    const answer = await this.#transport.send(effect, {
      method,
      target: target("/v1/ttl/", key, rule),
      tolerate: "not_found",
    });
    return answer.status === 200 ? deadlineOf(answer.json()) : undefined;
  }

  async #each<T>(
    effect: Effect,
    op: string,
    keys: readonly string[],
    params: object,
    read: (result: Fields) => T,
  ): Promise<Map<string, T>> {
    const shared = fields(params);
    return batch(
      this.#transport,
      effect,
      op,
      keys.map((key) => [key, shared]),
      read,
    );
  }

  #add(route: string, key: string, { idempotencyKey, ...params }: t.Addition = {}): Promise<Fields> {
    const request: Request = { method: "POST", target: target(route, key, params) };
    if (idempotencyKey === undefined) return this.#json("once", request);
    if (/[^ -~]/.test(idempotencyKey)) throw invalid("an idempotency key must be printable ASCII");
    return this.#json("repeatable", { ...request, headers: { "idempotency-key": idempotencyKey } });
  }
}
