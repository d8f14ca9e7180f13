//! The write script's arguments for increments and charges, and the windows that a charge answers with.

use aws_lc_rs::digest::{SHA256, digest};
use bytes::{Buf, BufMut};
use redis::Cmd;

use super::moment::Moment;
use crate::{
    domain::{
        Millis,
        entry::Etag,
        expiry::Resolved,
        operation::{Increment, MAX_COUNT, Terms},
        quota::{Charge, Usage},
        time::{deadline::Deadline, period::Unit, rule::Rule},
    },
    store::format::{keys::PartitionKeys, protocol::Note},
};

/// As in `lua/write/charge.lua`. A charge's numbers are doubles, which Lua reads and writes fastest.
pub const RECORD_BYTES: usize = 25;

pub fn receipt_key(names: &PartitionKeys, key: &str, idempotency_key: &str) -> String {
    let hash = digest(&SHA256, &[key.as_bytes(), idempotency_key.as_bytes()].join(&0xff));
    format!("{}i:{:032x}", names.prefix, hash.as_ref().get_u128())
}

/// What a call does: its amount, and a bit for each window that it names. Limits and rules are left out, since a retry
/// may carry a newer plan or a time that it worked out again. It is never zero, which older versions stored.
fn fingerprint(by: i64, windows: i64) -> [u8; 8] {
    (by << 8 | windows | 1).to_le_bytes()
}

/// A window's place in `OPENINGS` of `lua/write/charge.lua`. It is stored.
fn number(window: Unit) -> u8 {
    window as u8 + 1
}

pub fn put_time(out: &mut Vec<u8>, time: Millis) {
    out.put_int_le(time.clamp(0, Deadline::NEVER.0), 6);
}

/// The time of the charge that an increment takes back, if it is a refund.
pub fn refunded_at(increment: &Increment) -> Option<Millis> {
    match &increment.terms {
        Terms::New { expiry, .. } if increment.by < 0 => expiry.from,
        _ => None,
    }
}

pub fn has_ttl(terms: &Terms) -> bool {
    matches!(terms, Terms::New { expiry, .. } if matches!(expiry.rule, Some(Rule::After(_))))
}

/// The note that tells when a new counter began. A calendar counter in no group needs none: it begins with its period.
pub fn start_note(terms: &Terms, now: Millis) -> Option<[u8; 8]> {
    let Terms::New { expiry, groups, .. } = terms else { return None };
    let start = match has_ttl(terms) {
        true => expiry.from.map_or(now, |from| from.min(now)),
        false if groups.is_empty() => return None,
        false => now,
    };
    Some((start.max(0) << 16 | i64::from(Note::Start as u8) << 8).to_le_bytes())
}

/// Appends `terms` of `lua/write/increment.lua`.
pub fn increment_terms(
    increment: &Increment,
    etag: Etag,
    resolved: Option<Resolved>,
    moment: Moment,
    out: &mut Vec<u8>,
) {
    let Increment { by, min, max, .. } = *increment;
    out.put_u64_le(etag.0);
    out.put_i64_le(by);
    out.put_i64_le(if by < 0 { min.unwrap_or(-2 * MAX_COUNT) } else { max.unwrap_or(2 * MAX_COUNT) });
    put_time(out, resolved.map_or(Deadline::NEVER, |resolved| resolved.period_end).0);
    put_time(out, moment.now.max(moment.closed));
}

/// The argument `extras` of `lua/write/increment.lua`, which a plain increment does without.
pub fn increment_extras(increment: &Increment, starts_with_counter: bool, moment: Moment) -> Option<Vec<u8>> {
    let refunded_at = refunded_at(increment);
    if refunded_at.is_none() && increment.idempotency_key.is_none() {
        return None;
    }
    let mut extras = Vec::with_capacity(16);
    extras.extend(fingerprint(increment.by, 0));
    put_time(&mut extras, refunded_at.map_or(Deadline::NEVER.0, |from| from.min(moment.now)));
    extras.extend([u8::from(starts_with_counter), u8::from(moment.redis_full)]);
    Some(extras)
}

/// Appends the arguments of `lua/write/charge.lua`, and gives their number.
pub fn encode_charge(charge: &Charge, etag: Etag, moment: Moment, buffer: &mut Vec<u8>, call: &mut Cmd) -> u8 {
    buffer.put_u64_le(etag.0);
    buffer.put_f64_le(charge.by as f64);
    buffer.put_f64_le(charge.from.map_or(0, |from| from.min(moment.now)) as f64);
    buffer.put_u8(moment.redis_full.into());
    call.arg(&*buffer);
    buffer.clear();
    for limit in &charge.limits {
        let period = charge.period(limit.window, moment.now.max(moment.closed));
        buffer.put_u8(number(limit.window));
        for number in [limit.max, period.start, period.end] {
            buffer.put_f64_le(number as f64);
        }
    }
    call.arg(&*buffer);
    if charge.idempotency_key.is_none() {
        return 2;
    }
    call.arg(&fingerprint(charge.by, charge.limits.iter().map(|limit| 1 << number(limit.window)).sum())[..]);
    3
}

/// Picks the windows that the charge named from the records of all the quota's windows.
pub fn usage(charge: &Charge, records: &[u8]) -> Vec<Usage> {
    let named = records.chunks_exact(RECORD_BYTES).filter_map(|mut record| {
        let window = record.get_u8();
        let [value, _start, end] = [(); 3].map(|()| record.get_f64_le() as i64);
        let limit = charge.limits.iter().find(|limit| number(limit.window) == window)?;
        Some(Usage { window: limit.window, max: limit.max, value, resets_at: Deadline(end) })
    });
    named.collect()
}
