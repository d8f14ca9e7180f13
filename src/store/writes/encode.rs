//! Turns an operation into arguments of the write script.

use bytes::BufMut;
use redis::Cmd;

use super::{counting, group_rules::KnownRules, moment::Moment};
use crate::{
    domain::{
        entry::{Conditions, Etag, JSON, Tags},
        expiry::{Expiry, Resolved},
        operation::{Action, Increment, LEASE_LIFETIME, Lease, Operation, Outcome, Terms},
        time::{deadline::Deadline, rule::RuleError},
    },
    redis::script::Concat,
    store::{
        error::{Result, StoreError},
        format::{
            header::{Fixed, Labels},
            keys::PartitionKeys,
            protocol::{Flag, Op},
            slack::slack,
            stand_in::StandIn,
        },
    },
};

/// Lua takes about 1 µs a KB. Past this size it is cheaper to set the value aside and have the script rename it.
const STAGE_ABOVE_BYTES: usize = 768;

/// An operation with its rule resolved, ready to send.
pub struct Prepared {
    /// `None` keeps the live entry's terms.
    pub resolved: Option<Resolved>,
    pub etag: Etag,
    /// Where a large value waits, or where the receipt for an idempotency key is kept.
    pub second_key: Option<String>,
    staged: bool,
    /// For a refund: whether a counter that began after its `from` cannot be the one that was charged.
    starts_with_counter: bool,
}

/// Buffers that one script call's operations share.
#[derive(Default)]
pub struct Scratch {
    header: Vec<u8>,
    /// The call's last argument: each operation's `Op`, and its numbers of keys and arguments.
    pub shapes: Vec<u8>,
    /// Sets the large values aside, each under its stage.
    pub stages: Cmd,
}

/// What a read in the script may bring back.
#[derive(Clone, Copy)]
pub struct ReadLimits {
    /// What is left of the batch's answer.
    pub room: usize,
    /// What the round was charged for each entry.
    pub most_bytes: usize,
}

/// What to send for an operation, or its outcome where Redis is not needed to know it.
pub type Step = Result<Prepared, Box<Result<Outcome>>>;

/// `place` is the operation's position in its script call. It names the stage, so every call reuses the same few names.
pub fn prepare(operation: &Operation, place: usize, names: &PartitionKeys, moment: Moment, rules: &KnownRules) -> Step {
    let action = &operation.action;
    let now = moment.now;
    let resolve = |expiry: &Expiry, now| {
        let cutoffs = rules.of(action.groups()).map_err(|error| Box::new(Err(error)))?;
        expiry.resolve(now, cutoffs.iter().map(AsRef::as_ref)).map_err(|error| Box::new(Ok(Outcome::BadRule(error))))
    };
    let resolved = match action {
        Action::Put { lease: Some(lease), .. } if now - lease.given_at >= LEASE_LIFETIME => {
            return Err(Ok(Outcome::LeaseLost).into());
        }
        Action::Put { terms: Terms::New { expiry, .. }, .. } | Action::SetDeadline(expiry) => {
            match resolve(expiry, now)? {
                resolved if resolved.period_end.has_passed(now) => {
                    return Err(Ok(Outcome::BadRule(RuleError::Passed)).into());
                }
                resolved => Some(resolved),
            }
        }
        // The script judges whether the period is over: a repeat of an applied increment is answered even then.
        Action::Increment(Increment { terms: Terms::New { expiry, .. }, .. }) => {
            Some(resolve(expiry, now.max(moment.closed))?)
        }
        _ => None,
    };
    // The script judges a call with an idempotency key itself, because a repeat needs no room.
    let grows = matches!(action, Action::Put { .. } | Action::Increment(_) | Action::TakeLease { .. });
    if moment.redis_full && grows && action.idempotency_key().is_none() {
        return Err(Err(StoreError::Full).into());
    }
    let starts_with_counter = match action {
        Action::Increment(increment) => counting::refunded_at(increment)
            .is_some_and(|from| counting::has_ttl(&increment.terms) || rules.ended_members(action.groups(), from, now)),
        _ => false,
    };
    let staged = action.body_bytes() > STAGE_ABOVE_BYTES;
    let second_key = match action.idempotency_key() {
        Some(id) => Some(counting::receipt_key(names, &operation.key, id)),
        _ if staged => Some([&names.prefix, "s:", itoa::Buffer::new().format(place)].concat()),
        _ => None,
    };
    Ok(Prepared { resolved, etag: Etag::random(), second_key, staged, starts_with_counter })
}

impl Prepared {
    /// The key that holds a large value until the script takes it.
    pub fn stage(&self) -> Option<&str> {
        self.second_key.as_deref().filter(|_| self.staged)
    }

