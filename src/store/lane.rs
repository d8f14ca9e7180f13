//! Lanes: each takes whatever is queued, with no timer, and sends it in one round trip.

use std::{collections::VecDeque, panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{error::Fault, link::Link};
use crate::telemetry::Metrics;

/// A job weighs its bytes plus this for each key, so one limit bounds a round trip in both count and bytes.
pub const KEY_WEIGHT: usize = 4 << 10;
pub const ROUND_WEIGHT: usize = 128 * KEY_WEIGHT;
const FEW_JOBS: usize = 4;

pub trait Job: Sized + Send + 'static {
    fn weight(&self) -> usize;

    fn fail(self, fault: Fault);

    /// Sends the jobs together and answers each of them, also when it returns a fault.
    fn exchange(link: &Link, jobs: Vec<Self>) -> impl Future<Output = Result<(), Fault>> + Send;
}

pub struct Lanes<J> {
    link: Arc<Link>,
    limit: usize,
    /// Where the lanes run, if not on the thread that submits.
    runtime: Option<Handle>,
    metrics: Arc<Metrics>,
    state: Mutex<State<J>>,
}

struct State<J> {
    queue: VecDeque<J>,
    queued_weight: usize,
    running: usize,
    /// A lane has been spawned but has not yet looked at the queue, so new jobs will ride with it.
    starting: bool,
    /// How many jobs the last round carried.
    last_round: usize,
}

impl<J: Job> State<J> {
    fn take(&mut self, count: usize) -> Vec<J> {
        let jobs: Vec<_> = self.queue.drain(..count.min(self.queue.len())).collect();
        self.queued_weight -= jobs.iter().map(J::weight).sum::<usize>();
        jobs
    }
}

impl<J: Job> Lanes<J> {
    pub fn new(link: &Arc<Link>, limit: usize, metrics: &Arc<Metrics>) -> Arc<Self> {
        Self::on(None, link, limit, metrics)
    }

    /// One lane that any thread may submit to.
    pub fn shared(link: &Arc<Link>, runtime: &Handle, metrics: &Arc<Metrics>) -> Arc<Self> {
        Self::on(Some(runtime.clone()), link, 1, metrics)
    }

    fn on(runtime: Option<Handle>, link: &Arc<Link>, limit: usize, metrics: &Arc<Metrics>) -> Arc<Self> {
        let state =
            Mutex::new(State { queue: VecDeque::new(), queued_weight: 0, running: 0, starting: false, last_round: 0 });
        Arc::new(Self { link: link.clone(), limit, runtime, metrics: metrics.clone(), state })
    }

    pub fn submit(self: &Arc<Self>, job: J) {
        let mut state = self.state.lock();
        state.queued_weight += job.weight();
        state.queue.push_back(job);
        self.open_lane(&mut state);
    }

    pub fn queued(&self) -> usize {
        self.state.lock().queue.len()
    }

    fn open_lane(self: &Arc<Self>, state: &mut State<J>) {
        // A few callers never wait for each other's round trips. A crowd does, until it fills a round of its own,
        // because each round trip costs as much CPU as several requests.
        let worth_it = state.running == 0 || state.last_round <= FEW_JOBS || state.queued_weight >= ROUND_WEIGHT;
        if worth_it && !state.starting && state.running < self.limit && !state.queue.is_empty() {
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
                // Requests that have already reached their sockets get to join. A lone caller is spared even this.
                tokio::task::yield_now().await;
            }
            let Some(jobs) = self.next_round(std::mem::take(&mut first)) else { return };
            self.metrics.round_trip(jobs.len());
            // A panic must not end the lane, which would stay counted as running.
            if let Ok(Err(fault)) = AssertUnwindSafe(J::exchange(&self.link, jobs)).catch_unwind().await
                && fault.timed_out
            {
                // These have waited as long already; a timeout of their own would double that.
                let waiting = self.state.lock().take(usize::MAX);
                waiting.into_iter().for_each(|job| job.fail(fault.unsent()));
            }
        }
    }

    fn next_round(self: &Arc<Self>, first: bool) -> Option<Vec<J>> {
        let mut state = self.state.lock();
        state.starting &= !first;
        if state.queue.is_empty() {
            state.running -= 1;
            return None;
        }
        let count = fitting(state.queue.iter().map(J::weight));
        let jobs = state.take(count);
        state.last_round = count;
        self.open_lane(&mut state);
        Some(jobs)
    }
}

/// How many of these weights make one round trip: at least one, however heavy.
pub fn fitting(weights: impl Iterator<Item = usize>) -> usize {
    let mut total = 0;
    let within = weights.take_while(|weight| {
        total += weight;
        total <= ROUND_WEIGHT
    });
    within.count().max(1)
}
