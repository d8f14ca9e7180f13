//! A finding's fix works when pasted into a shell, and clears the finding.

use std::process::Stdio;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::support::*;

async fn find(app: &Client, code: &str) -> Option<Value> {
    let findings = app.get("/v1/admin/eviction").await.json()["findings"].take();
    findings.as_array()?.iter().find(|finding| finding["code"] == code).cloned()
}

/// Waits for the finding, pastes its fix, types `typed` at any prompt, and waits until the finding has gone.
async fn mend(app: &Client, code: &str, typed: &str) -> Value {
    eventually(&format!("{code} shows"), async || find(app, code).await.is_some()).await;
    let finding = find(app, code).await.unwrap();
    let beside_server = RedisServer::program().with_file_name("");
    let mut shell = tokio::process::Command::new("/bin/sh")
        .args(["-euc", finding["fix"].as_str().unwrap()])
        .env_clear()
        .env("PATH", format!("{}:{}", beside_server.display(), std::env::var("PATH").unwrap()))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A command with no prompt may have ended already.
    let _ = shell.stdin.take().unwrap().write_all(format!("{typed}\n").as_bytes()).await;
    let output = shell.wait_with_output().await.unwrap();
    assert!(output.status.success(), "{finding}: {output:?}");
    eventually(&format!("{finding} clears"), async || {
        let report = app.get("/v1/admin/eviction").await;
        report.status == 200 && !column(&report.array("findings"), "code").iter().any(|found| found == code)
    })
    .await;
    finding
}

async fn app_on(backend: Backend) -> TestApp {
    TestApp::builder().start_on(Arc::new(backend)).await
}

#[tokio::test]
async fn findings_on_settings_clear() {
    let app = app_on(Backend::single(&[])).await;
    mend(&app, "no_memory_limit", "").await;
    mend(&app, "writes_fail_when_full", "").await;
    for (policy, code) in [("allkeys-lfu", "permanent_keys_evictable"), ("volatile-ttl", "leases_evicted_first")] {
        app.configure_redis("maxmemory-policy", policy);
        mend(&app, code, "").await;
    }
}

#[tokio::test]
async fn findings_on_memory_clear() {
    let app = app_on(Backend::single(&["--maxmemory-policy", "volatile-lru"])).await;
    app.fill("k", 100, json!({"expires": "never"})).await;
    for code in ["nothing_to_evict", "memory_nearly_full", "evicting_now", "writes_refused"] {
        app.store("evictable?ttl=1h").await;
        app.configure_redis("maxmemory", "100kb");
        mend(&app, code, "").await;
    }
}

#[tokio::test]
async fn redis_that_refuses_all_writes_is_named_with_the_cause() {
    let app = app_on(Backend::single(&[])).await;
    let redis = app.redis.primaries()[0];
    // A snapshot cannot take the place of a folder.
    std::fs::create_dir(redis.folder().join("dump.rdb")).unwrap();
    app.configure_redis("save", "3600 1");
    let gone = Node::start(&[]);
    gone.kill();
    for (cause, command) in [
        ("MISCONF", &["BGSAVE"][..]),
        ("min-replicas-to-write", &["CONFIG", "SET", "min-replicas-to-write", "1"]),
        ("read-only", &["REPLICAOF", "127.0.0.1", &gone.port()]),
    ] {
        redis.command::<()>(command);
        let detail = mend(&app, "writes_refused", "").await["detail"].to_string();
        assert!(detail.contains("failing now") && detail.contains(cause), "{detail}");
        eventually("writes work", async || app.put("/v1/cache/k", "v").await.status == 200).await;
    }
}

