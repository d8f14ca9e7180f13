//! The certificates and passwords of Redis as hosts offer it, each imitated on a server of the test's own.

use super::secured_redis::assert_cannot_connect;
use crate::support::*;

async fn assert_serves(flags: &[&str]) {
    let service = Process::start(&mut curfew(flags)).await;
    let large = vec![7; 1 << 20];
    service.put("/v1/cache/k", &large).await.assert_ok();
    service.get("/v1/cache/k").await.assert_body(&large);
}

#[tokio::test]
async fn self_signed_certificate_is_taken_when_it_is_given_or_the_url_says_insecure() {
    let redis = SecuredNode::start(Certificates::self_signed(), &["Always"], &[]);
    let (url, own) = (redis.tls_url(), redis.certificates.path("server.pem"));
    assert_serves(&["--redis-url", &format!("{url}#insecure")]).await;
    assert_serves(&["--redis-url", &url, "--redis-ca-file", &own]).await;

    let another = Certificates::self_signed();
    assert_cannot_connect(&["--redis-url", &url], "--redis-ca-file").await;
    assert_cannot_connect(&["--redis-url", &url, "--redis-ca-file", &another.path("server.pem")], "certificate").await;
}

#[tokio::test]
async fn cluster_that_announces_ip_addresses_is_checked_against_the_first_urls_host() {
    let certificates = Certificates::issue_for("localhost");
    let mut arguments = certificates.server_arguments();
    arguments.extend(["--cluster-enabled", "yes", "--tls-cluster", "yes"].map(String::from));
    arguments.extend(["--cluster-announce-ip", "127.0.0.1"].map(String::from));
    let node =
        Node::with_ports(&["--tls-port", "--cluster-port"], &Vec::from_iter(arguments.iter().map(|word| &**word)));
    node.command::<()>(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]);
    let (authority, url) = (certificates.authority(), |host| format!("rediss://{host}:{}", node.port()));

    assert_serves(&["--redis-url", &url("localhost"), "--redis-ca-file", &authority]).await;
    assert_cannot_connect(&["--redis-url", &url("127.0.0.1"), "--redis-ca-file", &authority], "certificate").await;
}

#[tokio::test]
async fn client_certificate_is_shown_to_a_redis_that_asks_for_one() {
    let certificates = Certificates::issue_for("127.0.0.1");
    let [certificate, key, both] = ["client.pem", "client.key", "both.pem"].map(|name| certificates.path(name));
    std::fs::write(&both, [&key, &certificate].map(|path| std::fs::read(path).unwrap()).concat()).unwrap();
    let asking = ["--tls-auth-clients", "yes"];
    let redis = SecuredNode::start(certificates, &["Always"], &asking);
    let flags = redis.flags();
    let flags = flags.each_ref().map(String::as_str);

    assert_serves(&[&flags[..], &["--redis-cert-file", &certificate, "--redis-key-file", &key]].concat()).await;
    assert_serves(&[&flags[..], &["--redis-cert-file", &both]].concat()).await;
    assert_cannot_connect(&flags, "--redis-cert-file").await;
}

#[tokio::test]
async fn certificate_files_that_cannot_work_end_the_start_with_the_cause() {
    let files = Certificates::issue_for("127.0.0.1");
    let [certificate, key, other_key] = ["client.pem", "client.key", "server.key"].map(|name| files.path(name));
    let redis = Node::start(&[]);
    let (plain, tls) = (redis.tcp_url(), redis.tcp_url().replace("redis:", "rediss:"));
    for (url, flags, cause) in [
        (&tls, &["--redis-ca-file", &key][..], "no PEM certificate"),
        (&tls, &["--redis-cert-file", &certificate], "no unencrypted PEM private key"),
        (&tls, &["--redis-cert-file", &certificate, "--redis-key-file", &other_key], "another certificate"),
        (&tls, &["--redis-key-file", &key], "--redis-cert-file"),
        (&plain, &["--redis-cert-file", &certificate, "--redis-key-file", &key], "rediss://"),
    ] {
        let error = Process::refusal(curfew(flags).args(["--redis-url", url])).await;
        assert!(error.contains(flags[0]) && error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn sentinels_may_have_no_password_or_another_one() {
    let redis = Backend::watched(Node::start(&[]));
    let (sentinel, primary) = redis.sentinel();
    primary.command::<()>(&["CONFIG", "SET", "requirepass", REDIS_PASSWORD]);
    let mut flags = sentinel.flags();
    flags[1] = flags[1].replace("//", &format!("//:{REDIS_PASSWORD}@")) + "/3";
    let flags = flags.each_ref().map(String::as_str);
    assert_serves(&flags).await;

    sentinel.command::<()>(&["ACL", "SETUSER", "watcher", "on", ">-third", "+@all"]);
    sentinel.command::<()>(&["ACL", "SETUSER", "default", ">second"]);
    assert_serves(&[&flags[..], &["--sentinel-password", "second"]].concat()).await;
    assert_serves(&[&flags[..], &["--sentinel-user", "watcher", "--sentinel-password", "-third"]].concat()).await;

    let error = Process::refusal(&mut curfew(&flags)).await;
    assert!(error.contains("--sentinel-password") && !error.contains(REDIS_PASSWORD), "{error}");
}
