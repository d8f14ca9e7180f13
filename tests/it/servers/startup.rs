//! The binary's flags and variables, and the errors that stop it from starting.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn variables_stand_in_for_flags_and_flags_win() {
    let redis = RedisServer::plain();
    let service = Process::start(
        curfew(&["--default-expires", "90s"])
            .env("REDIS_URL", redis.url())
            .env("CURFEW_TIMEZONE", "Asia/Kathmandu")
            .env("CURFEW_NAMESPACE", "shop")
            .env("CURFEW_DEFAULT_EXPIRES", "never"),
    )
    .await;
    let written = service.put("/v1/cache/k", "v").await;
    written.assert_fields(json!({"ttl_seconds": 90}));
    assert!(written.string("expires_at").ends_with("+05:45"));
    assert!(service.log().contains("Asia/Kathmandu"));
    assert_eq!(redis.command::<Vec<String>>(&["KEYS", "curfew:shop:*e:k"]).len(), 1);
}

#[tokio::test]
async fn zone_comes_from_tz_when_no_flag_gives_it() {
    let redis = RedisServer::plain();
    let mut command = curfew(&["--redis-url", &redis.url()]);
    let service = Process::start(command.env("TZ", "Asia/Tokyo")).await;
    let preview = service.get("/v1/expiry?expires=midnight").await;
    preview.assert_fields(json!({"tz": "Asia/Tokyo"}));
}

#[tokio::test]
async fn mistyped_tz_variable_never_falls_back_to_utc() {
    let redis = RedisServer::plain();
    let error = Process::refusal(curfew(&["--redis-url", &redis.url()]).env("TZ", "Asia/Tokio")).await;
    assert!(error.contains("TZ") || error.contains("Asia/Tokio"), "{error}");
}

#[tokio::test]
async fn public_address_needs_three_choices_and_one_error_lists_those_missing() {
    const CHOICES: [&str; 3] = ["--no-auth", "--embedded", "--timezone"];
    let redis = RedisServer::plain();
    for (given, missing) in [
        (&[][..], [true, true, true]),
        (&["--token", "a-long-admin-token"], [false, true, true]),
        (&["--redis-url", &redis.url(), "--timezone", "UTC"], [true, false, false]),
    ] {
        let error = Process::refusal(curfew(&["--listen", "0.0.0.0:0"]).args(given)).await;
        assert_eq!(CHOICES.map(|flag| error.contains(flag)), missing, "{error}");
    }
}

#[tokio::test]
async fn bad_flag_is_named() {
    let redis = RedisServer::plain();
    for flags in [
        &["--embedded"][..],
        &["--data-dir", "data"],
        &["--max-memory", "1GiB"],
        &["--eviction-policy", "noeviction"],
        &["--no-auth", "--token", "a-long-admin-token"],
        &["--token", ""],
        &["--timezone", "CST"],
        &["--default-expires", "keep"],
        &["--default-expires", "0"],
        &["--default-expires", "1M"],
        &["--event-retention", "1M"],
        &["--default-expires", "sometimes"],
        &["--max-value-size", "large"],
        &["--event-retention", "1 month"],
        &["--namespace", "a{b}*"],
        &["--pool-size", "0"],
        &["--threads", "0"],
        &["--listen", "nowhere"],
        &["--time-zone", "UTC"],
    ] {
        let error = Process::refusal(curfew(flags).args(["--redis-url", &redis.url()])).await;
        assert!(error.contains(flags[0]), "{flags:?}: {error}");
    }
}

#[tokio::test]
async fn port_in_use_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let redis = RedisServer::plain();
    let error = Process::refusal(&mut curfew(&["--listen", &address, "--redis-url", &redis.url()])).await;
    assert!(error.contains(&address), "{error}");
}

#[tokio::test]
async fn healthcheck_follows_readiness() {
    let redis = RedisServer::plain();
    let service = Process::start(&mut curfew(&["--redis-url", &redis.url()])).await;
    let mut check = curfew(&["healthcheck"]);
    check.env("CURFEW_LISTEN", service.address.to_string());
    assert!(Process::run(&mut check).await.status.success());

    redis.stop();
    eventually("the check fails", async || !Process::run(&mut check).await.status.success()).await;
    service.get("/healthz").await.assert_ok();
}
