// One operation on many keys, sent in as many requests as Curfew's limits call for.
import type { Fields } from "./answers.js";
import { type CurfewError, errorOf } from "./errors.js";
import { checkKey } from "./requests.js";
import type { Effect, Transport } from "./transport.js";

const MAX_OPERATIONS = 1000;
const MAX_CHARACTERS = 4 << 20;

/** Returns what `read` makes of each result, by key. Keys that were not found are left out. */
export async function batch<T>(
  transport: Transport,
  effect: Effect,
  op: string,
  operations: [key: string, fields: object][],
  read: (result: Fields) => T,
): Promise<Map<string, T>> {
  const pending = new Map(
    operations.map(([key, fields]) => [key, JSON.stringify({ ...fields, op, key: checkKey(key) })]),
  );
  const found = new Map<string, T>();

  // Results that are final leave `pending`, so that a retry sends only the rest.
  async function sendSome() {
    const keys: string[] = [];
    let size = 0;
    for (const [key, operation] of pending) {
      size += operation.length;
      if (keys.length > 0 && (keys.length === MAX_OPERATIONS || size > MAX_CHARACTERS)) break;
      keys.push(key);
    }
    const body = `{"operations":[${keys.map((key) => pending.get(key)).join()}]}`;
    const headers = { "content-type": "application/json" };
    const { results } = (await transport.attempt({ method: "POST", target: "/v1/batch", body, headers })).json();

    let errors: CurfewError[] = [];
    for (const [index, key] of keys.entries()) {
      const result = results[index]!;
      if (result.status < 300) found.set(key, read(result));
      if (result.status < 300 || result.code === "not_found") pending.delete(key);
      else errors.push(errorOf(result.status, result));
    }
    // The answer was full, so the next request asks for these values again.
    if (op === "get" && errors.length < keys.length) errors = errors.filter(({ status }) => status !== 413);
    const worst = errors.find(({ isOutage }) => !isOutage) ?? errors.find(({ status }) => status === 504) ?? errors[0];
    if (worst) throw worst;
  }

  while (pending.size > 0) await transport.retrying(effect, sendSome);
  return found;
}
