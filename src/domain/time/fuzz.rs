//! Feeds the rule parsers mangled input. For a long run, set `PROPTEST_CASES` and `PROPTEST_RNG_SEED`.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{
    calendar::Calendar,
    duration::{self, TEN_YEARS},
    instant::{self, When},
    zone::{Zone, timestamp},
};
use crate::domain::Millis;

const ZONES: &[&str] = &["UTC", "America/Santiago", "Australia/Lord_Howe", "Etc/GMT+8", "+05:45", "-0330", "Z"];
const DURATIONS: &[&str] = &["90", "1.5", "1e3", "250ms", "1h30m", "2 hours", "P1DT15M", "1 day, 0:30:00.25"];
const INSTANTS: &[&str] = &[
    "2027-01-04T09:00:00.5+08:00[Asia/Shanghai]",
    "2027-01-04 09:00:00 +0800 CST m=+1.5",
    "9999/12/30",
    "0000-01-01T00:00Z",
    "6:00-03",
    "1799024400.25",
    "1799024400000",
    "Mon, 04 Jan 2027 01:00:00 GMT",
    "Mon Jan 04 2027 09:00:00 GMT+0800 (China Standard Time)",
];
const PATTERNS: &[&str] = &["30 2 * * *", "0 0/5 1-3 ? * MON-FRI", "*/7 0,12 L 2 *", "0 0 * * 5#3", "0 0 15W * 7"];

/// One of `valid` with a few characters dropped, or replaced by those that the grammars give a meaning.
fn mangled(valid: &'static [&'static str]) -> impl Strategy<Value = String> {
    let insertion = r"[-+:.,/*?#@\[\]() TZLWe]{0,2}|[0-9]{1,2}|9{1,20}|.";
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..4_usize, insertion), 0..4);
    (select(valid), edits).prop_map(|(text, edits)| {
        let mut characters: Vec<char> = text.chars().collect();
        for (place, dropped, inserted) in edits {
            let start = place.index(characters.len() + 1);
            characters.splice(start..characters.len().min(start + dropped), inserted.chars());
        }
        characters.into_iter().collect()
    })
}

fn zones() -> impl Strategy<Value = Zone> {
    select(ZONES).prop_map(|name| Zone::parse(name).unwrap())
}

/// Mostly 2023 to 2033, and sometimes any year from 0 to 9999, as a preview allows.
fn starts() -> impl Strategy<Value = Millis> {
    prop_oneof![9 => 1_700_000_000_000..2_000_000_000_000_i64, 1 => -62_167_219_200_000..253_402_200_000_000_i64]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn accepted_duration_is_in_range_and_reads_back(text in mangled(DURATIONS)) {
        if let Ok(millis) = duration::parse(&text) {
            prop_assert!((0..=TEN_YEARS).contains(&millis));
            prop_assert_eq!(duration::parse(&duration::show(millis)), Ok(millis));
        }
    }

    #[test]
    fn accepted_zone_reads_back_from_its_stored_name(text in mangled(ZONES), at in starts()) {
        if let Ok(zone) = Zone::parse(&text) {
            let stored = Zone::from_stored(&zone.name()).unwrap();
            prop_assert_eq!(stored.rules().to_offset(timestamp(at)), zone.rules().to_offset(timestamp(at)));
        }
    }

    #[test]
    fn accepted_instant_reads_back_as_shown(text in mangled(INSTANTS), zone in zones(), from in starts()) {
        let Some(at) = When::parse(&text, &zone).ok().and_then(|when| when.resolve(from)) else { return Ok(()) };
        let shown = zone.show(at).0.to_string();
        prop_assert_eq!(instant::parse_start(&shown, &Zone::UTC), Ok(at), "shown as {}", shown);
    }

    #[test]
    fn accepted_pattern_has_one_next_match_until_it_comes(text in mangled(PATTERNS), zone in zones(), from in starts()) {
        let Ok(calendar) = Calendar::parse_stored(&text, &zone) else { return Ok(()) };
        let Some(next) = calendar.next(from) else { return Ok(()) };
        prop_assert!(next > from);
        // Asking from the match itself also makes the calendar forget the period before it.
        prop_assert!(calendar.next(next).is_none_or(|later| later > next));
        prop_assert_eq!(calendar.next(next - 1), Some(next));
    }
}
