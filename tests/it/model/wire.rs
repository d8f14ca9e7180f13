//! The model's calls as requests, and single calls' answers in the shape of a batch's results.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::step::{Call, Charge, Condition, Increment, Name, Rule, Sweep, Terms};
use crate::support::{Client, encode};

/// What only the service can choose.
#[derive(Default)]
pub struct Tokens {
    /// By the model's version of a value.
    pub etags: BTreeMap<usize, String>,
    /// By the model's index.
    pub leases: Vec<String>,
}

pub fn duration(ms: i64) -> String {
    format!("{ms}ms")
}

/// The fields of both objects, without those that are null.
pub fn merge(mut first: Value, second: Value) -> Value {
    let fields = first.as_object_mut().unwrap();
    fields.extend(second.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    first
}

pub fn rule(rule: Rule) -> Value {
    match rule {
        Rule::Ttl(lifetime) => json!({"ttl": duration(lifetime)}),
        Rule::At(instant) => json!({"at": instant.to_string()}),
        Rule::Hour => json!({"expires": "hour"}),
        Rule::ShanghaiMidnight => json!({"expires": "midnight", "tz": "Asia/Shanghai"}),
        Rule::AnchoredDay => json!({"expires": "day", "anchor": "2026-11-30T05:20"}),
        Rule::AnchoredMonth => json!({"expires": "month", "anchor": "2026-10-04T05:20"}),
        Rule::EveryTwentyMinutes => json!({"cron": "*/20 * * * *"}),
        Rule::Never => json!({"expires": "never"}),
    }
}

pub fn sweep(sweep: Sweep) -> Value {
    let fields = json!({
        "select": if sweep.only_permanent { "no_expiry" } else { "all" },
        "pattern": format!("{}*", sweep.prefix),
        "action": if sweep.rule.is_some() { "expire" } else { "delete" },
        "dry_run": sweep.dry_run,
    });
    merge(fields, sweep.rule.map_or(json!({}), rule))
}

fn until(until: Option<Rule>) -> Value {
    until.map_or(Value::Null, |until| rule(until).as_object().unwrap().values().next().unwrap().clone())
}

fn terms(terms: &Terms) -> Value {
    if terms.keep {
        return json!({"expires": "keep"});
    }
    let fields = json!({
        "from": terms.from.map(|instant| instant.to_string()),
        "groups": (!terms.groups.is_empty()).then_some(&terms.groups),
        "notify": terms.notify,
        "until": until(terms.until),
        "stale": (terms.stale > 0).then(|| duration(terms.stale)),
    });
    merge(fields, terms.rule.map_or(json!({}), rule))
}

impl Tokens {
    pub fn operation(&self, key: Name, call: &Call) -> Value {
        let fields = match call {
            Call::Get(max_age) => json!({"op": "get", "max_age": (*max_age > 0).then(|| duration(*max_age))}),
            Call::GetTtl => json!({"op": "get_ttl"}),
            Call::SetTtl(new, ceiling) => merge(json!({"op": "set_ttl", "until": until(*ceiling)}), rule(*new)),
            Call::Delete(condition) => merge(json!({"op": "delete"}), self.condition(*condition)),
            Call::Put(value, given, condition, lease) => {
                let lease = lease.map(|index| &self.leases[index]);
                let put = json!({"op": "put", "text": value, "lease": lease});
                merge(merge(put, terms(given)), self.condition(*condition))
            }
            Call::Increment(Increment { by, min, max, terms: given, idempotency_key }) => {
                let token = idempotency_key.map(|token| token.to_string());
                let call = json!({"op": "increment", "by": by, "min": min, "max": max, "idempotency_key": token});
                merge(call, terms(given))
            }
            Call::Charge(Charge { by, from, limits, day, idempotency_key }) => {
                let (from, token) = (from.map(|from| from.to_string()), idempotency_key.map(|token| token.to_string()));
                let call = json!({"op": "charge", "by": by, "from": from, "idempotency_key": token, "expires": null});
                merge(merge(rule(*day), call), limits.iter().copied().collect())
            }
        };
        merge(json!({"key": key}), fields)
    }

    fn condition(&self, condition: Condition) -> Value {
        let etag = |version: usize| match version {
            0 => "\"0123456789abcdef\"",
            _ => &self.etags[&version],
        };
        match condition {
            Condition::None => json!({}),
            Condition::Present => json!({"if_match": "*"}),
            Condition::Absent => json!({"if_none_match": "*"}),
            Condition::Is(version) => json!({"if_match": etag(version)}),
            Condition::IsNot(version) => json!({"if_none_match": etag(version)}),
        }
    }
}

/// Sends a batch operation as its single call.
pub async fn send_alone(client: &Client, operation: &Value) -> Value {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let op = text(&operation["op"]);
    let (method, resource) = match op.as_str() {
        "get" => ("GET", "cache"),
        "put" => ("PUT", "cache"),
        "delete" => ("DELETE", "cache"),
        "get_ttl" => ("GET", "ttl"),
        "set_ttl" => ("PUT", "ttl"),
        "charge" if operation["by"] == 0 && operation["idempotency_key"].is_null() => ("GET", "quotas"),
        "charge" => ("POST", "quotas"),
        _ => ("POST", "counters"),
    };
    let (mut query, mut headers, mut body) = (Vec::new(), Vec::new(), String::new());
    for (name, value) in operation.as_object().unwrap() {
        match (name.as_str(), value) {
            ("op" | "key", _) => {}
            ("text", _) => body = text(value),
            ("if_match" | "if_none_match" | "idempotency_key", _) => {
                headers.push((name.replace('_', "-"), text(value)));
            }
            (_, Value::Array(items)) => {
                query.extend(items.iter().map(|item| format!("{name}={}", text(item))));
            }
            _ => query.push(format!("{name}={}", encode(&text(value)))),
        }
    }
    let key = encode(&text(&operation["key"]));
    let path = format!("/v1/{resource}/{key}?{}", query.join("&"));
    let mut request = client.request(method, &path).body(body);
    for (name, value) in headers {
        request = request.header(&name, &value);
    }

    let answer = request.await;
    let header = |name| answer.headers.get(name).map(|value| value.to_str().unwrap());
    let mut result = match answer.status {
        200 if op == "get" => {
            let ttl_ms = header("curfew-ttl-ms").map(|ms| ms.parse::<i64>().unwrap());
            match header("content-type") {
                Some("application/json") => json!({"json": answer.json(), "ttl_ms": ttl_ms}),
                _ => json!({"text": answer.text(), "ttl_ms": ttl_ms}),
            }
        }
        204 => json!({}),
        _ => answer.json(),
    };
    (result["status"], result["etag"]) = (answer.status.into(), header("etag").into());
    result["replayed"] = header("idempotent-replayed").map(|text| text == "true").into();
    result
}

/// The value in a result or an event. A counter's or a quota's comes as JSON.
pub fn value_of(item: &Value) -> String {
    item["text"].as_str().map_or_else(|| item["json"].to_string(), String::from)
}
