//! Finds the primaries, from plain URLs, Sentinel or Cluster, and follows them as they change.

mod attempt;
mod primaries;

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::time::Instant;

pub use self::attempt::{Attempt, Found, Trouble};
use super::{client::Client, topology::Routes};

/// A demoted primary can go on taking writes for seconds and then lose them, so waiting for an error is too late.
const POLL: Duration = Duration::from_millis(250);
/// One silent server must not hold up the news from the others.
const ANSWER_WITHIN: Duration = Duration::from_millis(400);
/// The first answer also waits for a connection and perhaps TLS, and decides whether the service starts.
const FIRST_ANSWER_WITHIN: Duration = Duration::from_secs(2);
const REVIEW_EVERY: Duration = Duration::from_secs(5);

/// The check that the layer above makes of a deployment before any request is sent to it.
pub trait Admission {
    fn admit(&self, attempt: &Attempt, routes: &Routes) -> impl Future<Output = Found<()>> + Send;

    /// Looks again every few seconds, while the deployment is in use.
    fn review(&self, _: &Attempt, _: &Routes) -> impl Future<Output = Found<()>> + Send {
        async { Ok(()) }
    }
}

/// Two checks, made in order.
impl<A: Admission + Sync, B: Admission + Sync> Admission for (A, B) {
    async fn admit(&self, attempt: &Attempt<'_>, routes: &Routes) -> Found<()> {
        self.0.admit(attempt, routes).await?;
        self.1.admit(attempt, routes).await
    }

    async fn review(&self, attempt: &Attempt<'_>, routes: &Routes) -> Found<()> {
        self.0.review(attempt, routes).await?;
        self.1.review(attempt, routes).await
    }
}

pub struct Discovery<A> {
    pub client: Client,
    pub admission: A,
}

impl<A: Admission> Discovery<A> {
    /// A Redis that is down is no error: the service starts, answers 503 and keeps trying.
    pub async fn connect(&self) -> anyhow::Result<()> {
        match self.attempt(FIRST_ANSWER_WITHIN).await {
            Err(Trouble::Fatal(why)) => anyhow::bail!(why),
            other => self.note(other),
        }
        Ok(())
    }

    pub async fn follow(self) {
        tokio::join!(self.follow_primaries(), self.keep_reviewing());
    }

    async fn keep_reviewing(&self) {
        loop {
            tokio::time::sleep(REVIEW_EVERY).await;
            if let Ok(routes) = self.client.topology.routes() {
                let attempt = Attempt { client: &self.client, answer_within: FIRST_ANSWER_WITHIN };
                if let Err(Trouble::Fatal(why)) = self.admission.review(&attempt, &routes).await {
                    tracing::warn!("{why}");
                }
            }
        }
    }

    async fn follow_primaries(&self) {
        // Counted from each attempt's start, so that the wait for a silent server does not add to the pause.
        let mut last_attempt = Instant::now();
        loop {
            tokio::time::sleep(POLL / 10).await;
            let _ = tokio::time::timeout_at(last_attempt + POLL, self.client.topology.outdated.notified()).await;
            last_attempt = Instant::now();
            self.note(self.attempt(ANSWER_WITHIN).await);
        }
    }

    async fn attempt(&self, answer_within: Duration) -> Found<()> {
        let attempt = Attempt { client: &self.client, answer_within };
        let known = self.client.topology.routes().ok();
        let Some(routes) = attempt.find_primaries(known.as_deref()).await? else { return Ok(()) };
        let is_new =
            |node: &&Arc<_>| !known.iter().flat_map(|known| &known.primaries).any(|old| Arc::ptr_eq(old, node));
        // The first write to a primary must already know how many replicas to wait for.
        let greetings = routes.primaries.iter().filter(is_new).map(|node| attempt.check_version(&routes, node));
        let greeted = join_all(greetings).await;
        if known.is_none() {
            // One primary speaks for all, so that a dead one does not keep a replica from starting.
            greeted.into_iter().reduce(Result::or).expect("routes have a primary")?;
            self.admission.admit(&attempt, &routes).await?;
        }
        if known.is_none_or(|known| known.addresses() != routes.addresses()) {
            tracing::info!(primaries = routes.addresses().join(","), cluster = routes.cluster, "using Redis");
        }
        self.client.topology.publish(routes);
        Ok(())
    }

    /// Remembers why there is no primary, and logs each new reason once.
    fn note(&self, outcome: Found<()>) {
        let mut trouble = self.client.topology.trouble.lock();
        if matches!(outcome, Err(Trouble::Leaderless(_))) {
            self.client.topology.routes.store(None);
        }
        match outcome {
            Err(Trouble::Passing(why) | Trouble::Leaderless(why) | Trouble::Fatal(why)) if *trouble != why => {
                tracing::warn!("cannot find the Redis primary: {why}");
                *trouble = why;
            }
            Err(_) => {}
            Ok(()) => trouble.clear(),
        }
    }
}
