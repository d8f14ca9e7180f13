//! Random sequences of every operation on two replicas, checked against a plain model.
//!
//! `MODEL_SEEDS=0..500 cargo test model` is the long mode. A failure prints its seed and its steps;
//! `MODEL_SEEDS=7..8` replays seed 7.

mod compare;
mod contract;
mod copies;
mod counting;
mod dice;
mod driver;
mod leases;
mod step;
mod wire;
mod wrong_clock;

use std::collections::BTreeSet;
use std::ops::Range;

use driver::Driver;

const QUICK_SEEDS: Range<u64> = 0..3;
const DRAWS: usize = 600;
/// The quick run must meet each of these, or it would pass without having checked them.
const RARER_CASES: [&str; 12] = [
    "an outdated copy",
    "a stand-in for a waiter",
    "a stand-in for a holder",
    "a lease across a cut-off",
    "a from before a cut-off",
    "a counter's refund",
    "a refund to a later counter",
    "a step below min",
    "a window that refuses after another had room",
    "a refund that leaves a later window alone",
    "a repeat",
    "a mismatch",
];

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("MODEL_SEEDS") else {
        return QUICK_SEEDS;
    };
    let (first, end) = text.split_once("..").expect("a range such as 0..500");
    first.parse().unwrap()..end.parse().unwrap()
}

#[tokio::test]
async fn random_sequences_on_two_replicas_agree_with_the_model() {
    assert!(!seeds().is_empty());
    let mut missed = BTreeSet::from(RARER_CASES);
    for seed in seeds() {
        let mut driver = Driver::start(seed).await;
        driver.run(DRAWS).await;
        missed = &missed - &driver.finish().await;
    }
    assert!(missed.is_empty() || seeds() != QUICK_SEEDS, "the sequences never met {missed:?}");
}