    /// Appends the operation to the script call.
    pub fn encode(&self, action: &Action, moment: Moment, reads: ReadLimits, scratch: &mut Scratch, call: &mut Cmd) {
        let keys = 1 + u8::from(self.second_key.is_some());
        let Scratch { header, shapes, stages } = scratch;
        let mut shape = |op: Op, arguments: u8| shapes.extend([op as u8, keys, arguments]);
        header.clear();
        match action {
            Action::Put { value, terms, conditions, lease } => {
                let labels = (&value.content_type[..], &value.content_encoding[..]);
                let flags = self.write_header(terms, 0, value.body.len(), labels, header);
                let plain = flags == 0 && self.resolved.is_some() && lease.is_none() && conditions.is_empty();
                let evictable =
                    self.resolved.filter(|it| it.deadline != Deadline::NEVER && flags & Flag::Notify as u8 == 0);
                let lifetime = evictable.map(|it| it.deadline.delayed(terms.stale()).0 - moment.now + slack(it.shared));
                shape(Op::Put, if plain { 2 } else { 7 });
                call.arg(Concat(
                    if self.staged && plain { &[] } else { header },
                    if self.staged { &[] } else { &value.body },
                ));
                match lifetime {
                    _ if self.resolved.is_none() => call.arg(slack(true)),
                    Some(lifetime) => call.arg(lifetime),
                    None => call.arg(""),
                };
                if !plain {
                    call.arg(if self.resolved.is_none() { "keep" } else { "new" });
                    encode_conditions(conditions, call);
                    call.arg(lease.map_or(Vec::new(), |lease| lease.generation.0.to_le_bytes().into()));
                    call.arg(encode_read_time(terms, *lease));
                }
                if let Some(stage) = self.stage() {
                    stages.arg(stage).arg(Concat(header, &value.body));
                }
            }
            Action::Increment(increment) => {
                counting::increment_terms(increment, self.etag, self.resolved, moment, header);
                call.arg(&*header);
                header.clear();
                if self.resolved.is_some() {
                    // With no ETag in it, a round's headers are mostly the same string, which Lua stores once.
                    let unmarked = Self { etag: Etag(0), second_key: None, ..*self };
                    let note = counting::start_note(&increment.terms, moment.now);
                    let labels = (JSON.as_bytes(), note.as_ref().map_or(&[][..], |note| note));
                    unmarked.write_header(&increment.terms, Flag::Counter as u8, 0, labels, header);
                }
                let extras = counting::increment_extras(increment, self.starts_with_counter, moment);
                shape(Op::Increment, 2 + u8::from(extras.is_some()));
                call.arg(&*header).arg(extras);
            }
            Action::Charge(charge) => {
                shape(Op::Charge, counting::encode_charge(charge, self.etag, moment, header, call))
            }
            Action::Delete(conditions) => {
                shape(Op::Delete, 2);
                encode_conditions(conditions, call);
            }
            Action::SetDeadline(_) => {
                shape(Op::SetDeadline, 3);
                call.arg(
                    self.resolved.map(|resolved| (resolved.deadline.0, slack(resolved.shared), resolved.ceiling.0)),
                );
            }
            Action::TakeLease { hold } => {
                let (deadline, ceiling) = (Deadline(moment.now + LEASE_LIFETIME), Deadline(moment.now + hold));
                Fixed { flags: Flag::Lease as u8, size: 8, deadline, ceiling, etag: self.etag }
                    .encode(Labels::default(), header);
                header.put_u64_le(self.etag.0);
                shape(Op::TakeLease, 2);
                call.arg(&*header).arg(LEASE_LIFETIME + slack(false));
            }
            Action::ReleaseLease(lease) => {
                shape(Op::ReleaseLease, 1);
                call.arg(&lease.holder.to_le_bytes()[..]);
            }
            Action::Get { with_body: true, .. } => {
                shape(Op::Get, 2);
                call.arg(reads.room).arg(reads.most_bytes);
            }
            Action::Get { .. } | Action::Inspect => shape(Op::Inspect, 0),
        }
    }

    fn write_header(&self, terms: &Terms, mut flags: u8, size: usize, labels: (&[u8], &[u8]), out: &mut Vec<u8>) -> u8 {
        let mut groups = String::new();
        let mut zone = Default::default();
        if let Terms::New { groups: names, notify, zone: event_zone, .. } = terms {
            if !names.is_empty() {
                flags |= Flag::Grouped as u8;
                groups = names.join(",");
            }
            if *notify {
                flags |= Flag::Notify as u8;
                zone = event_zone.name();
            }
        }
        let stand_in = (terms.stale() > 0).then(|| StandIn::encode(terms.stale()));
        if stand_in.is_some() {
            flags |= Flag::Stale as u8;
        }
        let (deadline, ceiling) =
            self.resolved.map_or((Deadline::NEVER, Deadline::NEVER), |it| (it.deadline, it.ceiling));
        let labels = Labels {
            groups: groups.as_bytes(),
            zone: stand_in.as_ref().map_or(zone.as_bytes(), |field| field),
            content_type: labels.0,
            content_encoding: labels.1,
        };
        Fixed { flags, size, deadline, ceiling, etag: self.etag }.encode(labels, out);
        flags
    }
}

/// When a put with groups read its value, as `lua/write/overtaken.lua` takes it. Empty if the put does not say.
fn encode_read_time(terms: &Terms, lease: Option<Lease>) -> Vec<u8> {
    let mut read = Vec::new();
    if let Terms::New { expiry, groups, .. } = terms
        && !groups.is_empty()
        && (expiry.from.is_some() || lease.is_some())
    {
        for time in [expiry.from, lease.map(|lease| lease.given_at)] {
            counting::put_time(&mut read, time.unwrap_or(Deadline::NEVER.0));
        }
        read.put_u32_le(lease.map_or(0, Lease::cutoff_count));
    }
    read
}

fn encode_conditions(conditions: &Conditions, call: &mut Cmd) {
    for condition in [&conditions.if_match, &conditions.if_none_match] {
        match condition {
            None => call.arg(""),
            Some(Tags::Any) => call.arg("*"),
            Some(Tags::OneOf(tags)) => {
                call.arg(Concat(b"=", &tags.iter().flat_map(|tag| tag.0.to_le_bytes()).collect::<Vec<_>>()))
            }
        };
    }
}
