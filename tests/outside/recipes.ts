// The recipes of docs/recipes.md, through a client whose types openapi-typescript generated. CURFEW_URL names the service.
// Times are sent as JavaScript prints them.
import assert from "node:assert/strict";
import { test } from "node:test";
import createClient from "openapi-fetch";
import type { components, paths } from "./generated/api.js";

const curfew = createClient<paths>({ baseUrl: process.env.CURFEW_URL });

type PutQuery = paths["/v1/cache/{key}"]["put"]["parameters"]["query"];
type CountQuery = paths["/v1/counters/{key}"]["post"]["parameters"]["query"];

const put = (key: string, body: unknown, query: PutQuery) => curfew.PUT("/v1/cache/{key}", { params: { path: { key }, query }, body });
const get = (key: string) => curfew.GET("/v1/cache/{key}", { params: { path: { key } } });
const count = (key: string, query: CountQuery, header = {}) => curfew.POST("/v1/counters/{key}", { params: { path: { key }, query, header } });
const cutOff = (name: string) => curfew.POST("/v1/groups/{name}/cutoff", { params: { path: { name } } });

async function eventsUnder(prefix: string) {
  const { data } = await curfew.GET("/v1/events", { params: { query: { prefix, wait: "30s" } } });
  return data?.events.map(({ key, json }) => [key, json]);
}

test("a daily ranking is refilled under a lease and ends at midnight in Shanghai", async () => {
  const key = "ranking/日榜 100%";
  const granted = await curfew.POST("/v1/leases/{key}", { params: { path: { key } } });
  assert.equal(granted.response.status, 201);
  const { lease } = granted.data as components["schemas"]["Lease"];
  const { data } = await put(key, [3, 1, 2], { expires: "midnight", tz: "Asia/Shanghai", lease });
  assert.match(data?.expires_at ?? "", /T00:00:00\+08:00$/);
  assert.deepEqual((await get(key)).data, [3, 1, 2]);
});

test("a daily quota refuses the call past its limit", async () => {
  const quota = { max: 100, expires: "midnight", tz: "Asia/Tokyo" } as const;
  assert.equal((await count("quota:day", { ...quota, by: 100 })).data?.remaining, 0);
  const { error } = await count("quota:day", quota);
  assert.deepEqual([error?.code, error?.value], ["limit_reached", 100]);
});

test("a monthly quota counts a retry once and takes a refund", async () => {
  const [quota, once] = [{ max: 2000, expires: "month" } as const, { "Idempotency-Key": crypto.randomUUID() }];
  await count("quota:month", quota, once);
  assert.equal((await count("quota:month", quota, once)).data?.value, 1);
  assert.equal((await count("quota:month", { ...quota, by: -1, from: new Date().toISOString() })).data?.value, 0);
});

test("a session is read and extended in one batch", async () => {
  const key = "session:9c1e";
  await put(key, { user: 42 }, { ttl: "1m" });
  const { data } = await curfew.POST("/v1/batch", { body: { operations: [{ op: "get", key }, { op: "set_ttl", key, ttl: "30m" }] } });
  assert.deepEqual(data?.results[0].json, { user: 42 });
  assert.ok(Number(data?.results[1].ttl_seconds) > 1700);
});

test("only the unpaid order yields an event", async () => {
  await put("order:paid", { total: 59 }, { ttl: "15m", notify: true });
  const payment = await curfew.DELETE("/v1/cache/{key}", { params: { path: { key: "order:paid" }, header: { "If-Match": "*" } } });
  assert.equal(payment.response.status, 204);
  await put("order:unpaid", { total: 120 }, { ttl: "0.2", notify: true });
  assert.deepEqual(await eventsUnder("order:"), [["order:unpaid", { total: 120 }]]);
});

test("closing an account yields its total", async () => {
  for (const by of [1200, 34]) await count("usage:acme", { by, expires: "month", notify: true, groups: ["account:acme"] });
  await cutOff("account:acme");
  assert.deepEqual(await eventsUnder("usage:"), [["usage:acme", 1234]]);
});

test("a campaign's coupons end an hour after midnight", async () => {
  const tz = "Asia/Shanghai";
  await curfew.PUT("/v1/groups/{name}", { params: { path: { name: "sale" } }, body: { expires: "midnight", tz, grace: "1h" } });
  const { data } = await put("coupon:A17", { off: 20 }, { groups: ["sale"], tz });
  assert.match(data?.expires_at ?? "", /T01:00:00\+08:00$/);
});

test("cutting off a tag ends only the pages that carry it", async () => {
  await put("page:home", "home", { ttl: "1h", groups: ["product:7", "product:9"] });
  await put("page:teapot", "teapot", { ttl: "1h", groups: ["product:9"] });
  assert.equal((await cutOff("product:7")).data?.members, 1);
  assert.equal((await get("page:home")).error?.code, "not_found");
  assert.equal((await get("page:teapot")).data, "teapot");
});

test("an instant is understood in each form that Date gives", async () => {
  const end = new Date(Math.ceil(Date.now() / 1000) * 1000 + 3_600_000);
  for (const at of [end.toISOString(), end.toUTCString(), String(end.getTime()), String(end)]) {
    const { data, error } = await curfew.GET("/v1/expiry", { params: { query: { at } } });
    assert.deepEqual(new Date(data?.expires_at ?? 0), end, error?.detail);
  }
});
