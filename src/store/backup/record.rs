//! Checks a line, and works out what Redis is to store for it.

use super::{
    line::{Line, LineType, required},
    stored::rebuild,
};
use crate::{
    clock::MAX_LEAD,
    domain::{
        Millis, Parsed,
        cutoff::Cutoff,
        event::EventId,
        name::{Key, Name},
        sweep::{MAX_PLAN_BYTES, Schedule, State},
        time::deadline::Deadline,
    },
    store::{
        events::{Delivery, StoredEvent},
        format::{
            keys::{CLUSTER_PARTITIONS, Keyspace, Partition},
            protocol::{Flag, Restore},
            slack::slack,
        },
        records::{Held, to_text},
    },
};

/// The most that `--max-value-size` allows. A replica that is set lower still serves what it imports.
const MAX_VALUE_BYTES: usize = 256 << 20;
/// As in `lua/lib/index.lua`.
const MAX_EVENT_VALUE_BYTES: usize = 64 << 10;
/// A field of `lua/lib/cutoffs.lua`: a hashed name and two cut-offs.
const CUTOFFS_BYTES: usize = 44;

impl Restore {
    /// Partitions work side by side, but all finish one phase before any starts the next. `export.rs` says why.
    pub fn phase(self) -> u8 {
        match self {
            Self::Webhook | Self::LogStart | Self::LoggedEvent => 0,
            Self::Rule | Self::Cutoffs => 1,
            Self::Stage | Self::Part | Self::Entry | Self::Receipt | Self::LaterEvent | Self::Nothing => 2,
            Self::Schedule | Self::End => 3,
        }
    }
}

pub struct ImportedWrite {
    /// Its place among all writes, which is the same whenever the file is sent.
    pub step: u64,
    pub restore: Restore,
    /// `None` goes to every partition.
    pub partition: Option<Partition>,
    /// The caller's key, or a receipt's hash.
    pub name: String,
    /// The script's two arguments for this write.
    pub label: Vec<u8>,
    pub value: Vec<u8>,
    /// How many bytes of the value are still to come, in `part` lines.
    pub missing: usize,
    /// It is of no use unless Redis keeps Curfew's own records.
    pub needs_records: bool,
}

/// The namespace that a line is going into.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub keys: &'a Keyspace,
    pub partitions: usize,
    pub now: Millis,
}

impl ImportedWrite {
    pub fn new(
        restore: Restore,
        partition: Option<Partition>,
        label: impl Into<Vec<u8>>,
        value: impl Into<Vec<u8>>,
    ) -> Self {
        let (label, value) = (label.into(), value.into());
        let needs_records = matches!(restore, Restore::Rule | Restore::Schedule);
        Self { step: 0, restore, partition, name: String::new(), label, value, missing: 0, needs_records }
    }

    pub fn parse(line: Line, to: Destination) -> Parsed<Self> {
        let home = Some(Partition::HOME);
        let name = required("name", line.name.as_deref());
        Ok(match line.kind {
            LineType::Entry => entry(&line, to)?,
            LineType::IdempotencyRecord => receipt(&line, to)?,
            LineType::Event => event(&line, to)?,
            LineType::Log => {
                Self::new(Restore::LogStart, home, place("trimmed", line.trimmed.as_deref())?.to_string(), "")
            }
            LineType::Webhook => {
                let (cursor, last_success) =
                    (place("cursor", line.cursor.as_deref())?, line.last_success.map(|time| time.0));
                let mut record =
                    Held::unclaimed(Delivery { cursor: Some(cursor), last_success, ..Delivery::default() });
                // As if it had just been served, so that the log keeps its events until a replica is set up for it.
                record.until = to.now - MAX_LEAD;
                Self::new(Restore::Webhook, home, &*Name::parse(name?)?, to_text(&record))
            }
            LineType::Group => {
                let rule = Cutoff::parse_stored(*required("rule", line.rule)?).map_err(|(_, why)| why)?;
                Self::new(Restore::Rule, None, &*Name::parse_group(name?)?, to_text(&rule.text))
            }
            LineType::Cutoffs => {
                let value = line.value()?.filter(|value| value.len() == CUTOFFS_BYTES);
                let value = value.ok_or("it does not hold two cut-offs")?;
                Self::new(Restore::Cutoffs, None, format!("cutoff:{}", hash(&line, 3)?), value)
            }
            LineType::Schedule => {
                let text = schedule(*required("schedule", line.schedule)?, to.now)?;
                Self::new(Restore::Schedule, home, &*Name::parse(name?)?, text)
            }
            LineType::Part => return Err("it is a part of no entry".into()),
            LineType::Export | LineType::End => return Err("another export starts here; import one at a time".into()),
        })
    }
}

