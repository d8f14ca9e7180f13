//! No token, webhook secret or Redis password reaches a log, an answer or `--help`.

use tempfile::NamedTempFile;

use crate::support::*;

/// Every secret in these tests contains this, in plain or in Base64.
fn assert_no_secret(text: &str) {
    assert!(!text.contains("hush") && !text.contains("aHVzaG"), "{text}");
}

#[tokio::test]
async fn help_names_variables_without_their_values() {
    let mut command = curfew(&["--help"]);
    command.env("CURFEW_TOKEN", "hush-0123456789");
    command.env("REDIS_URL", "unix:///absent.sock?pass=hush");
    let help = Process::run(&mut command).await;
    assert!(help.stdout.contains("CURFEW_TOKEN") && help.stdout.contains("REDIS_URL"));
    assert_no_secret(&help.stdout);
}

#[tokio::test]
async fn start_up_errors_do_not_repeat_secrets() {
    let redis = RedisServer::plain();
    for flags in [
        &["--redis-url", "http://user:hush@"][..],
        &["--redis-url", "redis://user:hush@:port"],
        &["--redis-url", "redis://user:hush,hush@"],
        &["--redis-url", "unix:///absent.sock?pass=hush", "--embedded"],
        &["--redis-url", &redis.url(), "--token", "hush hush hush hush"],
        &["--redis-url", &redis.url(), "--token", "hush-0123456789", "--no-auth"],
    ] {
        assert_no_secret(&Process::refusal(&mut curfew(flags)).await);
    }
}

#[tokio::test]
async fn running_service_shows_no_secret_even_when_things_fail() {
    let redis = RedisServer::start(&["--requirepass", "hush-redis"]);
    // A receiver that hangs up on every delivery.
    let receiver = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = receiver.local_addr().unwrap();
    tokio::spawn(async move { while receiver.accept().await.is_ok() {} });
    let config = NamedTempFile::new().unwrap();
    let text = format!(
        "[[tokens]]\nname = 'reader'\ntoken = 'hush-reader-token'\nrole = 'read'\n\
         [[webhooks]]\nname = 'hook'\nurl = 'http://user:hush@{address}/hush?key=hush'\n\
         secret = 'whsec_aHVzaGh1c2hodXNoaHVzaGh1c2hodXNo'\n"
    );
    std::fs::write(&config, text).unwrap();
    let url = format!("{}?pass=hush-redis", redis.url());
    let mut command = curfew(&["--redis-url", &url, "--token", "hush-admin-token", "--config"]);
    let service = Process::start(command.arg(config.path()).env("RUST_LOG", "trace")).await;
    let admin = service.with_token("hush-admin-token");

    admin.put("/v1/cache/k?ttl=100ms&notify=true", "v").await.assert_ok();
    eventually("a delivery has failed", async || {
        !admin.get("/v1/admin/webhooks").await.array("webhooks")[0]["last_error"].is_null()
    })
    .await;
    for token in ["hush-admin-token", "hush-reader-token", "hush-wrong-token"] {
        for path in ["/v1/admin/webhooks", "/v1/admin/eviction", "/metrics"] {
            assert_no_secret(&service.with_token(token).get(path).await.text());
        }
    }
    redis.kill();
    for path in ["/v1/cache/k", "/readyz"] {
        assert_no_secret(&admin.get(path).await.assert_status(503).text());
    }
    assert_no_secret(&service.terminate().await.stderr);
}

#[tokio::test]
async fn wrong_redis_password_is_reported_without_the_password() {
    let redis = RedisServer::start(&["--requirepass", "hush-right"]);
    let url = format!("{}?pass=hush-wrong", redis.url());
    let error = Process::refusal(&mut curfew(&["--redis-url", &url])).await;
    assert!(error.contains("password"), "{error}");
    assert_no_secret(&error);
}
