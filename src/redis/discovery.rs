//! Finds the primaries, from plain URLs, Sentinel or Cluster, and follows them as they change.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use redis::{Cmd, FromRedisValue, Value, cmd};
use tokio::time::Instant;

use super::{
    client::{Client, Lane},
    fault::Failure,
    info::Info,
    node::Node,
    topology::Routes,
};

/// A demoted primary can go on taking writes for seconds and then lose them, so waiting for an error is too late.
const POLL: Duration = Duration::from_millis(250);
/// One silent server must not hold up the news from the others.
const ANSWER_WITHIN: Duration = Duration::from_millis(400);
/// The first answer also waits for a connection and perhaps TLS, and decides whether the service starts.
const FIRST_ANSWER_WITHIN: Duration = Duration::from_secs(2);

/// Why no primary was found.
pub enum Trouble {
    /// It may pass. The last known routes stay in use.
    Passing(String),
    /// It will pass, but until then the last known primary must not be used.
    Leaderless(String),
    /// Waiting will not help.
    Fatal(String),
}

impl From<Failure> for Trouble {
    fn from(error: Failure) -> Self {
        Self::Passing(error.to_string())
    }
}

pub type Found<T> = Result<T, Trouble>;

/// The check that the layer above makes of a deployment before any request is sent to it.
pub trait Admission {
    fn admit(&self, attempt: &Attempt, routes: &Routes) -> impl Future<Output = Found<()>> + Send;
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
        Attempt { client: &self.client, answer_within }.discover(&self.admission).await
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

/// One attempt to find the primaries.
pub struct Attempt<'a> {
    client: &'a Client,
    answer_within: Duration,
}

