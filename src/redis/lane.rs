//! Batching. A lane is a task that takes whatever jobs are queued, with no timer, and sends them to Redis together.
//! The jobs that it sends at once are a round.

use std::{any::Any, collections::VecDeque, panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{fault::Fault, pool::Pool};
use crate::telemetry::Metrics;

/// A job weighs the most bytes that it can send and receive, plus this for each key, so one limit bounds a round in
/// both count and bytes.
pub const KEY_WEIGHT: usize = 4 << 10;
pub const ROUND_WEIGHT: usize = 128 * KEY_WEIGHT;
/// For the lanes that carry large values, so that a slow network still takes several in one round trip.
pub const LARGE_ROUND_WEIGHT: usize = 4 << 20;
const FEW_JOBS: usize = 4;

pub trait Job: Sized + Send + 'static {
    fn weight(&self) -> usize;

    fn fail(self, fault: Fault);

    /// Sends the jobs together and answers each of them, also when it returns a fault.
    fn exchange(pool: &Pool, jobs: Vec<Self>) -> impl Future<Output = Result<(), Fault>> + Send;
}

/// A queue of jobs, and the lanes that empty it.
pub struct Lanes<J> {
    pool: Arc<Pool>,
    /// The most lanes that may run at once.
    limit: usize,
    /// Where the lanes run, if not on the thread that submits.
    runtime: Option<Handle>,
    metrics: Arc<Metrics>,
    state: Mutex<Queue<J>>,
}

struct Queue<J> {
    jobs: VecDeque<J>,
    queued_weight: usize,
    running: usize,
    /// A lane has been spawned but has not yet looked at the queue, so new jobs will ride with it.
    starting: bool,
    /// How many jobs the last round carried.
    last_round: usize,
}

impl<J: Job> Queue<J> {
    fn take(&mut self, count: usize) -> Vec<J> {
        let jobs: Vec<_> = self.jobs.drain(..count.min(self.jobs.len())).collect();
        self.queued_weight -= jobs.iter().map(J::weight).sum::<usize>();
        jobs
    }
}

impl<J: Job> Lanes<J> {
    pub fn new(pool: &Arc<Pool>, limit: usize, runtime: Option<Handle>, metrics: &Arc<Metrics>) -> Arc<Self> {
        let queue = Queue { jobs: VecDeque::new(), queued_weight: 0, running: 0, starting: false, last_round: 0 };
        Arc::new(Self { pool: pool.clone(), limit, runtime, metrics: metrics.clone(), state: Mutex::new(queue) })
    }

    pub fn submit(self: &Arc<Self>, job: J) {
        let mut state = self.state.lock();
        state.queued_weight += job.weight();
        state.jobs.push_back(job);
        self.open_lane(&mut state);
    }

    fn open_lane(self: &Arc<Self>, state: &mut Queue<J>) {
        // With few requests, open another lane so that none waits. With many, batching saves more CPU, so open one
        // only when a full round is queued.
        let worth_it = state.running == 0 || state.last_round <= FEW_JOBS || state.queued_weight >= ROUND_WEIGHT;
        if worth_it && !state.starting && state.running < self.limit && !state.jobs.is_empty() {
            state.starting = true;
            state.running += 1;
            match &self.runtime {
                Some(runtime) => runtime.spawn(self.clone().run()),
                None => tokio::spawn(self.clone().run()),
            };
        }
    }

    async fn run(self: Arc<Self>) {
        let mut first = true;
        loop {
            if self.state.lock().last_round > 1 {
                // Let requests that are waiting on their sockets join this round. A lone caller skips the delay.
                tokio::task::yield_now().await;
            }
            let Some(jobs) = self.next_round(std::mem::take(&mut first)) else { return };
            self.metrics.round_trip(jobs.len());
            // A panic must not end the lane, which would stay counted as running.
            if let Ok(Err(fault)) = AssertUnwindSafe(J::exchange(&self.pool, jobs)).catch_unwind().await
                && fault.timed_out
            {
                // The queued jobs have waited out the same silence. Sending them now would double their wait.
                let waiting = self.state.lock().take(usize::MAX);
                waiting.into_iter().for_each(|job| job.fail(fault.unsent()));
            }
        }
    }

    fn next_round(self: &Arc<Self>, first: bool) -> Option<Vec<J>> {
        let mut state = self.state.lock();
        state.starting &= !first;
        if state.jobs.is_empty() {
            state.running -= 1;
            return None;
        }
        let count = fitting(
            state.jobs.iter().map(J::weight),
            if self.runtime.is_some() { LARGE_ROUND_WEIGHT } else { ROUND_WEIGHT },
        );
        let jobs = state.take(count);
        state.last_round = count;
        self.open_lane(&mut state);
        Some(jobs)
    }
}

/// Lanes, whatever the type of their jobs.
pub trait AnyLanes: Any + Send + Sync {
    fn queued(&self) -> usize;
}

impl<J: Job> AnyLanes for Arc<Lanes<J>> {
    fn queued(&self) -> usize {
        self.state.lock().jobs.len()
    }
}

/// How many of these weights make one round trip: at least one, however heavy.
pub fn fitting(weights: impl Iterator<Item = usize>, round_weight: usize) -> usize {
    let mut total = 0;
    let within = weights.take_while(|weight| {
        total += weight;
        total <= round_weight
    });
    within.count().max(1)
}