#[tokio::test]
async fn full_embedded_redis_names_its_flag_and_needs_more_memory_only_once() {
    let machine = Machine::new();
    let service = Process::start(machine.curfew().args(["--max-memory", "8MiB"])).await;
    let put = async |number: usize| service.put(&format!("/v1/cache/{number}?expires=never"), vec![7; 100_000]).await;
    let mut stored = 0;
    while put(stored).await.status == 200 {
        stored += 1;
    }

    let finding = mend(&service, "writes_refused", "").await;
    assert!(finding["fix"].to_string().contains("--max-memory 256MiB"), "{finding}");
    assert!(finding["detail"].to_string().contains("permanent entries"), "{finding}");
    put(stored).await.assert_ok();
    assert!(!service.get("/v1/admin/eviction").await.text().contains("--max-memory"));
}

#[tokio::test]
async fn fix_asks_for_the_password_and_never_shows_it() {
    let locked = Node::start(&["--requirepass", REDIS_PASSWORD]);
    let named = Node::start(&[
        "--user",
        "o'neill",
        "on",
        &format!(">{REDIS_PASSWORD}"),
        "~*",
        "+@all",
        "--user",
        "default",
        "off",
    ]);
    for (user, node) in [("", locked), ("o%27neill", named)] {
        let url = format!("redis://{user}:{REDIS_PASSWORD}@127.0.0.1:{}", node.port());
        let service = Process::start(&mut curfew(&["--redis-url", &url])).await;
        assert!(!service.get("/v1/admin/eviction").await.text().contains(REDIS_PASSWORD));
        mend(&service, "no_memory_limit", REDIS_PASSWORD).await;
    }
}

#[tokio::test]
async fn fix_works_over_tls_where_curfews_own_user_may_not_change_settings() {
    for acl in [&["Always"][..], &["Always", "For maxmemory_samples"]] {
        let arguments = ["--requirepass", "the-administrators"];
        let app = app_on(Backend::Tls(SecuredNode::start(Certificates::issue_for("127.0.0.1"), acl, &arguments))).await;
        mend(&app, "no_memory_limit", "the-administrators").await;
    }
}

#[tokio::test]
async fn replicas_that_writes_cannot_wait_for_are_findings() {
    let primary = Node::start(&["--user", "default", "on", "nopass", "~*", "&*", "+@all", "-wait"]);
    let replica = primary.start_replica();
    let service = Process::start(&mut curfew(&["--redis-url", &primary.tcp_url()])).await;
    mend(&service, "wait_refused", "").await;

    replica.freeze();
    eventually("a write has given up on the replica", async || {
        service.post("/v1/counters/calls?ttl=1h").await;
        find(&service, "replica_lagging").await.is_some()
    })
    .await;
    replica.thaw();
    eventually("it has caught up", async || find(&service, "replica_lagging").await.is_none()).await;
}

#[tokio::test]
async fn webhook_that_is_behind_skips_ahead() {
    const TOKEN: &str = "a-long-admin-token";
    for (status, with_token) in [(503, false), (400, true)] {
        let receiver = Receiver::start(Reply::Status(status)).await;
        let builder = TestApp::builder().config(&receiver.config("billing"));
        let app = if with_token { builder.admin_token(TOKEN) } else { builder }.start().await;
        app.emit(&["refused"]).await;
        let finding = mend(&app, "webhook_behind", TOKEN).await;
        assert!(!finding.to_string().contains(TOKEN));
    }
}

#[tokio::test]
async fn bad_config_file_is_a_finding_until_it_is_mended() {
    let (redis, file) = (RedisServer::plain(), tempfile::NamedTempFile::new().unwrap());
    let (path, good) = (file.path().to_str().unwrap(), Receiver::start(Reply::Status(200)).await.config("billing"));
    std::fs::write(path, &good).unwrap();
    let service = Process::start(&mut curfew(&["--redis-url", &redis.url(), "--config", path])).await;
    for (text, is_found) in [("[[webhooks]", true), (&good, false)] {
        std::fs::write(path, text).unwrap();
        let opens_the_file = |finding: Value| finding["fix"] == format!("vi {path}");
        eventually(text, async || find(&service, "config_invalid").await.is_some_and(opens_the_file) == is_found).await;
    }
}
