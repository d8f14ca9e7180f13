// Runs the Node rounds of the benchmark, as harness/bench.py describes.
import { createInterface } from "node:readline";
import { Redis } from "ioredis";
import { Pool } from "undici";
import { Curfew } from "../dist/index.js";

const [url, redisUrl] = process.argv.slice(2);
const [pool, curfew, redis] = [new Pool(url), new Curfew(url), new Redis(redisUrl)];
const ways = {
  bare: async () => (await pool.request({ method: "GET", path: "/v1/cache/bench" })).body.json(),
  client: () => curfew.get("bench"),
  redis: async () => JSON.parse(await redis.get("bench")),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [way, callers, seconds] = line.split(" ");
  const [start, cpuBefore] = [performance.now(), process.cpuUsage()];
  let calls = 0;
  const caller = async () => {
    do {
      const { found } = await ways[way]();
      calls += found;
    } while (performance.now() - start < seconds * 1000);
  };
  await Promise.all(Array.from({ length: callers }, caller));
  const { user, system } = process.cpuUsage(cpuBefore);
  console.log(calls, (performance.now() - start) / 1e3, (user + system) / 1e6);
}
redis.disconnect();
