//! A Lua script, and the start of a call to it.

use std::io::Write;

use redis::{Cmd, RedisWrite, ToRedisArgs};

pub struct Script {
    source: String,
    hash: String,
}

impl Script {
    pub fn new(source: String) -> Self {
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

/// One argument made of two parts, written into the command with no copy in between.
pub struct Concat<'a>(pub &'a [u8], pub &'a [u8]);

impl ToRedisArgs for Concat<'_> {
    fn write_redis_args<W: ?Sized + RedisWrite>(&self, out: &mut W) {
        let mut argument = out.writer_for_next_arg();
        argument.write_all(self.0).and_then(|()| argument.write_all(self.1)).expect("a command is written to memory");
    }
}
