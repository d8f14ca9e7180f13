//! Applies each step to the model and to one of two replicas, and compares what they say.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::json;

use super::compare::leasing;
use super::contract::Model;
use super::copies::Copies;
use super::dice::Dice;
use super::leases::Leasing;
use super::step::{Rule, Step, Sweep};
use super::wire::{self, Tokens, duration, merge};
use crate::support::*;

const SCHEDULE: &str = "/v1/admin/schedules/hourly";

pub struct Driver {
    seed: u64,
    rng: Rng,
    history: Vec<String>,
    replicas: [TestApp; 2],
    /// The replica that takes the present step.
    pub turn: usize,
    pub model: Model,
    pub copies: [Copies; 2],
    pub tokens: Tokens,
    schedule: Option<Sweep>,
}

impl Driver {
    pub async fn start(seed: u64) -> Self {
        let first = TestApp::builder().flags(&["--event-retention", "1000d"]);
        let first = first.start().await;
        let second = first.replica().await;
        let mut model = Model::default();
        model.advance_to(first.clock.now());
        Self {
            seed,
            rng: Rng::with_seed(seed),
            history: Vec::new(),
            replicas: [first, second],
            turn: 0,
            model,
            copies: Default::default(),
            tokens: Tokens::default(),
            schedule: None,
        }
    }

    /// The next steps, each with the replica that is to take it.
    pub fn draw(&mut self) -> Vec<(usize, Step)> {
        Dice { rng: &mut self.rng, model: &self.model }.steps()
    }

    pub async fn take(&mut self, turn: usize, step: Step) {
        self.turn = turn;
        let line = format!("at {} on replica {turn}: {step:?}", self.model.now);
        self.history.push(format!("{line:.600}"));
        self.apply(step).await;
    }

    pub async fn run(&mut self, draws: usize) {
        for _ in 0..draws {
            for (turn, step) in self.draw() {
                self.take(turn, step).await;
            }
        }
    }