impl Attempt<'_> {
    async fn discover(&self, admission: &impl Admission) -> Found<()> {
        let known = self.client.topology.routes().ok();
        let connector = &self.client.topology.connector;
        let routes = match (&connector.sentinel_master, &known) {
            (Some(name), _) => self.ask_sentinels(name).await?,
            (None, Some(known)) if known.cluster => {
                self.ask_cluster([&known.primaries[..], &known.replicas, &self.seeds()].concat()).await?
            }
            (None, Some(_)) if connector.seeds.len() == 1 => return Ok(()),
            (None, _) => self.ask_seeds(known.as_deref()).await?,
        };
        if known.is_none() {
            self.check_version(&routes).await?;
            admission.admit(self, &routes).await?;
        }
        if known.is_none_or(|known| known.addresses() != routes.addresses()) {
            tracing::info!(primaries = routes.addresses().join(","), cluster = routes.cluster, "using Redis");
        }
        self.client.topology.publish(routes);
        Ok(())
    }

    fn seeds(&self) -> Vec<Arc<Node>> {
        self.client.topology.connector.seeds.iter().map(|seed| self.client.topology.node(seed.clone())).collect()
    }

    pub async fn ask<T: FromRedisValue>(&self, node: &Node, commands: Vec<Cmd>) -> Found<T> {
        let at = |why: String| format!("{}: {why}", node.address);
        let replies =
            match tokio::time::timeout(self.answer_within, self.client.send(node, Lane::Quick, commands)).await {
                Ok(Ok(replies)) => replies,
                Ok(Err(fault)) if fault.denied => return Err(Trouble::Fatal(at(fault.why))),
                Ok(Err(fault)) => return Err(Trouble::Passing(at(fault.why))),
                Err(_) => return Err(Trouble::Passing(at("Redis did not answer in time".into()))),
            };
        match Value::Array(replies).extract_error() {
            Ok(replies) => Ok(T::from_redis_value(replies).map_err(Failure::from)?),
            Err(error) if matches!(error.code(), Some("NOAUTH" | "NOPERM")) => {
                Err(Trouble::Fatal(at(error.to_string())))
            }
            Err(error) => Err(Trouble::Passing(at(error.to_string()))),
        }
    }

    async fn ask_info(&self, node: &Node) -> Found<Info> {
        self.ask(node, vec![cmd("INFO")]).await.map(|(text,)| Info(text))
    }

    async fn ask_seeds(&self, known: Option<&Routes>) -> Found<Routes> {
        let mut seeds = self.seeds();
        seeds.sort_by_key(|seed| !known.is_some_and(|known| Arc::ptr_eq(&known.primaries[0], seed)));
        let answers = join_all(seeds.iter().map(|seed| self.ask_info(seed))).await;
        let mut trouble = None;
        for (seed, answer) in seeds.iter().zip(answers) {
            match answer {
                Ok(info) if info.text("cluster_enabled") == Some("1") => return self.ask_cluster(seeds).await,
                Ok(info) if info.is_primary() => return Ok(Routes::single(seed.clone())),
                Ok(info) if info.text("sentinel_masters").is_some() => {
                    return Err(Trouble::Fatal(format!("{} is a Sentinel; add --sentinel-master", seed.address)));
                }
                Ok(_) => {}
                Err(error) => trouble = Some(error),
            }
        }
        Err(trouble.unwrap_or_else(|| Trouble::Passing("every server given is a replica".into())))
    }

    /// Sentinels hear of a failover at different moments; the one with the highest epoch knows best.
    async fn ask_sentinels(&self, name: &str) -> Found<Routes> {
        let connector = &self.client.topology.connector;
        let ask = |seed: redis::ConnectionInfo| async move {
            let settings = seed.redis_settings().clone().set_db(0);
            let sentinel = self.client.topology.node(seed.set_redis_settings(settings));
            let questions =
                ["MASTER", "GET-MASTER-ADDR-BY-NAME"].map(|what| cmd("SENTINEL").arg(what).arg(name).take());
            let (state, address): (HashMap<String, String>, (String, u16)) =
                self.ask(&sentinel, questions.into()).await?;
            let field = |name| state.get(name).map_or("", String::as_str);
            let still_the_old = field("ip") == address.0 && field("port").parse() == Ok(address.1);
            let promoting = still_the_old && field("flags").contains("failover_in_progress");
            Ok((field("config-epoch").parse::<u64>().ok(), promoting, address))
        };
        let answers: Vec<Found<_>> = join_all(connector.seeds.iter().cloned().map(ask)).await;
        let best = answers
            .into_iter()
            .max_by_key(|answer| answer.as_ref().ok().map(|&(epoch, promoting, _)| (epoch, promoting)));
        let (_, promoting, (host, port)) = best.expect("there is at least one URL")?;
        if promoting {
            // The replica stops copying up to a second before it is announced. What the old primary takes meanwhile is lost.
            return Err(Trouble::Leaderless("Sentinel is promoting a replica".into()));
        }
        Ok(Routes::single(self.client.topology.node(connector.at(&host, port))))
    }

    async fn ask_cluster(&self, candidates: Vec<Arc<Node>>) -> Found<Routes> {
        let mut trouble = Trouble::Passing("no Cluster node is known".into());
        // A node that has just failed to answer goes last, or every poll would wait for it.
        let (silent, answering): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|node| node.health.lock().silent);
        for node in answering.iter().chain(&silent) {
            let answer = self.ask_cluster_node(node).await;
            node.health.lock().silent = answer.is_err();
            match answer {
                Ok(routes) => return Ok(routes),
                Err(error) => trouble = error,
            }
        }
        Err(trouble)
    }

    async fn ask_cluster_node(&self, asked: &Node) -> Found<Routes> {
        let questions = ["INFO", "SLOTS"].map(|what| cmd("CLUSTER").arg(what).take());
        let (state, slots): (String, Vec<Vec<Value>>) = self.ask(asked, questions.into()).await?;
        let mut ranges: Vec<_> = slots.iter().filter_map(|range| self.slot_range(asked, range)).collect();
        if Info(state).text("cluster_state") != Some("ok") || ranges.is_empty() {
            return Err(Trouble::Passing(format!("{}: the Cluster is down", asked.address)));
        }
        ranges.sort_by_key(|&(last, ..)| last);
        let mut routes = Routes { cluster: true, primaries: Vec::new(), ranges: Vec::new(), replicas: Vec::new() };
        for (last, primary, replicas) in ranges {
            let place = routes.primaries.iter().position(|known| Arc::ptr_eq(known, &primary)).unwrap_or_else(|| {
                routes.primaries.push(primary);
                routes.replicas.extend(replicas);
                routes.primaries.len() - 1
            });
            routes.ranges.push((last, place));
        }
        Ok(routes)
    }

    /// Reads one row of `CLUSTER SLOTS`: the first slot, the last, the primary, then its replicas.
    fn slot_range(&self, asked: &Node, row: &[Value]) -> Option<(u16, Arc<Node>, Vec<Arc<Node>>)> {
        let mut servers = row.get(2..)?.iter().filter_map(|server| {
            let [host, port, ..] = server.as_sequence()? else { return None };
            let host = Option::<String>::from_redis_value_ref(host).ok()?.unwrap_or_default();
            Some(self.client.topology.named_node(asked, &host, u16::from_redis_value_ref(port).ok()?))
        });
        Some((u16::from_redis_value_ref(&row[1]).ok()?, servers.next()?, servers.collect()))
    }

    async fn check_version(&self, routes: &Routes) -> Found<()> {
        let node = &routes.primaries[0];
        let info = self.ask_info(node).await?;
        if let Some((major, minor)) = info.redis_version().filter(|&(major, _)| major < 7) {
            return Err(Trouble::Fatal(format!("Redis {major}.{minor} is too old; use Redis 7.0 or later, or Valkey")));
        }
        self.client.record_health(routes, node, &info);
        Ok(())
    }
}
