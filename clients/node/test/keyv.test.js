// The Keyv adapter, on the Curfew at CURFEW_URL.
import keyvTestSuite from "@keyv/test-suite";
import { createCache } from "cache-manager";
import Keyv from "keyv";
import * as vitest from "vitest";
import { Curfew } from "../dist/index.js";
import { KeyvCurfew } from "../dist/keyv.js";

const { describe, expect, test } = vitest;
const client = new Curfew(process.env.CURFEW_URL, { timeout: 20_000 });
const keyvIn = (namespace, options, keyvOptions) =>
  new Keyv({ store: new KeyvCurfew(client, options), namespace, throwOnErrors: true, ...keyvOptions });

// The suite's optional iterator tests cannot apply: Keyv 5 builds `iterator` only for a store whose dialect or URL names
// one of seven databases. Its compression tests are for compressors, not stores.
describe("Keyv's own contract", () => keyvTestSuite(vitest, Keyv, () => new KeyvCurfew(client)));

test("any text is a key of its own", async () => {
  const keys = [
    "",
    " ",
    ".",
    "..",
    "a b",
    "a+b",
    "#",
    "\ud83c",
    "\ud83d",
    "\ufffd",
    "日".repeat(400),
    "日".repeat(401),
  ];
  for (const useKeyPrefix of [true, false]) {
    const keyv = keyvIn("keys", {}, { useKeyPrefix });
    for (const [index, key] of keys.entries()) await keyv.set(key, index);
    expect(await keyv.getMany(keys)).toEqual([...keys.keys()]);
    await keyv.clear();
    expect(await keyv.hasMany(keys)).not.toContain(true);
  }
});

test("clear removes only its own keys", async () => {
  const [own, ...others] = ["a", "a:b", "ab", undefined].map((namespace) => keyvIn(namespace));
  await Promise.all([client.put("a:k", 1), ...[own, ...others].map((keyv) => keyv.set("k", 1))]);
  await own.clear();
  expect(await Promise.all([own, ...others].map((keyv) => keyv.get("k")))).toEqual([undefined, 1, 1, 1]);
  await others.at(-1).clear();
  expect([await others[0].get("k"), await client.get("a:k")]).toEqual([1, 1]);
});

test("the rule applies where there is no TTL", async () => {
  const keyv = keyvIn("r", { rule: { at: "2031-03-02", tz: "Asia/Shanghai" } }, { useKeyPrefix: false });
  const entries = [
    { key: "rule" },
    { key: "hour", ttl: 3_600_000 },
    { key: "ages", ttl: 1e13 },
    { key: "past", ttl: -1 },
  ];
  expect(await keyv.setMany(entries.map((entry) => ({ ...entry, value: 1 })))).toEqual([true, true, true, true]);
  const [rule, hour, ages, past] = await Promise.all(entries.map(({ key }) => client.ttl(`keyv:r:${key}`)));
  expect(rule.expiresAt).toEqual(new Date("2031-03-01T16:00Z"));
  expect(Math.round(hour.ttlMs / 600_000)).toBe(6);
  expect([ages.expiresAt, past]).toEqual([null, undefined]);
});

test("cache-manager shares values between two caches", async () => {
  const [here, there] = [1, 2].map(() => createCache({ stores: [keyvIn("manager")] }));
  expect(await here.wrap("ranking", () => [3, 1, 2], 60_000)).toEqual([3, 1, 2]);
  expect(await there.wrap("ranking", () => [], 60_000)).toEqual([3, 1, 2]);
  await here.mset([{ key: "a", value: Buffer.from([0, 255]) }]);
  expect(await there.mget(["a", "absent"])).toEqual([Buffer.from([0, 255]), undefined]);
  await there.del("a");
  expect(await here.get("a")).toBeUndefined();
  await there.clear();
  expect(await here.get("ranking")).toBeUndefined();
});
