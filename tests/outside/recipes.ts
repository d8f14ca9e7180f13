// The check that the OpenAPI document is fit for generators: a few recipes, through a client whose types
// openapi-typescript made from it. CURFEW_URL names the service. clients/ has the clients that people use.
import assert from "node:assert/strict";
import { test } from "node:test";
import createClient from "openapi-fetch";
import type { components, paths } from "./generated/api.js";

const curfew = createClient<paths>({ baseUrl: process.env.CURFEW_URL });

type PutQuery = paths["/v1/cache/{key}"]["put"]["parameters"]["query"];
type CountQuery = paths["/v1/counters/{key}"]["post"]["parameters"]["query"];

const put = (key: string, body: unknown, query: PutQuery) => curfew.PUT("/v1/cache/{key}", { params: { path: { key }, query }, body });
const get = (key: string) => curfew.GET("/v1/cache/{key}", { params: { path: { key } } });
const count = (key: string, query: CountQuery) => curfew.POST("/v1/counters/{key}", { params: { path: { key }, query } });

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

test("an instant is understood in each form that Date gives", async () => {
  const end = new Date(Math.ceil(Date.now() / 1000) * 1000 + 3_600_000);
  for (const at of [end.toISOString(), end.toUTCString(), String(end.getTime()), String(end)]) {
    const { data, error } = await curfew.GET("/v1/expiry", { params: { query: { at } } });
    assert.deepEqual(new Date(data?.expires_at ?? 0), end, error?.detail);
  }
});
