# What every client must do. harness/test_cases.py runs each case through each client, on a real Curfew of its own
# whose clock starts at 20:00 on 1 March 2031 in Shanghai.
#
# A step is one of these:
#   call: NAME     A call of the client, with `key`, `keys`, `value`, `values` and the parameters under `with`. It must
#                  give at least what is under `gives`, or fail with the code under `fails`. `sent` counts its requests
#                  and `warns` says whether it logs. `load` is the loader: it runs the steps under `do`, and then
#                  `returns` or `throws`. Without `load`, the loader must not run. `meanwhile` has steps that run once
#                  the call has sent `after` requests.
#   http: LINE     A request straight to Curfew, with `body` and `type`. It must get `status` (200) and `answer`.
#   clock: TIME    Moves Curfew's clock.
#   faults: [...]  What happens to the client's next requests; harness/proxy.py lists them.
#   proxy: up      Ends the outage of a case that has `refused: true`.
#   redis: STATE   Makes Redis `full`, or `gone`.
# `save: {NAME: FIELD}` keeps part of an answer as $NAME. `each` runs a case's steps for each of its items, as $it.
# `client` has a client's settings. A time stands for the language's own instant, and {$ms: N} for its own duration.

# Keys and values

awkward keys stay apart, in single calls and in batches:
  each:
    - {key: a b, path: a%20b}
    - {key: a+b, path: a%2Bb}
    - {key: a%20b, path: a%2520b}
    - {key: 100%, path: 100%25}
    - {key: a/b, path: a%2Fb}
    - {key: a/../b, path: a%2F..%2Fb}
    - {key: //, path: "%2F%2F"}
    - {key: ..., path: ...}
    - {key: "%2e%2e", path: "%252e%252e"}
    - {key: "a?b=c&d#e;f", path: a%3Fb%3Dc%26d%23e%3Bf}
    - {key: " a\\\"'*\r\n\0", path: "%20a%5C%22%27%2A%0D%0A%00"}
    - {key: 日榜🌙, path: "%E6%97%A5%E6%A6%9C%F0%9F%8C%99"}
    - {key: __proto__, path: __proto__}
  steps:
    - {call: get, key: $it.key, gives: $miss}
    - {call: put, key: $it.key, value: $it.path}
    - {http: GET /v1/cache/$it.path, answer: $it.path}
    - {call: get, key: $it.key, gives: $it.path}
    - {call: remember, key: $it.key, gives: $it.path}
    - {call: get_many, keys: [$it.key, absent], gives: [[$it.key, $it.path]]}

keys that no URL can hold get a clear error, and nothing is sent:
  each: [".", "..", ""]
  steps:
    - {call: get, key: $it, fails: invalid_request, says: "`.` or `..`", sent: 0}
    - {call: put, key: $it, value: 1, fails: invalid_request, sent: 0}
    - {call: delete, key: $it, fails: invalid_request, sent: 0}
    - {call: remember, key: $it, fails: invalid_request, sent: 0}
    - {call: cut_off, key: $it, fails: invalid_request, sent: 0}
    - {call: delete_many, keys: [fine, $it], fails: invalid_request, sent: 0}

half a surrogate pair is not taken for another key:
  steps:
    - {call: put, key: "a\ud83c", value: 1, fails: invalid_request, sent: 0}
    - {call: delete_prefix, key: "a\ud83c", fails: invalid_request, sent: 0}
    - {call: get_many, keys: ["a\ud83c"], fails: invalid_request}

values come back as they went in:
  each: [null, "", "42", 0, false, 1.5, [], {日: ["🌙", null]}, {$bytes: ""}, {$bytes: 00ff80}, {$bytes: "7b7d"}]
  steps:
    - {call: put, key: one, value: $it}
    - {call: put_many, values: [[many, $it]]}
    - {call: get, key: many, gives: $it}
    - {call: get_many, keys: [one, many], gives: [[one, $it], [many, $it]]}
    - {call: delete, key: one}
    - {call: remember, key: one, load: {returns: $it}, gives: $it}
    - {call: remember, key: one, gives: $it}

values that other programs wrote are read by their type:
  each:
    - {type: text/plain; charset=utf-8, body: 月, value: 月}
    - {type: application/geo+json, body: "[1]", value: [1]}
    - {type: image/svg, body: <>, value: {$bytes: 3c3e}}
  steps:
    - {http: PUT /v1/cache/k, type: $it.type, body: $it.body}
    - {call: get, key: k, gives: $it.value}
    - {call: get_many, keys: [k], gives: [[k, $it.value]]}

more keys than one batch holds are split:
  steps:
    - {call: put, key: last, value: 1}
    - {call: get_many, keys: $ten_thousand_keys_then_last, gives: [[last, 1]]}
    - {call: get_many, keys: [], gives: [], sent: 0}

# Rules

an entry ends at midnight in its zone:
  steps:
    - {call: put, key: k, value: 1, with: &midnight {expires: midnight, tz: Asia/Shanghai}, gives: 2031-03-02 00:00:00+08:00}
    - {call: ttl, key: k, gives: 2031-03-02 00:00:00+08:00}
    - {call: get, key: k, with: {max_age: {$ms: 60000}}, gives: 1}
    - {clock: 2031-03-02 00:00:00+08:00}
    - {call: get, key: k, with: {max_age: 1m}, gives: $miss}
    - {call: ttl, key: k, gives: $miss}

rules take text and the language's own times:
  each:
    - {rule: {at: 2031-03-05 01:02:03.250+00:00}, end: 2031-03-05 01:02:03.250+00:00}
    - {rule: {ttl: {$ms: 90000500}, from: 2031-03-01 11:00:00+00:00}, end: 2031-03-02 12:00:00.500+00:00}
    - {rule: {cron: 30 6 * * *, tz: "+08:00"}, end: 2031-03-02 06:30:00+08:00}
    - {rule: {expires: month, anchor: "2031-01-31", tz: UTC}, end: 2031-03-31 00:00:00+00:00}
    - {rule: {ttl: 1d, until: midnight, tz: Asia/Shanghai}, end: 2031-03-02 00:00:00+08:00}
    - {rule: {expires: never}, end: null}
  steps:
    - {call: put, key: k, value: 1, with: $it.rule, gives: $it.end}
    - {call: put_many, values: [[k, 1]], with: $it.rule, gives: [[k, $it.end]]}

deadlines change, one at a time or many:
  steps:
    - {call: put_many, values: [[a, 1], [b, 2]], with: {ttl: 1h}}
    - {call: set_ttl, key: a, with: *midnight, gives: 2031-03-02 00:00:00+08:00}
    - {call: set_ttl, key: absent, with: *midnight, gives: $miss}
    - {call: set_ttl_many, keys: [b, absent], with: {expires: never}, gives: [[b, null]]}
    - {call: ttl_many, keys: [a, absent, b], gives: [[a, 2031-03-02 00:00:00+08:00], [b, null]]}

a wrong rule is an error that names it:
  steps:
    - {call: put, key: k, value: 1, with: {tz: Mars/Olympus}, fails: invalid_request, says: tz, sent: 1}
    - {call: put_many, values: [[k, 1]], with: {expires: teatime}, fails: invalid_request, says: expires}
    - {call: remember, key: k, with: {expires: teatime}, load: {returns: 1}, fails: invalid_request}
    - &lease_is_free {http: "POST /v1/leases/k?wait=0", status: 201}

conditions say whether they held:
  steps:
    - {call: put_if_absent, key: k, value: 1, gives: true}
    - {call: put_if_absent, key: k, value: 2, gives: false}
    - {call: get, key: k, gives: 1}
    - {call: delete_if_present, key: k, gives: true}
    - {call: delete_if_present, key: k, gives: false}

deletes and cut-offs reach only what they name:
  steps:
    - {call: put_many, values: [[a b*, 1], [a+b*, 2], [a bc, 3], [d, 4]]}
    - {call: put_many, values: [[e, 5]], with: {groups: [shop:1, sale]}}
    - {call: put, key: f, value: 6, with: {groups: [shop:2, sale]}}
    - {call: delete_prefix, key: a b*, gives: 1}
    - {call: delete_prefix, key: "", fails: invalid_request}
    - {call: delete_many, keys: [d, absent]}
    - {call: cut_off, key: sale, with: {grace: {$ms: 600000}}, gives: 2}
    - {call: cut_off, key: shop:1, gives: 1}
    - {call: get_many, keys: [a b*, a+b*, a bc, d, e, f], gives: [[a+b*, 2], [a bc, 3], [f, 6]]}

a wrong URL is not a miss:
  client: {path: /wrong/}
  steps:
    - {call: get, key: k, fails: no_such_route}
    - {call: remember, key: k, fails: no_such_route}

the token is sent, even as read from a file:
  flags: [--token, 0123456789abcdef0123456789abcdef]
  client: {token: "0123456789abcdef0123456789abcdef\n", path: /}
  steps:
    - {call: put, key: k, value: 1}
    - {call: get, key: k, gives: 1}

a missing token is not hidden by the loader:
  flags: [--token, 0123456789abcdef0123456789abcdef]
  steps:
    - {call: remember, key: k, fails: unauthorized, sent: 1}

# remember

a crowd loads once:
  steps:
    - {call: crowd, key: k, value: 200, gives: {loads: 1, agreed: true}}

a caller waits for the holder of the lease, past a 409:
  steps:
    - {http: "POST /v1/leases/k?hold=5m", status: 201, save: {lease: lease}}
    - call: remember
      key: k
      meanwhile: {after: 2, do: [{http: "PUT /v1/cache/k?lease=$lease", type: application/json, body: '"theirs"'}]}
      gives: theirs

a caller takes over from a holder that died:
  steps:
    - {http: "POST /v1/leases/k?hold=300ms", status: 201}
    - {call: remember, key: k, load: {returns: mine}, gives: mine}
    - {call: get, key: k, gives: mine}

a loader that fails hands the lease on:
  steps:
    - {call: remember, key: k, with: {hold: 5m}, load: {throws: true}, fails: loader}
    - *lease_is_free

a loader that outlasts its hold is still stored:
  steps:
    - call: remember
      key: k
      with: {hold: {$ms: 100}}
      load: {do: [{http: "POST /v1/leases/k?wait=5s", status: 201}], returns: slow}
      gives: slow
    - {call: get, key: k, gives: slow}

a load does not overwrite a newer value:
  steps:
    - call: remember
      key: k
      load: {do: [{http: PUT /v1/cache/k, type: application/json, body: '"newer"'}], returns: older}
      gives: older
      warns: false
    - {call: get, key: k, gives: newer}

a load that a delete overtakes is not stored:
  each: [{line: DELETE /v1/cache/k, status: 204}, {line: "DELETE /v1/cache?prefix=k", status: 200}]
  steps:
    - {call: remember, key: k, load: {do: [{http: $it.line, status: $it.status}], returns: old}, gives: old}
    - {call: get, key: k, gives: $miss}

a load that midnight overtakes is returned, and not cached for the new day:
  steps:
    - {clock: 2031-03-01 23:59:00+08:00}
    - call: remember
      key: k
      with: {<<: *midnight, hold: 5m}
      load: {do: [{clock: 2031-03-02 00:00:01+08:00}], returns: yesterday}
      gives: yesterday
    - *lease_is_free

a stand-in serves while another caller loads:
  steps:
    - &with_stand_in {call: remember, key: k, with: {<<: *midnight, stale: 10m}, load: {returns: old}}
    - {clock: 2031-03-02 00:00:01+08:00}
    - {http: "POST /v1/leases/k?hold=5m", status: 201}
    - {call: remember, key: k, gives: old, sent: 1}
    - {call: get, key: k, gives: $miss}

a stand-in serves a caller whose loader fails:
  steps:
    - *with_stand_in
    - {clock: 2031-03-02 00:00:01+08:00}
    - {call: remember, key: k, load: {throws: true}, gives: old, warns: true}
    - {clock: 2031-03-02 00:10:01+08:00}
    - {call: remember, key: k, load: {throws: true}, fails: loader}

a value that is too large to cache is still returned:
  flags: [--max-value-size, 1KiB]
  steps:
    - {call: remember, key: k, load: {returns: $ten_thousand_keys_then_last}, warns: true}
    - *lease_is_free

a full Redis does not stop a load:
  steps:
    - {call: put, key: kept, value: 1, with: {expires: never}}
    - {redis: full}
    - {call: remember, key: kept, gives: 1}
    - {call: remember, key: k, load: {returns: 2}, gives: 2, warns: true}
    - {call: put, key: k, value: 2, fails: out_of_memory, sent: 1}

# Counters and quotas

a counter stops at its limits:
  steps:
    - {call: increment, key: n, with: {<<: *midnight, by: 2, max: 3}, gives: {value: 2, remaining: 1}}
    - {call: increment, key: n, with: {<<: *midnight, by: 2, max: 3}, fails: limit_reached, sent: 1,
       error: {value: 2, retry_hours: 4}}
    - {call: increment, key: n, with: {<<: *midnight, by: -3, min: 0}, fails: limit_reached, error: {value: 2}}
    - {call: increment, key: n, with: {<<: *midnight, by: 1}, gives: {value: 3, remaining: null}}
    - {call: get, key: n, gives: 3}

a quota is charged all or not at all, and refunded:
  steps:
    - call: charge
      key: acme
      with: &plan {day: 3, month: 100, tz: Asia/Shanghai, anchor: "2031-01-15"}
      gives:
        day: {max: 3, value: 1, remaining: 2, resets_at: 2031-03-02 00:00:00+08:00}
        month: {max: 100, value: 1, remaining: 99, resets_at: 2031-03-15 00:00:00+08:00}
    - {call: charge, key: acme, with: {<<: *plan, by: 3}, fails: limit_reached, sent: 1,
       error: {windows: {day: {remaining: 2}, month: {value: 1}}, retry_hours: 4}}
    - {call: quota, key: acme, with: *plan, gives: {day: {value: 1}, month: {value: 1}}}
    - {call: charge, key: acme, with: {<<: *plan, by: -1, from: 2031-03-01 20:00:00+08:00}, gives: {day: {value: 0}}}

# Lost answers and outages

a 503 is retried, whatever the call:
  steps:
    - {faults: [busy, busy]}
    - {call: increment, key: n, with: {ttl: 1h, by: 1}, gives: {value: 1}, sent: 3}

a lost answer is retried where that is safe:
  each: [cut, "504", "502"]
  steps:
    - {faults: [$it, pass, $it, pass, $it, pass, $it, pass, $it]}
    - {call: put, key: k, value: $it, sent: 2}
    - {call: get, key: k, gives: $it, sent: 2}
    - {call: delete, key: k, sent: 2}
    - {call: increment, key: n$it, with: {ttl: 1h, by: 1, idempotency_key: once}, gives: {value: 1}, sent: 2}
    - {call: charge, key: q$it, with: {day: 5, idempotency_key: once}, gives: {day: {value: 1}}, sent: 2}

a lost answer is not retried where that could change the result:
  each: [cut, "504"]
  steps:
    - {call: get, key: opens a connection, gives: $miss}
    - {faults: [$it, $it, $it, $it, $it]}
    - {call: put_if_absent, key: k, value: 1, fails: outcome_unknown, sent: 1}
    - {call: set_ttl, key: k, with: {ttl: 1h}, fails: outcome_unknown, sent: 1}
    - {call: delete_if_present, key: k, fails: outcome_unknown, sent: 1}
    - {call: increment, key: n$it, with: {ttl: 1h, by: 1}, fails: outcome_unknown, sent: 1}
    - {call: charge, key: q$it, with: {day: 5}, fails: outcome_unknown, sent: 1}
    - {call: get, key: n$it, gives: 1}

a 503 after a lost answer does not claim that nothing was applied:
  client: {retry_ms: 700}
  steps:
    - {faults: [cut, busy, busy, busy, busy, busy, busy]}
    - {call: put, key: k, value: 1, fails: outcome_unknown}

a batch resends only the operations that failed:
  steps:
    - {faults: [last busy]}
    - {call: put_many, values: [[a, 1], [b, 2]], with: *midnight, sent: 2, last_request_keys: [b]}
    - {faults: [last 504]}
    - {call: set_ttl_many, keys: [a, b], with: {ttl: 1h}, fails: outcome_unknown, sent: 1}
    - {faults: [last full]}
    - {call: get_many, keys: [a, b], gives: [[a, 1], [b, 2]], sent: 2, last_request_keys: [b]}

a connection that goes silent times out:
  client: {timeout_ms: 1000, retry_ms: 0}
  each: [silent, half]
  steps:
    - {faults: [$it]}
    - {call: increment, key: n, with: {ttl: 1h, by: 1}, fails: outcome_unknown}

a load is returned when its put gets no answer:
  steps:
    - {call: remember, key: k, load: {do: [{faults: [cut]}], returns: 1}, gives: 1, warns: true}

with Curfew down, remember loads and the rest fail:
  refused: true
  client: {retry_ms: 200}
  steps:
    - {call: remember, key: k, load: {returns: 1}, gives: 1, warns: true}
    - {call: remember, key: k, load: {throws: true}, fails: loader}
    - {call: get, key: k, fails: unavailable}
    - {call: increment, key: n, with: {ttl: 1h, by: 1}, fails: unavailable}
    - {call: charge, key: q, with: {day: 5}, fails: unavailable}
    - {proxy: up}
    - {call: remember, key: k, load: {returns: 2}, gives: 2, warns: false}

with Redis down, only the first caller spends time on retries:
  client: {retry_ms: 2000}
  steps:
    - {redis: gone}
    - {call: remember, key: k, load: {returns: 1}, gives: 1, warns: true}
    - {call: increment, key: n, with: {ttl: 1h, by: 1}, fails: unavailable, sent: 1}
    - {call: get_many, keys: [a, b], fails: unavailable, sent: 1}

# Events. The call `events` stops after `value` events, and gives them with the last cursor.

a consumer resumes from its cursor, through an outage:
  client: {retry_ms: 0}
  steps:
    - {call: put, key: order 1, value: {total: 5}, with: {at: 2031-03-01 21:00:00+08:00, notify: true}}
    - {call: put, key: other, value: 0, with: {ttl: 2h, notify: true}}
    - {call: put_many, values: [[order 2, {$bytes: "00"}]], with: {at: 2031-03-01 23:00:00+08:00, notify: true}}
    - {clock: 2031-03-01 21:00:01+08:00}
    - call: events
      value: 1
      with: {prefix: "order "}
      gives: {events: [{key: order 1, value: {total: 5}, expires_at: 2031-03-01 21:00:00+08:00}]}
      save: {cursor: cursor}
    - {faults: [cut, busy]}
    - call: events
      value: 1
      with: {prefix: "order ", after: $cursor}
      meanwhile: {after: 3, do: [{clock: 2031-03-01 23:00:01+08:00}]}
      gives: {events: [{key: order 2, value: {$bytes: "00"}}]}
      warns: true

a consumer that starts from now misses nothing when a poll is cut:
  steps:
    - {call: put, key: k, value: 1, with: {ttl: 1h, notify: true}}
    - {faults: [pass, cut]}
    - call: events
      value: 1
      with: {after: now}
      meanwhile: {after: 2, do: [{clock: 2031-03-01 22:00:00+08:00}]}
      gives: {events: [{key: k, value: 1}]}

a cursor that Curfew refuses stops the consumer:
  steps:
    - {call: events, value: 1, with: {after: nonsense}, fails: invalid_request, sent: 1}
