//! Random sequences of every operation on two replicas, checked against a plain model.
//!
//! `MODEL_SEEDS=0..500 cargo test model` is the long mode. A failure prints its seed and its steps;
//! `MODEL_SEEDS=7..8` replays seed 7.

mod contract;
mod driver;
mod step;
mod wire;

use std::ops::Range;

use driver::Driver;

const QUICK_SEEDS: Range<u64> = 0..3;
const STEPS: usize = 600;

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
    for seed in seeds() {
        let mut driver = Driver::start(seed).await;
        for _ in 0..STEPS {
            driver.step().await;
        }
        driver.finish().await;
    }
}