    /// Lets every entry end, and checks that the log is whole and that no index keeps a row.
    /// Returns the rarer cases that the sequence met.
    pub async fn finish(mut self) -> BTreeSet<&'static str> {
        self.apply(Step::Schedule(None)).await;
        self.apply(Step::JumpTo(self.model.now + 32 * DAY)).await;
        self.compare_events(self.app().settled_events(self.model.events.len()).await);
        eventually("the deadline index is empty", async || self.app().index_rows("due") == 0).await;
        let memberships = self.model.entries.values().map(|entry| entry.groups.len());
        let rows: usize = memberships.sum();
        self.app().clock.advance_ms(MINUTE);
        let is_exact = async || self.app().index_rows("members") == rows;
        eventually("the group index holds only live members", is_exact).await;
        self.model.met.clone()
    }

    pub fn app(&self) -> &TestApp {
        &self.replicas[self.turn]
    }

    async fn apply(&mut self, step: Step) {
        let app = self.app().client();
        let now = self.model.now;
        let voids_all = match step {
            Step::SetGroupRule { rule, .. } => rule.deadline(now) > now,
            Step::DeletePrefix(_) | Step::DeleteGroupRule(_) | Step::Join(..) | Step::CutOff { .. } | Step::Restart => {
                true
            }
            _ => false,
        };
        if voids_all {
            self.copies[self.turn].void_all();
        }
        match step {
            Step::Single(key, call) => {
                let result = wire::send_alone(&app, &self.tokens.operation(key, &call)).await;
                self.follow(key, &call, result);
            }
            Step::Batch(calls) => {
                let operations = calls.iter().map(|(key, call)| self.tokens.operation(key, call));
                for (result, (key, call)) in app.batch(operations).await.into_iter().zip(&calls) {
                    self.follow(key, call, result);
                }
            }
            Step::DeletePrefix(prefix) => {
                let deleted = self.model.delete(|key| key.starts_with(prefix));
                let answer = app.delete(&format!("/v1/cache?prefix={}", encode(prefix)));
                answer.await.assert_fields(json!({"deleted": deleted}));
            }
            Step::TakeLease { key, hold, max_age } => {
                let path = format!("/v1/leases/{}?wait=0&hold={hold}ms&max_age={max_age}ms", encode(key));
                let answer = app.post(&path).await;
                let header = |name| answer.headers.get(name).map(|value| value.to_str().unwrap());
                let ttl_ms = header("curfew-ttl-ms").map(|ms| ms.parse().unwrap());
                let expected = match self.outdated_copy(key, max_age, header("etag"), ttl_ms) {
                    Some(copy) => Leasing::Value(wire::value_of(&copy)),
                    None => {
                        // A quota's ETag is first seen in a read.
                        let version = self.model.entries.get(key).map(|entry| entry.version);
                        if let Some((version, etag)) = version.zip(header("etag")) {
                            assert_eq!(self.tokens.etags.entry(version).or_insert(etag.into()), etag);
                        }
                        self.copies[self.turn].confirm(key, &self.model);
                        self.model.take_lease(key, hold)
                    }
                };
                assert_eq!(leasing(&answer), expected);
                self.tokens.leases.extend((expected == Leasing::Given).then(|| answer.string("lease")));
            }
            Step::ReleaseLease(index) => {
                let (key, token) = (self.model.leases[index].key, &self.tokens.leases[index]);
                let answer = app.delete(&format!("/v1/leases/{}?lease={token}", encode(key))).await;
                assert_eq!(leasing(&answer), self.model.release_lease(index));
                self.copies[self.turn].confirm(key, &self.model);
            }
            Step::SetGroupRule { group, rule, grace } => {
                let body = merge(wire::rule(rule), json!({"grace": duration(grace)}));
                let answer = app.put_json(&format!("/v1/groups/{group}"), body).await;
                if rule.deadline(now) <= now {
                    answer.assert_problem(422, "deadline_passed");
                } else {
                    let next = unix_ms(&answer.assert_ok().json()["next_cutoff"]);
                    assert_eq!(next, rule.deadline(now));
                    self.model.rules.insert(group, (rule, grace));
                    self.model.clamp(group, self.model.ceiling(group, now));
                }
            }
            Step::DeleteGroupRule(group) => {
                self.model.rules.remove(group);
                app.delete(&format!("/v1/groups/{group}")).await.assert_status(204);
                let names = column(&app.get("/v1/groups").await.array("groups"), "name");
                assert!(names.iter().eq(self.model.rules.keys()), "{names:?}");
            }
            Step::Join(group, keys) => {
                let added = self.model.join(group, &keys);
                let path = format!("/v1/groups/{group}/members");
                let answer = app.post_json(&path, json!({"keys": keys})).await;
                answer.assert_fields(json!({"added": added, "missing": keys.len() - added}));
            }
            Step::Members(group) => self.compare_listing(Some(group)).await,
            Step::CutOff { group, grace } => {
                let (members, in_doubt) = self.model.cut_off(group, grace);
                let answer = app.post(&format!("/v1/groups/{group}/cutoff?grace={grace}ms"));
                answer.await.assert_fields(json!({"members": members}));
                for key in in_doubt {
                    app.delete(&format!("/v1/cache/{}", encode(key))).await.assert_status(204);
                }
            }
            Step::Sweep(sweep) => {
                let live = self.model.sweep(sweep);
                let matched = app.sweep(wire::sweep(sweep)).await["matched"].take();
                // `all` may also match ended entries that still hold memory.
                assert!(matched.as_u64().unwrap() >= live as u64);
                assert!(matched == live || !sweep.only_permanent);
                self.compare_listing(None).await;
            }
            Step::Reclaim => _ = app.sweep(json!({})).await,
            Step::Schedule(prefix) => {
                self.schedule =
                    prefix.map(|prefix| Sweep { prefix, only_permanent: false, rule: None, dry_run: false });
                if let Some(sweep) = self.schedule {
                    let body = json!({"cron": "0 * * * *", "sweep": wire::sweep(sweep)});
                    app.put_json(SCHEDULE, body).await.assert_ok();
                } else {
                    app.delete(SCHEDULE).await.assert_status(204);
                }
            }
            Step::Forecast => self.compare_forecast().await,
            Step::ReadEvents => self.compare_events(app.await_events(self.model.events.len()).await),
            Step::JumpTo(instant) => {
                self.move_clock(instant - 1).await;
                self.compare_listing(None).await;
                self.move_clock(instant).await;
            }
            Step::Restart => self.replicas[self.turn].restart().await,
        }
    }

    async fn move_clock(&mut self, instant: i64) {
        let is_due = Rule::Hour.deadline(self.model.now) <= instant;
        let scheduled = self.schedule.filter(|_| is_due);
        let app = &self.replicas[self.turn];
        app.clock.advance_ms(instant - self.model.now);
        self.model.advance_to(instant);
        if let Some(sweep) = scheduled {
            self.model.sweep(sweep);
            let next_run = async || unix_ms(&app.get(SCHEDULE).await.json()["next_run"]);
            eventually("the schedule runs", async || next_run().await > instant).await;
            app.await_sweeps(1).await;
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (seed, steps) = (self.seed, self.history.len());
            eprintln!("{}\nseed {seed} failed at step {steps}", self.history.join("\n"));
        }
    }
}
