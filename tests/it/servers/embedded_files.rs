//! The embedded Redis's data on a full disk, after a power loss, and from a snapshot.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, Signal, setrlimit};

use crate::support::*;

/// The file that Redis adds each write to, until its first rewrite.
fn writes_file(machine: &Machine) -> PathBuf {
    machine.data_dir().join("appendonlydir/appendonly.aof.1.incr.aof")
}

async fn machine_with(keys: &[&str]) -> Machine {
    let machine = Machine::new();
    let service = Process::start(&mut machine.curfew()).await;
    for key in keys {
        service.put(&format!("/v1/cache/{key}?ttl=1h"), format!("the value of {key}").repeat(100)).await.assert_ok();
    }
    service.terminate().await;
    machine
}

fn position(file: &[u8], text: &str) -> usize {
    file.windows(text.len()).position(|window| window == text.as_bytes()).unwrap()
}

/// A limit on the size of files stands in for the disk, since any user may set one.
#[tokio::test]
async fn full_disk_is_reported_and_loses_no_acknowledged_write() {
    for (value_bytes, callers, signal) in [(20_000, 16, Signal::TERM), (900_000, 1, Signal::KILL)] {
        let machine = Machine::new();
        let mut command = machine.curfew();
        let limit = Rlimit { current: Some(4 << 20), maximum: Some(4 << 20) };
        // SAFETY: `setrlimit` is one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Fsize, limit)?)) };
        let service = Process::start(&mut command).await;
        assert!(service.findings().await.contains(&"disk_nearly_full".into()));

        let value = vec![7; value_bytes];
        let put_until_refused = async |caller| {
            let mut stored = Vec::new();
            loop {
                let path = format!("/v1/cache/{caller}-{}", stored.len());
                if service.put(&format!("{path}?ttl=1h"), &value).await.status != 200 {
                    return stored;
                }
                stored.push(path);
            }
        };
        let stored = join_all((0..callers).map(put_until_refused)).await.concat();
        assert!(stored.len() * value_bytes > 2 << 20, "only {} were stored", stored.len());
        eventually("the finding shows", async || {
            // The round that did not fit may have left room for a smaller one.
            assert_ne!(service.put("/v1/cache/more", vec![7; 2 << 20]).await.status, 200);
            service.get("/metrics").await.text().contains(r#"curfew_finding{code="disk_full"} 1"#)
        })
        .await;
        assert!(service.log().contains("the disk is full"), "{}", service.log());
        assert!(service.log().matches("restarting it").count() <= 1, "{}", service.log());
        eventually("reads go on", async || service.get(&stored[0]).await.status == 200).await;
        service.signal(signal);
        service.finish().await;

        let service = Process::start(&mut machine.curfew()).await;
        for path in &stored {
            service.get(path).await.assert_body(&value);
        }
        service.store("more").await;
    }
}

#[tokio::test]
async fn torn_or_zero_filled_end_costs_only_the_last_write() {
    let machine = machine_with(&["first", "last"]).await;
    let whole = std::fs::read(writes_file(&machine)).unwrap();
    let within_last = position(&whole, "the value of last") + 50;
    for (kept, zeros, has_last) in [(whole.len(), 5000, true), (within_last, 0, false), (within_last, 5000, false)] {
        std::fs::write(writes_file(&machine), [&whole[..kept], &vec![0; zeros]].concat()).unwrap();
        let service = Process::start(&mut machine.curfew()).await;
        assert!(service.log().contains("torn end"), "{}", service.log());
        service.get("/v1/cache/first").await.assert_ok();
        service.get("/v1/cache/last").await.assert_status(if has_last { 200 } else { 404 });
        service.terminate().await;
    }
}

#[tokio::test]
async fn damage_in_the_middle_stops_the_start_until_the_rest_is_given_up() {
    let machine = machine_with(&["first", "middle", "last"]).await;
    let whole = std::fs::read(writes_file(&machine)).unwrap();
    let middle = position(&whole, "the value of middle");
    // Redis alone would take a length that runs past the file's end for a torn end.
    let length = whole[..middle].windows(3).rposition(|window| window == b"\r\n$").unwrap() + 3;
    let damaged = [&whole[..length], b"999", &whole[length..]].concat();
    std::fs::write(writes_file(&machine), &damaged).unwrap();

    let error = Process::refusal(&mut machine.curfew()).await;
    assert!(std::fs::read(writes_file(&machine)).unwrap() == damaged);
    let (_, command) = error.split_once("run: ").expect(&error);
    assert!(std::process::Command::new("sh").args(["-c", command]).status().unwrap().success());
    let service = Process::start(&mut machine.curfew()).await;
    assert_eq!(service.keys("/v1/cache").await, ["first"]);
}

#[tokio::test]
async fn snapshot_in_a_new_folder_is_loaded_once() {
    let redis = RedisServer::plain();
    Process::start(&mut curfew(&["--redis-url", &redis.url()])).await.store("k?ttl=1h").await;
    redis.stop();
    let machine = Machine::new();
    let snapshot = machine.data_dir().join("dump.rdb");
    std::fs::create_dir(machine.data_dir()).unwrap();

    std::fs::write(&snapshot, "REDIS0099 from the future").unwrap();
    let error = Process::refusal(&mut machine.curfew()).await;
    assert!(error.contains("dump.rdb was not loaded") && error.contains("version 99"), "{error}");

    std::fs::copy(redis.folder().join("dump.rdb"), &snapshot).unwrap();
    let service = Process::start(&mut machine.curfew()).await;
    service.get("/v1/cache/k").await.assert_body("v");
    service.store("later?ttl=1h").await;
    service.terminate().await;

    std::fs::write(&snapshot, "another").unwrap();
    let service = Process::start(&mut machine.curfew()).await;
    assert!(service.log().contains("already has data"), "{}", service.log());
    for key in ["k", "later"] {
        service.get(&format!("/v1/cache/{key}")).await.assert_body("v");
    }
}
