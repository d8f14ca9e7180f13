//! Tokens, roles and prefixes. The operations come from the OpenAPI document, so none can be missed.

use serde_json::{Value, json};

use super::openapi::Operation;
use crate::support::*;

const ADMIN: &str = "the-admin-token";
const READER: &str = "the-reader-token";
const WRITER: &str = "the-writer-token";
/// May write under `in:` and `also:`.
const TENANT: &str = "the-tenant-token";

async fn start() -> TestApp {
    let config = format!(
        "[[tokens]]\nname = 'reader'\ntoken = '{READER}'\nrole = 'read'\n\
         [[tokens]]\nname = 'writer'\ntoken = '{WRITER}'\nrole = 'write'\n\
         [[tokens]]\nname = 'tenant'\ntoken = '{TENANT}'\nrole = 'write'\nprefixes = ['in:', 'also:']\n"
    );
    TestApp::builder().config(&config).admin_token(ADMIN).start().await
}

/// A well-formed call of an operation on the key, group or prefix `name`. A new operation fails
/// every test here until it is given a call.
async fn call(client: &Client, operation: &Operation, name: &str) -> Response {
    let sweep = json!({"dry_run": true});
    let (query, body) = match (operation.method.as_str(), operation.path.as_str()) {
        ("GET", "/v1/expiry") => ("?ttl=60".into(), Value::Null),
        ("GET", "/v1/events/stream") => ("?after=0-0&wait=200ms".into(), Value::Null),
        ("DELETE", "/v1/cache") => (format!("?prefix={name}"), Value::Null),
        ("DELETE", "/v1/leases/{key}") => (format!("?lease={:044}", 1), Value::Null),
        ("GET" | "POST", "/v1/quotas/{key}") => ("?day=5".into(), Value::Null),
        ("DELETE", "/v1/admin/events") => ("?through=now".into(), Value::Null),
        ("PUT", "/v1/admin/webhooks/{name}/cursor") => (String::new(), json!({"after": "now"})),
        ("POST", "/v1/admin/clock") => (String::new(), json!({"advance": "1s"})),
        ("GET" | "HEAD" | "DELETE", _) => (String::new(), Value::Null),
        ("PUT", "/v1/cache/{key}" | "/v1/ttl/{key}") | ("POST", "/v1/counters/{key}") => {
            ("?ttl=60".into(), Value::Null)
        }
        ("POST", "/v1/leases/{key}" | "/v1/groups/{name}/cutoff") => (String::new(), Value::Null),
        ("POST", "/v1/batch") => (String::new(), json!({"operations": every_batch_operation(name)})),
        ("PUT", "/v1/groups/{name}") => (String::new(), json!({"expires": "hour"})),
        ("POST", "/v1/groups/{name}/members") => (String::new(), json!({"keys": [name]})),
        ("POST", "/v1/admin/sweeps") => (String::new(), sweep),
        ("PUT", "/v1/admin/schedules/{name}") => (String::new(), json!({"cron": "0 0 * * *", "sweep": sweep})),
        ("POST", "/v1/admin/import") => {
            let empty = "{\"type\":\"export\",\"version\":1,\"id\":\"1\"}\n{\"type\":\"end\"}";
            return client.post(&operation.path).body(empty).await;
        }
        _ => panic!("add a call for {operation:?}"),
    };
    let request = client.request(&operation.method, &(operation.path_with(name) + &query));
    match body {
        Value::Null => request.await,
        body => request.json(body).await,
    }
}

/// The two reads, then the four writes.
fn every_batch_operation(key: &str) -> Vec<Value> {
    vec![
        json!({"op": "get", "key": key}),
        json!({"op": "get_ttl", "key": key}),
        json!({"op": "put", "key": key, "text": "1"}),
        json!({"op": "set_ttl", "key": key, "ttl": 60}),
        json!({"op": "increment", "key": key, "ttl": 60}),
        json!({"op": "delete", "key": key}),
    ]
}

