// A store for Keyv, and so for cache-manager.
import { createHash } from "node:crypto";
import { EventEmitter } from "node:events";
import type { KeyvStoreAdapter, StoredData } from "keyv";
import { Curfew } from "./curfew.js";
import type { Options, ReadOptions, Rule } from "./types.js";

export interface KeyvCurfewOptions extends Options, ReadOptions {
  /** The rule for entries that are set with no TTL. Without it they never end, as Keyv has it. */
  rule?: Rule;
  /** What every key starts with, before its namespace; "keyv:" by default. */
  prefix?: string;
}

const MAX_KEY_BYTES = 1024;
const MAX_TTL_MS = 3650 * 24 * 3600 * 1000;

/** Keyv sets a store's namespace, so give each Keyv a store of its own. Stores may share a client. */
export class KeyvCurfew extends EventEmitter implements KeyvStoreAdapter {
  readonly client: Curfew;
  readonly opts: Omit<KeyvCurfewOptions, keyof Options>;
  namespace?: string | undefined;
  readonly #ownsClient: boolean;

  constructor(client: string | Curfew, { rule, prefix, maxAge, ...connection }: KeyvCurfewOptions = {}) {
    super();
    this.#ownsClient = !(client instanceof Curfew);
    this.client = client instanceof Curfew ? client : new Curfew(client, connection);
    this.opts = { rule, prefix, maxAge };
  }

  get<T>(key: string): Promise<StoredData<T> | undefined> {
    return this.client.get(this.#key(key), { maxAge: this.opts.maxAge });
  }

  async getMany<T>(keys: string[]): Promise<StoredData<T | undefined>[]> {
    const names = keys.map((key) => this.#key(key));
    const found = await this.client.getMany<StoredData<T>>(names, { maxAge: this.opts.maxAge });
    return names.map((name) => found.get(name));
  }

  async set(key: string, value: unknown, ttl?: number): Promise<boolean> {
    if (ttl && ttl < 0) await this.client.delete(this.#key(key));
    else await this.client.put(this.#key(key), value, this.#rule(ttl));
    return true;
  }

  /** Keyv hands this result to its caller as a list of booleans, though its type for stores says void. */
  async setMany(entries: { key: string; value: unknown; ttl?: number }[]): Promise<never> {
    const byTtl = new Map<number | undefined, Map<string, unknown>>();
    for (const { key, value, ttl } of new Map(entries.map((entry) => [entry.key, entry])).values()) {
      byTtl.set(ttl, (byTtl.get(ttl) ?? new Map<string, unknown>()).set(this.#key(key), value));
    }
    await Promise.all(
      [...byTtl].map(([ttl, values]) =>
        ttl && ttl < 0 ? this.client.deleteMany([...values.keys()]) : this.client.putMany(values, this.#rule(ttl)),
      ),
    );
    return entries.map(() => true) as never;
  }

  async has(key: string): Promise<boolean> {
    return (await this.client.ttl(this.#key(key))) !== undefined;
  }

  async hasMany(keys: string[]): Promise<boolean[]> {
    const names = keys.map((key) => this.#key(key));
    const found = await this.client.ttlMany(names);
    return names.map((name) => found.has(name));
  }

  delete(key: string): Promise<boolean> {
    return this.client.deleteIfPresent(this.#key(key));
  }

  /** Says whether any of them was there. */
  async deleteMany(keys: string[]): Promise<boolean> {
    const present = await this.hasMany(keys);
    await this.client.deleteMany(keys.map((key) => this.#key(key)));
    return present.includes(true);
  }

  /** Removes this namespace's entries, and no others. */
  async clear(): Promise<void> {
    await this.client.deletePrefix(this.#prefix());
  }

  async disconnect(): Promise<void> {
    if (this.#ownsClient) await this.client.close();
  }

  #prefix(): string {
    // With its colons left in, clearing the namespace "a" would clear "a:b" too.
    return `${this.opts.prefix ?? "keyv:"}${(this.namespace ?? "").replaceAll("%", "%25").replaceAll(":", "%3A")}:`;
  }

  /** Keyv allows any text. What Curfew would refuse becomes "#" and a hash. */
  #key(key: string): string {
    const whole = this.#prefix() + key;
    if (Buffer.byteLength(whole) <= MAX_KEY_BYTES && whole.isWellFormed() && !key.startsWith("#")) return whole;
    return `${this.#prefix()}#${createHash("sha256").update(key, "utf16le").digest("hex")}`;
  }

  /** A TTL replaces the rule's deadline, and keeps its ceiling and groups. */
  #rule(ttl: number | undefined): Rule {
    const { rule = {} } = this.opts;
    if (!ttl && (rule.expires ?? rule.ttl ?? rule.at ?? rule.cron) !== undefined) return rule;
    const { tz, until, groups, notify } = rule;
    return { tz, until, groups, notify, ...(ttl && ttl <= MAX_TTL_MS ? { ttl } : { expires: "never" }) };
  }
}

export default KeyvCurfew;
