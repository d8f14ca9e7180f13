//! The questions that find the primaries: to the listed servers, to Sentinels, or to a Cluster.

use std::{collections::HashMap, sync::Arc};

use futures_util::future::join_all;
use redis::{FromRedisValue, Value, cmd};

use super::attempt::{Attempt, Found, Trouble};
use crate::redis::{info::Info, node::Node, topology::Routes};

fn in_cluster(info: &Info) -> bool {
    info.text("cluster_enabled") == Some("1")
}

impl Attempt<'_> {
    /// `None` if the known routes stand.
    pub(super) async fn find_primaries(&self, known: Option<&Routes>) -> Found<Option<Routes>> {
        let servers = &self.topology().connector.servers;
        let routes = match (&servers.sentinels, known) {
            (Some(sentinels), _) => self.ask_sentinels(&sentinels.master).await,
            (None, Some(known)) if known.cluster => {
                match self.ask_cluster([&known.primaries[..], &known.replicas, &self.seeds()].concat()).await {
                    // The server may have been restarted without cluster mode.
                    Err(_) if servers.seeds.len() == 1 => self.ask_seeds().await,
                    routes => routes,
                }
            }
            (None, Some(known)) if self.still_leads(known, servers.seeds.len() == 1).await => return Ok(None),
            (None, _) => self.ask_seeds().await,
        };
        routes.map(Some)
    }

    /// Whether the one known primary is still a primary, and has not been restarted in cluster mode.
    async fn still_leads(&self, known: &Routes, is_only_seed: bool) -> bool {
        let primary = &known.primaries[0];
        if is_only_seed {
            // There is no other to turn to, so the monitor's last answer will do.
            return !primary.health.lock().info.as_deref().is_some_and(in_cluster);
        }
        // Asking a silent primary first, and then all, would double the time that it takes to find its successor.
        if primary.health.lock().silent {
            return false;
        }
        let Ok(info) = self.ask_info(primary).await else { return false };
        self.client.record_health(known, primary, &info);
        info.is_primary() && !in_cluster(&info)
    }

    fn seeds(&self) -> Vec<Arc<Node>> {
        self.topology().connector.servers.seeds.iter().map(|seed| self.topology().node(seed.clone())).collect()
    }

    async fn ask_seeds(&self) -> Found<Routes> {
        let seeds = self.seeds();
        let answers = join_all(seeds.iter().map(|seed| self.ask_info(seed))).await;
        seeds.iter().zip(&answers).for_each(|(seed, answer)| seed.health.lock().silent = answer.is_err());
        let mut trouble = None;
        for (seed, answer) in seeds.iter().zip(answers) {
            match answer {
                Ok(info) if in_cluster(&info) => return self.ask_cluster(seeds).await,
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
        let ask = |sentinel: Arc<Node>| async move {
            let questions =
                ["MASTER", "GET-MASTER-ADDR-BY-NAME"].map(|what| cmd("SENTINEL").arg(what).arg(name).take());
            let (state, address): (HashMap<String, String>, (String, u16)) =
                self.ask(&sentinel, questions.into()).await.map_err(|trouble| match trouble {
                    Trouble::Fatal(why) => {
                        Trouble::Fatal(why + "; --sentinel-password gives the Sentinels' own password")
                    }
                    other => other,
                })?;
            let field = |name| state.get(name).map_or("", String::as_str);
            let still_the_old = field("ip") == address.0 && field("port").parse() == Ok(address.1);
            let promoting = still_the_old && field("flags").contains("failover_in_progress");
            Ok((field("config-epoch").parse::<u64>().ok(), promoting, address))
        };
        let answers: Vec<Found<_>> = join_all(self.seeds().into_iter().map(ask)).await;
        let best = answers
            .into_iter()
            .max_by_key(|answer| answer.as_ref().ok().map(|&(epoch, promoting, _)| (epoch, promoting)));
        let (_, promoting, (host, port)) = best.expect("there is at least one URL")?;
        if promoting {
            // The replica stops copying up to a second before it is announced. What the old primary takes meanwhile is lost.
            return Err(Trouble::Leaderless("Sentinel is promoting a replica".into()));
        }
        Ok(Routes::single(self.topology().node(self.topology().connector.servers.at(&host, port))))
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
            Some(self.topology().named_node(asked, &host, u16::from_redis_value_ref(port).ok()?))
        });
        Some((u16::from_redis_value_ref(&row[1]).ok()?, servers.next()?, servers.collect()))
    }
}
