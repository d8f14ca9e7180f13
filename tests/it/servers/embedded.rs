//! The Redis that the binary runs as its own child.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

fn processes(flags: &[&str]) -> String {
    String::from_utf8(Command::new("ps").args(flags).output().unwrap().stdout).unwrap()
}

/// The process id of the service's only child.
fn redis_of(service: &Process) -> i32 {
    let table = processes(&["-A", "-o", "ppid=", "-o", "pid=", "-o", "comm="]);
    let parent = format!("{} ", service.id());
    let child = table.lines().find_map(|row| row.trim_start().strip_prefix(&parent)).expect(&table);
    assert!(child.contains("redis-server"), "{child}");
    child.split_whitespace().next().unwrap().parse().unwrap()
}

/// An orphan that has ended stays a zombie where process 1 does not collect it.
fn is_running(process: i32) -> bool {
    let state = processes(&["-o", "stat=", "-p", &process.to_string()]);
    !state.trim().is_empty() && !state.contains('Z')
}

#[tokio::test]
async fn entries_survive_a_restart() {
    let machine = Machine::new();
    let service = Process::start(&mut machine.curfew()).await;
    let written = service.put("/v1/cache/k?ttl=1h", "v").await;
    service.post("/v1/counters/count?ttl=1h&by=7").await.assert_ok();
    let redis = redis_of(&service);
    assert!(service.terminate().await.status.success());
    assert!(!is_running(redis));

    let service = Process::start(&mut machine.curfew()).await;
    service.get("/v1/cache/k").await.assert_body("v").assert_header("etag", written.header("etag"));
    service.get("/v1/ttl/k").await.assert_deadline(&written.string("expires_at"));
    service.get("/v1/cache/count").await.assert_body("7");
}

#[tokio::test]
async fn kill_9_leaves_no_child_and_loses_no_entry() {
    let machine = Machine::new();
    let service = Process::start(&mut machine.curfew()).await;
    service.put("/v1/cache/k?ttl=1h", "v").await.assert_ok();
    let redis = redis_of(&service);
    assert!(is_running(redis));
    service.signal(Signal::KILL);
    service.finish().await;
    eventually("the child has ended", async || !is_running(redis)).await;

    let service = Process::start(&mut machine.curfew()).await;
    service.get("/v1/cache/k").await.assert_body("v");
}

#[tokio::test]
async fn child_that_dies_is_restarted_with_its_data() {
    let machine = Machine::new();
    let service = Process::start(&mut machine.curfew()).await;
    service.put("/v1/cache/k?ttl=1h", "v").await.assert_ok();
    let redis = redis_of(&service);
    kill_process(Pid::from_raw(redis).unwrap(), Signal::KILL).unwrap();
    eventually("the child has ended", async || !is_running(redis)).await;

    eventually("the entry is back", async || {
        let read = service.get("/v1/cache/k").await;
        assert_ne!(read.status, 404);
        read.body == "v"
    })
    .await;

    let second = redis_of(&service);
    service.signal(Signal::KILL);
    eventually("the second child has ended with the service", async || !is_running(second)).await;
}

#[tokio::test]
async fn second_instance_on_the_same_folder_is_refused() {
    let machine = Machine::new();
    let first = Process::start(&mut machine.curfew()).await;
    let error = Process::refusal(&mut machine.curfew()).await;
    assert!(error.contains("données de l'app"), "{error}");
    first.put("/v1/cache/k", "v").await.assert_ok();
}

#[tokio::test]
async fn missing_program_is_answered_with_the_install_command() {
    let machine = Machine::new();
    std::fs::remove_file(machine.program("redis-server")).unwrap();
    let error = Process::refusal(&mut machine.curfew()).await;
    assert!(error.contains("redis-server") && error.contains(" install "), "{error}");
}

#[tokio::test]
async fn setting_that_redis_rejects_stops_the_start() {
    let machine = Machine::new();
    let error = Process::refusal(machine.curfew().args(["--eviction-policy", "volatile-lur"])).await;
    assert!(error.contains("volatile-lur"), "{error}");
}

#[tokio::test]
async fn child_takes_its_settings_and_listens_only_on_a_private_socket() {
    let machine = Machine::new();
    let settings = ["--max-memory", "64MiB", "--eviction-policy", "volatile-ttl"];
    let service = Process::start(machine.curfew().args(settings)).await;
    let node = service.get("/v1/admin/eviction").await.array("nodes").remove(0);
    assert_fields(&node, json!({"max_memory": 64 << 20, "policy": "volatile-ttl"}));

    let socket = node["address"].as_str().unwrap().trim_start_matches("unix://");
    let mode = std::fs::metadata(socket).unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0, "others may open {socket}");
    let mut redis = redis::Client::open(format!("unix://{socket}")).unwrap();
    let port: (String, u16) = redis::cmd("CONFIG").arg(&["GET", "port"]).query(&mut redis).unwrap();
    assert_eq!(port.1, 0);
}

#[tokio::test]
async fn folder_keeps_opening_when_a_server_that_cannot_read_it_is_installed() {
    let machine = Machine::new();
    let service = Process::start(&mut machine.curfew()).await;
    service.store("k?ttl=1h").await;
    service.terminate().await;

    machine.install("valkey-server", "echo \"Can't handle RDB format version 12\"; exit 1");
    let service = Process::start(&mut machine.curfew()).await;
    service.get("/v1/cache/k").await.assert_body("v");
}

#[tokio::test]
async fn service_goes_on_when_a_cleaner_removes_the_sockets_folder() {
    let machine = Machine::new();
    let service = Process::start(&mut machine.curfew()).await;
    service.store("k?ttl=1h").await;
    let node = service.get("/v1/admin/eviction").await.array("nodes").remove(0);
    let folder = std::path::Path::new(node["address"].as_str().unwrap()).parent().unwrap();
    std::fs::remove_dir_all(folder).unwrap();

    // A large value needs a new connection.
    eventually("a large put works", async || service.put("/v1/cache/large", vec![7; 1 << 20]).await.status == 200)
        .await;
    eventually("the entry is there", async || service.get("/v1/cache/k").await.body == "v").await;
    assert_eq!(std::fs::metadata(folder).unwrap().permissions().mode() & 0o077, 0);
}

/// Process 1 gets only the signals that it handles. Without a handler, this one would end by the signal, with no status.
#[tokio::test]
async fn sigterm_is_handled_while_redis_loads() {
    let machine = Machine::new();
    machine.install("valkey-server", "echo $$ > loading; exec /bin/sleep 60");
    let mut service = machine.curfew().stderr(std::process::Stdio::null()).spawn().unwrap();
    let loader = || std::fs::read_to_string(machine.data_dir().join("loading")).ok()?.trim().parse::<i32>().ok();
    eventually("Redis is loading", async || loader().is_some()).await;

    kill_process(Pid::from_child(&service), Signal::TERM).unwrap();
    eventually("the service ends", async || service.try_wait().unwrap().is_some()).await;
    assert_eq!(service.wait().unwrap().code(), Some(0));
    eventually("Redis ends too", async || !is_running(loader().unwrap())).await;
}
