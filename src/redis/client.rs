//! Sends commands and scripts down a lane to the server that holds their slot.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use redis::{Cmd, FromRedisValue, Pipeline, RedisError, ToRedisArgs, Value, cmd};
use tokio::sync::oneshot;

use super::{
    confirm::Replicas,
    fault::{Failure, Fault, Refusal, Result, first_error, refuse_errors},
    lane::{Job, KEY_WEIGHT},
    node::{Channel, Node, Traffic},
    pool::Pool,
    script::Script,
    topology::Topology,
};

/// Which lanes to use. Each but `Quick` carries the job's weight, which decides how many jobs share a round.
#[derive(Clone, Copy)]
pub enum Lane {
    Quick,
    Values(usize),
    Large(usize),
    /// Work over many keys. It does not make them look recently used, where Redis allows that.
    Scan(usize),
}

struct Commands {
    commands: Vec<Cmd>,
    weight: usize,
    no_touch: bool,
    reply: oneshot::Sender<Result<Vec<Value>, Fault>>,
}

impl Job for Commands {
    fn weight(&self) -> usize {
        self.weight
    }

    fn fail(self, fault: Fault) {
        let _ = self.reply.send(Err(fault));
    }

    async fn exchange(pool: &Pool, mut jobs: Vec<Self>) -> Result<(), Fault> {
        let no_touch = jobs[0].no_touch;
        let counts: Vec<_> = jobs.iter().map(|job| job.commands.len()).collect();
        let switch = |position| no_touch.then(|| cmd("CLIENT").arg("NO-TOUCH").arg(position).take());
        let mut pipeline = Pipeline::with_capacity(counts.iter().sum::<usize>() + 2);
        let commands = jobs.iter_mut().flat_map(|job| std::mem::take(&mut job.commands));
        for command in switch("ON").into_iter().chain(commands).chain(switch("OFF")) {
            pipeline.add_command(command);
        }
        match pool.round_trip(&pipeline, jobs.iter().map(Job::weight).sum()).await {
            Ok(replies) => {
                let mut replies = replies.into_iter().skip(usize::from(no_touch));
                for (job, count) in jobs.into_iter().zip(counts) {
                    let _ = job.reply.send(Ok(replies.by_ref().take(count).collect()));
                }
                Ok(())
            }
            Err(fault) => {
                jobs.into_iter().for_each(|job| job.fail(fault.clone()));
                Err(fault)
            }
        }
    }
}

/// Paces the repeats of a request that was not applied, while a slot moves or a primary changes.
#[derive(Default)]
pub struct Retry(Option<Instant>);

impl Retry {
    const LIMIT: Duration = Duration::from_millis(500);

    /// Waits a moment for new routes, or fails with `why` once the request has been retried for too long.
    pub async fn pause(&mut self, client: &Client, why: String) -> Result<()> {
        if self.0.get_or_insert_with(Instant::now).elapsed() > Self::LIMIT {
            return Err(Failure::Unavailable(why));
        }
        client.topology.outdated.notify_one();
        tokio::time::sleep(Duration::from_millis(15)).await;
        Ok(())
    }
}

/// One thread's way to Redis. Each thread has lanes and connections of its own, so a request never changes thread.
#[derive(Clone)]
pub struct Client {
    pub topology: Arc<Topology>,
    thread: usize,
}

impl Client {
    pub fn new(topology: Arc<Topology>, thread: usize) -> Self {
        Self { topology, thread }
    }

