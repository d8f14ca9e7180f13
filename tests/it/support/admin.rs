//! Short forms of the calls that tests of groups and of the admin API keep making.

use serde_json::Value;

use super::{Backend, Client, Request, TestApp, column, encode, eventually};

pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The instant in an RFC 3339 field, as Unix milliseconds.
#[track_caller]
pub fn unix_ms(field: &Value) -> i64 {
    let instant: jiff::Timestamp = field.as_str().expect("an instant").parse().unwrap();
    instant.as_millisecond()
}

pub async fn export(app: &Client) -> String {
    app.get("/v1/admin/export").await.assert_ok().assert_header("content-type", "application/x-ndjson").text()
}

pub fn import(app: &Client, file: impl AsRef<[u8]>) -> Request {
    app.post("/v1/admin/import").body(file)
}

impl Client {
    /// Stores `v` under a key with parameters: `app.store("a?ttl=1h")`.
    pub async fn store(&self, target: &str) {
        let path = format!("/v1/cache/{target}");
        self.put(&path, "v").await.assert_ok();
    }

    /// What is left of a live entry, or `None` if it is permanent.
    pub async fn ttl_ms(&self, key: &str) -> Option<i64> {
        let answer = self.get(&format!("/v1/ttl/{}", encode(key))).await;
        answer.assert_ok().json()["ttl_ms"].as_i64()
    }

    /// Runs a sweep to its end.
    pub async fn sweep(&self, body: Value) -> Value {
        let answer = self.post_json("/v1/admin/sweeps?wait=30s", body).await;
        let sweep = answer.assert_ok().json();
        assert_eq!(sweep["state"], "done", "{sweep}");
        sweep
    }

    /// Every sweep, once there are at least `count` and none is running.
    pub async fn await_sweeps(&self, count: usize) -> Vec<Value> {
        let mut sweeps = Vec::new();
        eventually(&format!("{count} sweeps have ended"), async || {
            sweeps = self.get("/v1/admin/sweeps").await.array("sweeps");
            sweeps.len() >= count && sweeps.iter().all(|sweep| sweep["state"] != "running")
        })
        .await;
        sweeps
    }

    /// The codes of the eviction report's findings.
    pub async fn findings(&self) -> Vec<String> {
        let report = self.get("/v1/admin/eviction").await;
        column(&report.assert_ok().array("findings"), "code")
    }
}

impl TestApp {
    pub fn configure_redis(&self, setting: &str, value: &str) {
        self.redis.command_everywhere(&["CONFIG", "SET", setting, value]);
    }

    /// Puts Redis over its memory limit with nothing that it may evict.
    pub fn make_redis_full(&self) {
        self.configure_redis("maxmemory-policy", "noeviction");
        self.configure_redis("maxmemory", "1");
    }

    /// The size of one kind of index (`members` or `due`), over all partitions.
    pub fn index_rows(&self, kind: &str) -> usize {
        let indexes = self.redis.keys(&format!("curfew:*}}{kind}"));
        let rows = |index: &String| self.redis.command::<usize>(&["ZCARD", index]);
        indexes.iter().map(rows).sum()
    }

    /// How many entries hold memory in Redis, live or not.
    pub fn stored_entries(&self) -> usize {
        self.redis.keys("curfew:*}e:*").len()
    }
}

impl Backend {
    /// Runs a script on the primary that holds `key`. It may write any key with the same hash tag.
    pub fn eval_beside(&self, key: &str, script: &str) {
        let results = self.primaries().into_iter();
        let mut results = results.map(|one| one.try_command::<()>(&["EVAL", script, "1", key]));
        assert!(results.any(|result| result.is_ok()), "{script} failed");
    }
}