/// Entries, a group with a rule and an event, all outside the tenant's prefixes and marked `private`.
async fn store_private_data(app: &TestApp) {
    app.put_json("/v1/groups/out:group:private", json!({"expires": "month"})).await.assert_ok();
    app.put_json("/v1/groups/out:x", json!({"expires": "month"})).await.assert_ok();
    for key in ["out:x", "out:private"] {
        let path = format!("/v1/cache/{key}?ttl=7d&groups=in:x,out:x");
        app.put(&path, "private").await.assert_ok();
    }
    app.put("/v1/cache/out:ended?ttl=60&notify=true", "private").await.assert_ok();
    app.clock.advance_ms(60_000);
    let events = app.get("/v1/events?wait=30s").await.array("events");
    assert_eq!(events.len(), 1);
}

async fn private_data(app: &TestApp) -> Vec<String> {
    let mut seen = Vec::new();
    for path in ["cache/out:x", "ttl/out:x", "ttl/out:private", "groups/out:x", "admin/schedules", "admin/sweeps"] {
        seen.push(app.get(&format!("/v1/{path}")).await.assert_ok().text());
    }
    seen
}

#[tokio::test]
async fn every_operation_needs_a_known_token() {
    let app = start().await;
    let near_misses = ["the-admin-toke", "the-admin-token2", "THE-ADMIN-TOKEN"];
    let callers = near_misses.map(|token| app.with_token(token));
    for caller in callers.iter().chain([&app.anonymous()]) {
        for operation in Operation::all() {
            let answer = call(caller, &operation, "1").await;
            assert_eq!(answer.status, 401, "{operation:?}");
            assert!(answer.header("www-authenticate").starts_with("Bearer"));
        }
    }
    app.anonymous().get("/v1/cache/k").await.assert_problem(401, "unauthorized");
}

#[tokio::test]
async fn scheme_is_bearer_in_any_letter_case() {
    let app = start().await;
    for (scheme, status) in [("bearer", 200), ("BEARER", 200), ("Basic", 401), ("", 401)] {
        let request = app.anonymous().get("/v1/cache");
        request.header("authorization", &format!("{scheme} {READER}")).await.assert_status(status);
    }
}

#[tokio::test]
async fn pages_and_probes_are_open_to_all() {
    let app = start().await;
    for path in ["/", "/docs/", "/openapi.json", "/healthz", "/readyz", "/metrics"] {
        app.anonymous().get(path).await.assert_ok();
    }
}

#[tokio::test]
async fn each_role_reaches_exactly_its_operations() {
    for token in [READER, WRITER, TENANT, ADMIN] {
        let app = start().await;
        for operation in Operation::all() {
            let reads = ["GET", "HEAD"].contains(&operation.method.as_str());
            let allowed = match token {
                ADMIN => true,
                _ if operation.path.starts_with("/v1/admin/") => false,
                READER => reads || operation.path == "/v1/batch",
                _ => true,
            };
            let answer = call(&app.with_token(token), &operation, "in:x").await;
            let expected: &[u16] = if allowed { &[200, 201, 202, 204, 404] } else { &[403] };
            // These got past the role, and were then refused for the state that the earlier calls or the flags left.
            let refused_later = match answer.status {
                403 => answer.text().contains("--test-clock"),
                409 => ["not_a_quota", "namespace_not_empty"].iter().any(|code| answer.text().contains(code)),
                _ => false,
            };
            assert!(
                if refused_later { allowed } else { expected.contains(&answer.status) },
                "{token} {operation:?}: {answer:?}"
            );
        }
    }
}

#[tokio::test]
async fn read_token_changes_nothing_by_any_operation() {
    let app = start().await;
    store_private_data(&app).await;
    let before = private_data(&app).await;
    for operation in Operation::all() {
        call(&app.with_token(READER), &operation, "out:x").await;
        assert_eq!(private_data(&app).await, before, "{operation:?}");
    }
}