    /// This thread's connections to a server.
    pub fn channel<'a>(&self, node: &'a Node) -> &'a Channel {
        &node.by_thread[self.thread]
    }

    /// Waits until the replicas have all that their primary has applied. `spare_key` is an unused key in one of its slots.
    pub async fn confirm(&self, replicas: Replicas, spare_key: String) -> Result<()> {
        replicas.confirm(self.thread, spare_key).await
    }

    /// Sends commands to one server, once.
    pub fn send(
        &self,
        node: &Node,
        lane: Lane,
        commands: Vec<Cmd>,
    ) -> impl Future<Output = Result<Vec<Value>, Fault>> + use<> {
        let own = self.channel(node);
        let (channel, traffic, weight, no_touch) = match lane {
            Lane::Quick => (own, Traffic::Reads, KEY_WEIGHT, false),
            Lane::Values(weight) => (own, Traffic::Reads, weight, false),
            Lane::Large(weight) => (&node.large, Traffic::Reads, weight, false),
            Lane::Scan(weight) => (own, Traffic::Scans, weight, node.health.lock().has_no_touch),
        };
        let (reply, answer) = oneshot::channel();
        channel.submit(traffic, Commands { commands, weight, no_touch, reply });
        async { answer.await.unwrap_or_else(|_| Err(Fault::stopping())) }
    }

    /// Runs commands that are safe to repeat, and follows them to wherever their keys have moved.
    pub async fn read(&self, slot: u16, lane: Lane, commands: impl Fn() -> Vec<Cmd>) -> Result<Vec<Value>> {
        let answer = self.topology.with_routes(|routes| self.send(routes.node(slot), lane, commands()))?.await;
        match answer {
            Ok(replies) if first_error(&replies).is_none() => Ok(replies),
            troubled => Box::pin(self.read_again(slot, lane, commands, troubled)).await,
        }
    }

    async fn read_again(
        &self,
        slot: u16,
        lane: Lane,
        commands: impl Fn() -> Vec<Cmd>,
        mut answer: Result<Vec<Value>, Fault>,
    ) -> Result<Vec<Value>> {
        let mut retry = Retry::default();
        loop {
            let why = match answer {
                Err(fault) if fault.sent && !fault.timed_out => fault.why,
                Err(fault) => return Err(fault.for_read()),
                Ok(mut replies) => {
                    self.follow_asks(slot, lane, commands(), &mut replies).await?;
                    match first_error(&replies).map(Refusal::from) {
                        None => return Ok(replies),
                        Some(Refusal::Final(error)) => return Err(error),
                        Some(Refusal::Misrouted(why)) => why,
                        Some(Refusal::NoScript) => unreachable!("scripts go through `eval`"),
                    }
                }
            };
            retry.pause(self, why).await?;
            answer = self.topology.with_routes(|routes| self.send(routes.node(slot), lane, commands()))?.await;
        }
    }

    /// While a slot moves, the old primary answers `ASK` for each key that it no longer has.
    async fn follow_asks(&self, slot: u16, lane: Lane, commands: Vec<Cmd>, replies: &mut [Value]) -> Result<()> {
        let is_ask = |reply: &Value| matches!(reply, Value::ServerError(error) if error.code() == "ASK");
        let Some(Value::ServerError(ask)) = replies.iter().find(|reply| is_ask(reply)) else { return Ok(()) };
        let ask = RedisError::from(ask.clone());
        let target = ask.redirect_node().and_then(|(address, _)| address.rsplit_once(':'));
        let Some((host, Ok(port))) = target.map(|(host, port)| (host, port.parse())) else { return Ok(()) };
        let target = self.topology.with_routes(|routes| self.topology.named_node(routes.node(slot), host, port))?;
        let moved = commands.into_iter().zip(&*replies).filter(|(_, reply)| is_ask(reply));
        let asking = moved.flat_map(|(command, _)| [cmd("ASKING"), command]).collect();
        let answers = self.send(&target, lane, asking).await.map_err(Fault::for_read)?;
        for (reply, answer) in
            replies.iter_mut().filter(|reply| is_ask(reply)).zip(answers.into_iter().skip(1).step_by(2))
        {
            *reply = answer;
        }
        Ok(())
    }

    /// Runs one command that is safe to repeat.
    pub async fn query<T: FromRedisValue>(&self, slot: u16, lane: Lane, command: Cmd) -> Result<T> {
        let mut replies = self.read(slot, lane, || vec![command.clone()]).await?;
        Ok(T::from_redis_value(replies.swap_remove(0))?)
    }

    /// Asks one server about itself.
    pub async fn query_node<T: FromRedisValue>(&self, node: &Node, command: Cmd) -> Result<T> {
        let mut replies = self.send(node, Lane::Quick, vec![command]).await.map_err(Fault::for_read)?;
        refuse_errors(&replies)?;
        Ok(T::from_redis_value(replies.swap_remove(0))?)
    }

    /// Runs a script at most once. It is sent again only when Redis has said that it did not run.
    pub async fn eval<T: FromRedisValue>(
        &self,
        slot: u16,
        lane: Lane,
        script: &Script,
        keys: impl ToRedisArgs,
        arguments: impl ToRedisArgs,
    ) -> Result<T> {
        let mut retry = Retry::default();
        let mut with_source = false;
        loop {
            let mut call = script.call(with_source, keys.num_of_args(), 64 * keys.num_of_args());
            call.arg(&keys).arg(&arguments);
            let answer = self.topology.with_routes(|routes| self.send(routes.node(slot), lane, vec![call]))?;
            let mut replies = answer.await.map_err(Fault::for_write)?;
            match first_error(&replies).map(Refusal::from) {
                None => return Ok(T::from_redis_value(replies.swap_remove(0))?),
                Some(Refusal::NoScript) => with_source = true,
                Some(Refusal::Misrouted(why)) => retry.pause(self, why).await?,
                Some(Refusal::Final(error)) => return Err(error),
            }
        }
    }
}