fn place(field: &str, id: Option<&str>) -> Parsed<EventId> {
    EventId::parse(required(field, id)?).map_err(|_| format!("`{field}` is not an event's id"))
}

fn hash<'a>(line: &'a Line, digits: usize) -> Parsed<&'a str> {
    let is_hash = |id: &&str| id.len() == digits && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    line.id.as_deref().filter(is_hash).ok_or_else(|| format!("`id` is not {digits} hex digits"))
}

fn key(line: &Line) -> Parsed<String> {
    let key = required("key", line.key.as_deref())?;
    Key::parse(key).map(|_| key.to_owned()).map_err(|why| format!("`key`: {why}"))
}

fn entry(line: &Line, to: Destination) -> Parsed<ImportedWrite> {
    let name = key(line)?;
    let partition = Some(Partition::of(&name, to.partitions));
    Ok(ImportedWrite { name, ..like_an_entry(Restore::Entry, partition, line, to.now)? })
}

fn receipt(line: &Line, to: Destination) -> Parsed<ImportedWrite> {
    let partition = match line.partition {
        Some(CLUSTER_PARTITIONS..) => return Err("there is no such `partition`".into()),
        // A namespace with one partition did not know which would hold the counter, so each gets a copy.
        number => number.map(|number| Partition(number % to.partitions)),
    };
    let name = hash(line, 32)?.to_owned();
    required("expires_at", line.expires_at)?;
    Ok(ImportedWrite { name, ..like_an_entry(Restore::Receipt, partition, line, to.now)? })
}

/// The label is Redis's TTL, or empty for what Redis must not evict.
fn like_an_entry(restore: Restore, partition: Option<Partition>, line: &Line, now: Millis) -> Parsed<ImportedWrite> {
    let (fixed, stored) = rebuild(line)?;
    if fixed.size > MAX_VALUE_BYTES {
        return Err("its value is over 256 MiB".into());
    } else if line.size.is_some_and(|size| size <= MAX_EVENT_VALUE_BYTES || restore == Restore::Receipt) {
        return Err("only an entry over 64 KiB can come in parts".into());
    }
    let kept_until = fixed.deadline.delayed(line.stale_ms.unwrap_or(0).into());
    let pinned = [Flag::Notify, Flag::Counter, Flag::Receipt].into_iter().any(|flag| fixed.has(flag));
    let lifetime = match kept_until {
        end if pinned || end == Deadline::NEVER => String::new(),
        end => (end.0 - now + slack(true)).to_string(),
    };
    let restore = if kept_until.has_passed(now) && !fixed.has(Flag::Notify) { Restore::Nothing } else { restore };
    Ok(ImportedWrite {
        missing: line.size.unwrap_or(0),
        needs_records: fixed.has(Flag::Notify) || fixed.has(Flag::Grouped),
        ..ImportedWrite::new(restore, partition, lifetime, stored)
    })
}

fn event(line: &Line, to: Destination) -> Parsed<ImportedWrite> {
    let (name, (fixed, entry)) = (key(line)?, rebuild(line)?);
    if line.size.is_none() && fixed.size > MAX_EVENT_VALUE_BYTES {
        return Err("an event holds at most 64 KiB of a value".into());
    }
    let partition = Partition::of(&name, to.partitions);
    let (expires_at, recorded_at) =
        (required("expires_at", line.expires_at)?, required("recorded_at", line.recorded_at)?);
    let event = StoredEvent::encode(expires_at.0, recorded_at.0, &to.keys.of(partition).entry(&name), &entry);
    Ok(match line.id.as_deref() {
        None => ImportedWrite {
            name,
            ..ImportedWrite::new(Restore::LaterEvent, Some(partition), fixed.etag.0.to_le_bytes(), event)
        },
        id => ImportedWrite::new(Restore::LoggedEvent, Some(Partition::HOME), place("id", id)?.to_string(), event),
    })
}

fn schedule(schedule: Schedule, now: Millis) -> Parsed<String> {
    let plan = &schedule.plan;
    if schedule.run_after(now).is_none() {
        return Err("its `cron` and `tz` give no next run".into());
    } else if plan.workers == 0 || plan.max_keys_per_second == Some(0) || to_text(plan).len() > MAX_PLAN_BYTES {
        return Err("its `plan` is not one that Curfew wrote".into());
    }
    // Sweeps stay behind, and this namespace will give their ids to others.
    let last_run = schedule.last_run.filter(|run| run.state != State::Running);
    Ok(to_text(&Schedule { last_sweep: None, last_run, ..schedule }))
}