#[tokio::test]
async fn confined_token_neither_sees_nor_changes_anything_outside_its_prefixes() {
    let app = start().await;
    store_private_data(&app).await;
    let before = private_data(&app).await;
    for operation in Operation::all() {
        // `in:x` is the tenant's own group, but its members are not the tenant's.
        for name in ["out:x", "in:x"] {
            let answer = call(&app.with_token(TENANT), &operation, name).await;
            assert!(!answer.text().contains("private"), "{operation:?}: {answer:?}");
            assert_eq!(private_data(&app).await, before, "{operation:?} on {name}");
            if name == "out:x" && operation.path.contains('{') {
                assert_eq!(answer.status, 403, "{operation:?}");
            }
        }
    }
}

#[tokio::test]
async fn forbidden_batch_operation_fails_alone() {
    let app = start().await;
    for (token, key, expected) in [
        (READER, "in:x", [404, 404, 403, 403, 403, 403]),
        (TENANT, "out:x", [403; 6]),
        (TENANT, "also:x", [404, 404, 200, 200, 200, 204]),
    ] {
        let results = app.with_token(token).batch(every_batch_operation(key)).await;
        let statuses: Vec<&Value> = results.iter().map(|result| &result["status"]).collect();
        assert_eq!(statuses, expected.map(Value::from).each_ref(), "{token} on {key}");
    }
}

#[tokio::test]
async fn wider_listing_is_filtered_and_wider_delete_is_refused() {
    let app = start().await;
    let tenant = app.with_token(TENANT);
    for key in ["in:1", "also:1", "inner", "out:1"] {
        app.put(&format!("/v1/cache/{key}"), "v").await.assert_ok();
    }
    assert_eq!(tenant.keys("/v1/cache").await, ["also:1", "in:1"]);
    assert_eq!(tenant.keys("/v1/cache?prefix=in").await, ["in:1"]);
    tenant.get("/v1/cache?prefix=out:").await.assert_problem(403, "forbidden");
    tenant.delete("/v1/cache?prefix=in").await.assert_problem(403, "forbidden");
    assert_eq!(app.keys("/v1/cache").await.len(), 4);
}

#[tokio::test]
async fn confined_token_cannot_join_things_across_its_boundary() {
    let app = start().await;
    let tenant = app.with_token(TENANT);
    app.put("/v1/cache/out:k", "v").await.assert_ok();
    app.put("/v1/cache/in:k", "v").await.assert_ok();
    for request in [
        tenant.put("/v1/cache/in:k?groups=in:g,out:g", "v"),
        tenant.post("/v1/counters/in:count?ttl=60&groups=out:g"),
        tenant.post_json("/v1/groups/out:g/members", json!({"keys": ["in:k"]})),
        tenant.post_json("/v1/groups/in:g/members", json!({"keys": ["in:k", "out:k"]})),
    ] {
        request.await.assert_problem(403, "forbidden");
    }
    let put = json!({"op": "put", "key": "in:k", "text": "v", "groups": ["out:g"]});
    assert_fields(&tenant.batch([put]).await[0], json!({"status": 403}));
    for key in ["in:k", "out:k"] {
        app.get(&format!("/v1/ttl/{key}")).await.assert_fields(json!({"groups": []}));
    }
}

#[tokio::test]
async fn confined_token_is_not_told_the_names_of_other_groups() {
    let app = start().await;
    let tenant = app.with_token(TENANT);
    app.put("/v1/cache/in:k?groups=in:g,out:g", "v").await.assert_ok();
    let own_only = json!({"groups": ["in:g"]});
    tenant.get("/v1/ttl/in:k").await.assert_fields(own_only.clone());
    tenant.put("/v1/ttl/in:k?ttl=60", "").await.assert_fields(own_only.clone());
    assert_fields(&tenant.batch([json!({"op": "get_ttl", "key": "in:k"})]).await[0], own_only);
}
