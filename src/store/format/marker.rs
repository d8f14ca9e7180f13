//! The keys that say which format and layout a namespace is in. They are checked before a replica uses a Redis.

mod layout;

use std::sync::Arc;

use redis::{Value, cmd};

use self::layout::Layout;
use super::{keys::Keyspace, protocol::VERSION};
use crate::redis::{
    discovery::{Admission, Attempt, Found, Trouble},
    fault::first_error,
    script::Script,
    topology::Routes,
};

/// How many keys to look through for a sign of the layout. A start must stay short on a Redis full of others' keys.
const KEYS_IF_MARKED: usize = 5_000_000;
/// A namespace with no marker is nearly always new.
const KEYS_IF_UNMARKED: usize = 100_000;

/// Uses what the real scripts need of a server: a first line with flags, and the `struct` and `bit` libraries.
const TRIAL: &str = "#!lua flags=no-writes\nreturn struct.pack('<I6c0', bit.band(3, 1), KEYS[1])";
/// Sets the format and the layout where they are missing, on a full Redis too, and answers the layout that holds.
const MARK: &str = "#!lua flags=allow-oom
for place = 1, 2 do redis.call('SET', KEYS[place], ARGV[place], 'NX') end
return redis.call('GET', KEYS[2])";

pub struct FormatCheck(pub Arc<Keyspace>);

impl Admission for FormatCheck {
    async fn admit(&self, attempt: &Attempt<'_>, routes: &Routes) -> Found<()> {
        let reads = self.markers().map(|marker| cmd("GET").arg(marker).take());
        let (format, recorded): (Option<u32>, Option<String>) =
            attempt.ask(routes.node(self.0.home().slot), reads.into()).await?;
        if let Some(format) = format.filter(|&format| format > VERSION.into()) {
            return Err(Trouble::Fatal(format!(
                "this namespace holds data in a newer format ({format}) than this version reads ({VERSION}); \
                 upgrade Curfew, or choose another --namespace"
            )));
        }
        self.try_scripts(attempt, routes).await?;
        let most_keys = if format.is_some() { KEYS_IF_MARKED } else { KEYS_IF_UNMARKED };
        let layout = match recorded {
            Some(recorded) => parse(&recorded)?,
            None => Layout::infer(attempt, routes, &self.0, most_keys).await?,
        };
        let layout = self.mark(attempt, routes, layout).await?;
        if routes.cluster && layout == Layout::Whole {
            tracing::warn!("this namespace began on a single Redis, so one primary of the Cluster holds all of it");
        }
        self.adopt(attempt, layout);
        Ok(())
    }

    /// The record can be flushed, evicted or replaced by a restore, and a replica that starts later must agree.
    async fn review(&self, attempt: &Attempt<'_>, routes: &Routes) -> Found<()> {
        let [_, marker] = self.markers();
        let read = cmd("GET").arg(marker).take();
        let (recorded,): (Option<String>,) = attempt.ask(routes.node(self.0.home().slot), vec![read]).await?;
        let layout = match (recorded, attempt.topology().sole_slot()) {
            (Some(recorded), _) => parse(&recorded)?,
            (None, Some(_)) => self.mark(attempt, routes, Layout::Whole).await?,
            (None, None) => self.mark(attempt, routes, Layout::Spread).await?,
        };
        self.adopt(attempt, layout);
        Ok(())
    }
}

impl FormatCheck {
    fn markers(&self) -> [String; 2] {
        ["format", "layout"].map(|name| self.0.home().named(name))
    }

    async fn try_scripts(&self, attempt: &Attempt<'_>, routes: &Routes) -> Found<()> {
        let (node, [key, _]) = (routes.node(self.0.home().slot), self.markers());
        let calls = [true, false].map(|with_source| Script::new(TRIAL.into()).call(with_source, 1, 0).arg(&key).take());
        let replies = attempt.send(node, calls.into()).await?;
        match first_error(&replies) {
            Some(error) if matches!(error.code(), "ERR" | "NOPERM") => Err(Trouble::Fatal(format!(
                "{} cannot run Curfew's scripts, which need EVAL and EVALSHA as Redis 7.0 has them: {error}",
                node.address
            ))),
            Some(error) => Err(Trouble::Passing(format!("{}: {error}", node.address))),
            None => Ok(()),
        }
    }

    /// Gives the layout that is on record afterwards, which another replica may have put there first.
    async fn mark(&self, attempt: &Attempt<'_>, routes: &Routes, layout: Layout) -> Found<Layout> {
        let call = cmd("EVAL").arg(MARK).arg(2).arg(&self.markers()).arg((VERSION, layout.partitions())).take();
        match &attempt.send(routes.node(self.0.home().slot), vec![call]).await?[..] {
            [Value::BulkString(recorded)] => parse(&String::from_utf8_lossy(recorded)),
            // A Redis that refuses all writes must still be read. The next review tries again.
            _ => Ok(layout),
        }
    }

    fn adopt(&self, attempt: &Attempt<'_>, layout: Layout) {
        attempt.topology().confine_to((layout == Layout::Whole).then_some(self.0.home().slot));
    }
}

fn parse(recorded: &str) -> Found<Layout> {
    Layout::with_partitions(recorded).ok_or_else(|| {
        Trouble::Fatal(
            "this version does not know the namespace's layout; upgrade Curfew, or choose another --namespace".into(),
        )
    })
}
