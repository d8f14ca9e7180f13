//! Sweeps on a Redis that lacks commands, or that hides shards behind one endpoint.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::support::*;

fn delete_all() -> Value {
    json!({"scope": "redis", "select": "all", "pattern": "old:*", "action": "delete"})
}

async fn with_foreign_keys(redis: Backend, flags: &[&str]) -> TestApp {
    let app = TestApp::builder().flags(&["--allow-foreign-keys"]).flags(flags).start_on(Arc::new(redis)).await;
    for number in 0..30 {
        app.redis.command::<()>(&["SET", &format!("old:{number}"), "v"]);
    }
    app
}

#[tokio::test]
async fn a_sweep_works_on_shards_behind_one_endpoint() {
    let node = Node::with_ports(&["--port", "--cluster-port"], &["--cluster-enabled", "yes"]);
    node.command::<()>(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]);
    let redis = Backend::Cluster(Cluster { primaries: vec![node] });
    redis.cluster().wait_until_up();
    let url = rewrite_replies(redis.primaries()[0], "cluster_enabled:", |rest| rest[0] = b'0').await;
    let app = with_foreign_keys(redis, &["--redis-url", &url]).await;
    assert_eq!(app.sweep(delete_all()).await["changed"], 30);
    assert!(app.redis.keys("old:*").is_empty());
    assert!(app.redis.command::<String>(&["INFO", "errorstats"]).contains("CROSSSLOT"));
}

#[tokio::test]
async fn a_sweep_works_without_memory_usage() {
    let app = with_foreign_keys(Backend::single(&["--rename-command", "MEMORY", "HIDDEN"]), &[]).await;
    assert_fields(&app.sweep(delete_all()).await, json!({"changed": 30, "bytes": 0}));
    assert!(app.redis.keys("old:*").is_empty());
}

#[tokio::test]
async fn a_refusal_that_no_retry_mends_fails_the_sweep_with_the_reason() {
    let app = with_foreign_keys(Backend::single(&[]), &[]).await;
    for rules in [&["-scan"][..], &["+scan", "-unlink"], &["+unlink", "resetkeys", "~curfew:*"]] {
        app.redis.command_everywhere(&[&["ACL", "SETUSER", "default"], rules].concat());
        let sweep = app.post_json("/v1/admin/sweeps?wait=30s", delete_all()).await;
        sweep.assert_ok().assert_fields(json!({"state": "failed", "changed": 0}));
        assert!(sweep.string("error").contains("Redis answered"), "{rules:?}");
    }
}
