curfew:
  timeout: 20s
  defaults: { expires: month, tz: UTC }
  caches:
    ranking: { expires: midnight, tz: Asia/Shanghai, stale: 10m, hold: 1m }
