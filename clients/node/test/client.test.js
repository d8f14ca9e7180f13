// What only the Node client has. The rest is in the shared cases.
import { expect, test } from "vitest";
import { Curfew } from "../dist/index.js";

const connect = () => new Curfew(process.env.CURFEW_URL, { timeout: 20_000 });

test("undefined is not cached, and the lease is handed on", async () => {
  const cache = connect();
  expect(await cache.remember("nothing", () => undefined, { hold: "5m" })).toBeUndefined();
  expect(await cache.remember("nothing", () => 1)).toBe(1);
  await expect(cache.put("nothing", undefined)).rejects.toThrow("undefined cannot be stored");
});

test.each(["signal", "close"])("a consumer that is waiting ends on %s", async (way) => {
  const [cache, controller] = [connect(), new AbortController()];
  const pages = cache.events({ after: "now", signal: controller.signal });
  await pages.next();
  const waiting = pages.next();
  await cache.get("gives the poll time to start");
  await (way === "signal" ? controller.abort() : cache.close());
  expect((await waiting).done).toBe(true);
});
