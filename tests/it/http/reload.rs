//! Changes of the `--config` file while the service runs.

use std::{
    fs,
    os::unix::fs::symlink,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use futures_util::future::join_all;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::*;

/// A token whose secret is its name.
fn token(name: &str, role: &str) -> String {
    format!("[[tokens]]\nname = \"{name}\"\ntoken = \"{name}\"\nrole = \"{role}\"\n")
}

async fn status(client: &Client, token: &str) -> u16 {
    client.with_token(token).get("/v1/cache").await.status
}

async fn await_status(client: &Client, token: &str, wanted: u16) {
    eventually(&format!("{token} gets {wanted}"), async || status(client, token).await == wanted).await;
}

#[tokio::test]
async fn token_is_rotated_while_a_crowd_loses_no_request() {
    let steady = token("steady", "write");
    let app = TestApp::builder().flags(&["--threads", "2"]).config(&(token("old", "read") + &steady)).start().await;
    assert_eq!((status(&app, "old").await, status(&app, "new").await), (200, 401));
    let done = AtomicBool::new(false);
    let crowd = join_all((0..8).map(async |_| {
        while !done.load(Relaxed) {
            app.with_token("steady").put("/v1/cache/k", "v").await.assert_ok();
        }
    }));
    let rotate = async {
        fs::write(&app.config_file, steady.clone() + &token("new", "read")).unwrap();
        await_status(&app, "new", 200).await;
        await_status(&app, "old", 401).await;
        done.store(true, Relaxed);
    };
    tokio::join!(crowd, rotate);
}

#[tokio::test]
async fn swap_of_a_folders_symlink_is_seen_as_kubernetes_makes_it() {
    let folder = TempDir::new().unwrap();
    let publish = |name: &str| {
        fs::create_dir(folder.path().join(name)).unwrap();
        fs::write(folder.path().join(name).join("curfew.toml"), token(name, "read")).unwrap();
        symlink(name, folder.path().join("..data_tmp")).unwrap();
        fs::rename(folder.path().join("..data_tmp"), folder.path().join("..data")).unwrap();
    };
    publish("old");
    let path = folder.path().join("curfew.toml");
    symlink("..data/curfew.toml", &path).unwrap();
    let app = TestApp::builder().flags(&["--config", path.to_str().unwrap()]).start().await;

    publish("new");
    await_status(&app, "new", 200).await;
    assert_eq!(status(&app, "old").await, 401);
}

#[tokio::test]
async fn half_written_file_does_not_free_a_token_from_its_prefixes() {
    let half = token("shop", "read");
    let whole = format!("{half}prefixes = [\"shop:\"]\n");
    let app = TestApp::builder().config(&whole).start().await;

    // Long enough for a read to find it. These calls block, so that nothing else stretches the time.
    fs::write(&app.config_file, half).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(600));
    fs::write(&app.config_file, whole + &token("new", "read")).unwrap();
    eventually("the whole file is in force", async || {
        app.with_token("shop").get("/v1/cache/other").await.assert_status(403);
        status(&app, "new").await == 200
    })
    .await;
}

#[tokio::test]
async fn bad_file_leaves_the_old_tokens_and_is_logged_on_sighup() {
    let redis = RedisServer::plain();
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("curfew.toml");
    fs::write(&path, token("hush", "read")).unwrap();
    let service = Process::start(curfew(&["--redis-url", &redis.url(), "--config"]).arg(&path)).await;
    let webhook = format!("[[webhooks]]\nname = \"w\"\nurl = \"http://127.0.0.1/\"\nsecret = \"{WEBHOOK_SECRET}\"");

    for (text, why) in [
        (Some(token("hush", "reader")), "line 4"),
        (Some(String::new()), "has no [[tokens]]"),
        (Some(webhook), "would leave no token"),
        (None, "cannot read"),
    ] {
        text.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        service.signal(Signal::HUP);
        eventually(why, async || service.log().contains(why)).await;
        assert_eq!((status(&service, "hush").await, status(&service, "other").await), (200, 401));
    }
    assert!(!service.log().contains("hush"));

    fs::write(&path, token("other", "read")).unwrap();
    service.signal(Signal::HUP);
    await_status(&service, "other", 200).await;

    // Only the signal has a file read again that has not changed.
    service.signal(Signal::HUP);
    eventually("it is read again", async || service.log().matches("read the config file again").count() == 2).await;
}

#[tokio::test]
async fn first_token_closes_a_service_that_was_open_to_this_machine() {
    let receiver = Receiver::start(Reply::Status(200)).await;
    let app = TestApp::builder().config(&receiver.config("w")).start().await;
    assert_eq!(status(&app, "any").await, 200);
    fs::write(&app.config_file, token("first", "read")).unwrap();
    await_status(&app, "any", 401).await;
    assert_eq!(status(&app, "first").await, 200);
}

#[tokio::test]
async fn removed_or_narrowed_token_loses_its_streams_and_polls_and_others_keep_theirs() {
    let within = |name, prefix| format!("{}prefixes = [\"{prefix}\"]\n", token(name, "read"));
    let before =
        [token("removed", "read"), token("confined", "read"), token("demoted", "write"), within("widened", "k")];
    let after = [within("confined", "k"), token("demoted", "read"), token("widened", "write")];
    let kept = token("kept", "read");
    let app = TestApp::builder().admin_token("admin").config(&(before.concat() + &kept)).start().await;
    let open = async |name| app.with_token(name).get("/v1/events/stream").open().await;
    let lost = join_all(["removed", "confined", "demoted"].map(open)).await;
    let staying = join_all(["kept", "widened"].map(open)).await;
    let poll = tokio::spawn(app.with_token("removed").get("/v1/events?wait=60s").send());

    fs::write(&app.config_file, kept + &after.concat()).unwrap();
    for stream in lost {
        tokio::time::timeout(PATIENCE, stream.bytes()).await.expect("the stream stayed open").unwrap();
    }
    tokio::time::timeout(PATIENCE, poll).await.unwrap().unwrap().assert_problem(401, "unauthorized");
    app.emit(&["k"]).await;
    for mut stream in staying {
        while !stream.chunk().await.unwrap().expect("the stream ended").escape_ascii().to_string().contains("data:") {}
    }
}
