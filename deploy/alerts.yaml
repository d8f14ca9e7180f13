# Prometheus alert rules for Curfew, whose scrape job they take to be named `curfew`. See docs/monitoring.md.
# Every replica sees the same Redis, so the alerts on Redis are raised once for all of them.
groups:
  - name: curfew
    rules:
      - alert: CurfewReplicaDown
        expr: up{job="curfew"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Replica {{ $labels.instance }} does not answer."

      - alert: CurfewRedisDown
        expr: min without (instance, pod) (curfew_redis_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A Redis primary does not answer.

      - alert: CurfewClockWrong
        expr: curfew_standing_down == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Replica {{ $labels.instance }} refuses calls, because its clock is wrong."

      - alert: CurfewCriticalFinding
        expr: max without (instance, pod) (curfew_finding{code=~"writes_refused|disk_full|permanent_keys_evictable"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.code }}: /v1/admin/eviction has the cause and a fix."

      # A cache that is full and evicts may be working as meant, so those two findings raise no alert.
      - alert: CurfewFinding
        expr: |
          max without (instance, pod) (curfew_finding{
            code!~"writes_refused|disk_full|permanent_keys_evictable", code!~"memory_nearly_full|evicting_now"
          })
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.code }}: /v1/admin/eviction has the cause and a fix."

      - alert: CurfewCallsFail
        expr: |
          sum by (job) (rate(curfew_http_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
            / sum by (job) (rate(curfew_http_requests_total{route=~"/v1/.*"}[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of calls get a 5xx answer.

      - alert: CurfewReadsSlow
        expr: |
          histogram_quantile(0.99, sum by (job, le) (
            rate(curfew_http_request_duration_seconds_bucket{method="GET", route="/v1/cache/{key}"}[5m])
          )) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of gets take more than 100 ms.

      - alert: CurfewEventsLate
        expr: max without (instance, pod) (curfew_event_lag_seconds) > 30
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Expiry events are over 30 s late.
