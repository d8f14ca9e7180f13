//! Callers that keep incrementing and reading while a test breaks something, and the audit of
//! what they were told.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{Client, Response, eventually};

/// Enough counters to land on every primary of a Cluster. Each has one caller.
const CALLERS: usize = 16;

/// Keeps the load from starving the tests that run beside it.
const PAUSE: Duration = Duration::from_millis(10);

/// How the keys start that the load reads, and those that it increments.
pub const LOAD_READS: &str = "under-load:entry";
pub const LOAD_WRITES: &str = "under-load:counter";

pub struct Load {
    shared: Arc<Shared>,
    callers: Vec<JoinHandle<Ledger>>,
}

struct Shared {
    target: Mutex<Client>,
    rounds: [Rounds; CALLERS],
    stop: CancellationToken,
}

#[derive(Default)]
struct Rounds {
    served: AtomicUsize,
    failed: AtomicUsize,
}

/// What one caller was told.
#[derive(Default)]
struct Ledger {
    acknowledged: Vec<u64>,
    unknown: u64,
    refused: u64,
    misses: u64,
    slowest: Duration,
}

/// What all callers were told, held against the counters' totals.
#[derive(Debug, Default)]
pub struct Audit {
    pub acknowledged: u64,
    /// Increments that got 504.
    pub unknown: u64,
    /// Reads and increments that got 503.
    pub refused: u64,
    /// Reads of a stored entry that got 404.
    pub misses: u64,
    /// Acknowledged increments that a counter no longer holds.
    pub lost: u64,
    /// What counters hold beyond the acknowledged increments and the 504s.
    pub applied_twice: u64,
    pub slowest: Duration,
}

impl Load {
    /// Returns once every caller is being served.
    pub async fn start(client: &Client) -> Self {
        for caller in 0..CALLERS {
            let put = client.put(&format!("{}?ttl=1d", entry(caller)), "kept");
            put.await.assert_ok();
        }
        let shared = Arc::new(Shared {
            target: Mutex::new(client.clone()),
            rounds: Default::default(),
            stop: CancellationToken::new(),
        });
        let callers = (0..CALLERS).map(|caller| tokio::spawn(call_until_stopped(shared.clone(), caller))).collect();
        let load = Self { shared, callers };
        load.is_served().await;
        load
    }

    /// Sends new requests to another replica.
    pub fn route_to(&self, client: &Client) {
        *self.shared.target.lock() = client.clone();
    }

    /// Waits until every caller has begun a round after this call and had it served.
    pub async fn is_served(&self) {
        self.every_caller_adds_two(|rounds| &rounds.served).await;
    }

    /// Waits until every caller has begun a round after this call and had it fail.
    pub async fn is_failing(&self) {
        self.every_caller_adds_two(|rounds| &rounds.failed).await;
    }

    async fn every_caller_adds_two(&self, kind: fn(&Rounds) -> &AtomicUsize) {
        let count = |caller: usize| kind(&self.shared.rounds[caller]).load(Ordering::Relaxed);
        let before: [usize; CALLERS] = std::array::from_fn(count);
        eventually("every caller has had such rounds", async || {
            let panicked = self.callers.iter().any(JoinHandle::is_finished);
            assert!(!panicked, "a caller got an answer that no fault excuses");
            (0..CALLERS).all(|caller| count(caller) >= before[caller] + 2)
        })
        .await;
    }

    /// Waits until service is back, stops the callers and reads the counters.
    pub async fn finish(self) -> Audit {
        self.is_served().await;
        self.shared.stop.cancel();
        let client = self.shared.target.lock().clone();
        let mut audit = Audit::default();
        for (caller, task) in self.callers.into_iter().enumerate() {
            let ledger = task.await.unwrap();
            let path = format!("/v1/cache/{}", counter(caller));
            let mut total = None;
            eventually("the counter can be read", async || {
                total = client.get(&path).await.text().parse().ok();
                total.is_some()
            })
            .await;
            audit.add(ledger, total.unwrap());
        }
        println!("{audit:?}");
        audit
    }
}

impl Audit {
    fn add(&mut self, ledger: Ledger, total: u64) {
        let acknowledged = ledger.acknowledged.len() as u64;
        // A counter that fell back gives out the same values again, so losses show as repeats.
        let values: BTreeSet<u64> = ledger.acknowledged.into_iter().collect();
        self.lost += acknowledged - values.range(..=total).count() as u64;
        self.applied_twice += total.saturating_sub(acknowledged + ledger.unknown);
        self.acknowledged += acknowledged;
        self.unknown += ledger.unknown;
        self.refused += ledger.refused;
        self.misses += ledger.misses;
        self.slowest = self.slowest.max(ledger.slowest);
    }

    /// No write was applied twice and no outage looked like a miss. A failover may lose writes.
    #[track_caller]
    pub fn assert_truthful(&self) -> &Self {
        assert_eq!((self.applied_twice, self.misses), (0, 0), "{self:?}");
        self
    }

    /// Each total lies between the acknowledged increments and those plus the 504s.
    #[track_caller]
    pub fn assert_nothing_lost(&self) -> &Self {
        assert_eq!(self.lost, 0, "{self:?}");
        self.assert_truthful()
    }

    #[track_caller]
    pub fn assert_no_errors(&self) -> &Self {
        assert_eq!((self.refused, self.unknown), (0, 0), "{self:?}");
        self
    }
}

fn entry(caller: usize) -> String {
    format!("/v1/cache/{LOAD_READS}:{caller}")
}

fn counter(caller: usize) -> String {
    format!("{LOAD_WRITES}:{caller}")
}

async fn call_until_stopped(shared: Arc<Shared>, caller: usize) -> Ledger {
    let mut ledger = Ledger::default();
    let (increment, entry) = (format!("/v1/counters/{}?ttl=1d", counter(caller)), entry(caller));
    while !shared.stop.is_cancelled() {
        let client = shared.target.lock().clone();
        let started = Instant::now();
        let (written, read) = tokio::join!(client.post(&increment), client.get(&entry));
        ledger.slowest = ledger.slowest.max(started.elapsed());
        ledger.note_increment(&written);
        ledger.note_read(&read);

        let rounds = &shared.rounds[caller];
        let served = written.status == 200 && read.status < 500;
        let kind = if served { &rounds.served } else { &rounds.failed };
        kind.fetch_add(1, Ordering::Relaxed);
        tokio::time::sleep(PAUSE).await;
    }
    ledger
}

impl Ledger {
    fn note_increment(&mut self, answer: &Response) {
        match answer.status {
            200 => self.acknowledged.push(answer.json()["value"].as_u64().unwrap()),
            504 => {
                answer.assert_problem(504, "outcome_unknown");
                self.unknown += 1;
            }
            _ => self.note_refusal(answer),
        }
    }

    fn note_read(&mut self, answer: &Response) {
        match answer.status {
            200 => assert_eq!(answer.text(), "kept"),
            404 => self.misses += 1,
            _ => self.note_refusal(answer),
        }
    }

    fn note_refusal(&mut self, answer: &Response) {
        answer.assert_problem(503, "unavailable");
        assert!(answer.header("retry-after").parse::<u32>().is_ok());
        self.refused += 1;
    }
}
