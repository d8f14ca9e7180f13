// Makes the Node client's calls for the shared cases, as harness/drivers.py describes.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Curfew, CurfewError } from "../dist/index.js";

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const loaderError = new Error("the loader failed");
const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const snake = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
let client;
let warnings;

function native(_, value) {
  if (value?.$bytes !== undefined) return Buffer.from(value.$bytes, "hex");
  return value?.$instant ? new Date(value.$instant) : (value?.$ms ?? value);
}

function plain(value) {
  if (value === undefined) return "$miss";
  if (value === null || typeof value !== "object") return value;
  if (value instanceof Buffer) return { $bytes: value.toString("hex") };
  if (value instanceof Date) return value.getTime();
  if (Symbol.iterator in value) return [...value].map(plain);
  if ("ttlMs" in value && !("value" in value)) return plain(value.expiresAt);
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [snake(name), plain(field)]));
}

const read = async () => JSON.parse((await lines.next()).value ?? "null", native);
const write = (message) => console.log(JSON.stringify(plain(message)));

async function load() {
  write({ loading: true });
  const order = await read();
  if (order.throws) throw loaderError;
  return order.returns;
}

async function perform(order) {
  const options = Object.fromEntries(Object.entries(order.with).map(([name, value]) => [camel(name), value]));
  switch (order.call) {
    case "connect": {
      await client?.close();
      const logger = { warn: () => warnings++ };
      client = new Curfew(order.url, {
        token: order.token,
        timeout: order.timeout_ms,
        retryFor: order.retry_ms,
        logger,
      });
      return null;
    }
    case "crowd": {
      let loads = 0;
      const values = await Promise.all(
        Array.from({ length: order.value }, () => client.remember(order.key, () => sleep(300, ++loads))),
      );
      return { loads, agreed: values.every((value) => value === 1) };
    }
    case "events": {
      const events = [];
      for await (const page of client.events(options)) {
        if (events.push(...page.events) >= order.value) return { events, cursor: page.cursor };
      }
      return null;
    }
    case "remember":
      return client.remember(order.key, load, options);
    default: {
      const args = ["key", "keys", "value", "values"].filter((name) => name in order).map((name) => order[name]);
      return client[camel(order.call)](...args, options);
    }
  }
}

for (let order; (order = await read());) {
  warnings = 0;
  try {
    write({ result: await perform(order), warnings });
  } catch (error) {
    if (error === loaderError) write({ error: { code: "loader" }, warnings });
    else if (!(error instanceof CurfewError)) throw error;
    else
      write({
        error: { ...error, message: error.message, retryHours: Math.round(error.retryAfterMs / 3_600_000) },
        warnings,
      });
  }
}
