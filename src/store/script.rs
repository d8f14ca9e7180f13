//! The Lua scripts, each put together from the files that it needs.

use std::{io::Write, sync::LazyLock};

use redis::{Cmd, RedisWrite, ToRedisArgs};

pub struct Script {
    source: String,
    hash: String,
}

macro_rules! lua_files {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("lua/", $name, ".lua")))),+] };
}

const FILES: &[(&str, &str)] = &lua_files!(
    "change",
    "clamp",
    "condition",
    "each",
    "entry",
    "header",
    "increment",
    "index",
    "join",
    "lease",
    "log",
    "outcome",
    "period",
    "prune",
    "put",
    "reap",
    "relay",
    "swap",
    "sweep",
    "sweep_foreign",
    "trim",
    "write"
);

/// A file's text, with each line `--#include name` replaced by that file's.
fn expanded(name: &str) -> String {
    let (_, text) = FILES.iter().find(|(known, _)| *known == name).expect("every Lua file is listed");
    let line = |line: &str| line.trim().strip_prefix("--#include ").map_or_else(|| format!("{line}\n"), expanded);
    text.lines().map(line).collect()
}

impl Script {
    fn new(first_line: &str, files: &[&str]) -> Self {
        let source = format!("{first_line}\n{}", files.iter().copied().map(expanded).collect::<String>());
        Self { hash: redis::Script::new(&source).get_hash().to_owned(), source }
    }

    /// Starts a call. Sending the source both loads and runs it, so not even `SCRIPT FLUSH` can come between.
    pub fn call(&self, with_source: bool, keys: usize, capacity: usize) -> Cmd {
        let mut call = Cmd::with_capacity(4 * keys + 8, capacity);
        match with_source {
            true => call.arg("EVAL").arg(&self.source).arg(keys),
            false => call.arg("EVALSHA").arg(&self.hash).arg(keys),
        };
        call
    }
}

/// With a first line such as these, a full or demoted Redis refuses a script before it starts, never midway.
const GROWS: &str = "#!lua";
const RUNS_WHEN_FULL: &str = "#!lua flags=allow-oom";

macro_rules! script {
    ($name:ident, $first_line:expr, $($file:literal),+) => {
        pub static $name: LazyLock<Script> = LazyLock::new(|| Script::new($first_line, &[$($file),+]));
    };
}

script!(WRITE, GROWS, "entry", "period", "outcome", "write");
script!(WRITE_WHEN_FULL, RUNS_WHEN_FULL, "entry", "period", "outcome", "write");
script!(JOIN, GROWS, "each", "join");
script!(CLAMP, RUNS_WHEN_FULL, "each", "clamp");
script!(PRUNE, RUNS_WHEN_FULL, "each", "prune");
script!(REAP, RUNS_WHEN_FULL, "each", "reap");
script!(SWEEP, RUNS_WHEN_FULL, "each", "sweep");
script!(SWEEP_FOREIGN, RUNS_WHEN_FULL, "sweep_foreign");
script!(RELAY, RUNS_WHEN_FULL, "entry", "log", "relay");
script!(TRIM, RUNS_WHEN_FULL, "entry", "log", "trim");
script!(SWAP, RUNS_WHEN_FULL, "swap");

/// One argument made of two parts, written into the command with no copy in between.
pub struct Joined<'a>(pub &'a [u8], pub &'a [u8]);

impl ToRedisArgs for Joined<'_> {
    fn write_redis_args<W: ?Sized + RedisWrite>(&self, out: &mut W) {
        let mut argument = out.writer_for_next_arg();
        argument.write_all(self.0).and_then(|()| argument.write_all(self.1)).expect("a command is written to memory");
    }
}
