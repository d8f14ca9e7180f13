//! Applies each step to the model and to one of two replicas, and compares what they say.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::contract::{Expected, Model};
use super::step::{Dice, Name, Rule, Step, Sweep};
use super::wire::{self, Tokens, duration, merge};
use crate::support::*;

const SCHEDULE: &str = "/v1/admin/schedules/hourly";

pub struct Driver {
    seed: u64,
    rng: Rng,
    history: Vec<String>,
    replicas: [TestApp; 2],
    /// The replica that takes the present step.
    turn: usize,
    model: Model,
    tokens: Tokens,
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
            tokens: Tokens::default(),
            schedule: None,
        }
    }

    pub async fn step(&mut self) {
        let step = Dice { rng: &mut self.rng, model: &self.model }.step();
        self.turn = self.rng.usize(0..2);
        let line = format!("at {} on replica {}: {step:?}", self.model.now, self.turn);
        self.history.push(format!("{line:.600}"));
        self.apply(step).await;
    }

    /// Lets every entry end, and checks that the log is whole and that no index keeps a row.
    pub async fn finish(mut self) {
        self.apply(Step::Schedule(None)).await;
        self.apply(Step::JumpTo(self.model.now + 2 * DAY)).await;
        self.compare_events(self.app().settled_events(self.model.events.len()).await);
        assert_eq!(self.app().index_rows("due"), 0);
        let memberships = self.model.entries.values().map(|entry| entry.groups.len());
        let rows: usize = memberships.sum();
        self.app().clock.advance_ms(MINUTE);
        let is_exact = async || self.app().index_rows("members") == rows;
        eventually("the group index holds only live members", is_exact).await;
    }

    fn app(&self) -> &TestApp {
        &self.replicas[self.turn]
    }

    async fn apply(&mut self, step: Step) {
        let app = self.app().client();
        let now = self.model.now;
        match step {
            Step::Single(key, call) => {
                let result = wire::send_alone(&app, &self.tokens.operation(key, &call)).await;
                let expected = self.model.call(key, &call);
                self.compare(result, expected);
            }
            Step::Batch(calls) => {
                let operations = calls.iter().map(|(key, call)| self.tokens.operation(key, call));
                for (result, (key, call)) in app.batch(operations).await.into_iter().zip(&calls) {
                    let expected = self.model.call(key, call);
                    self.compare(result, expected);
                }
            }
            Step::DeletePrefix(prefix) => {
                let deleted = self.model.delete(|key| key.starts_with(prefix));
                let answer = app.delete(&format!("/v1/cache?prefix={}", encode(prefix)));
                answer.await.assert_fields(json!({"deleted": deleted}));
            }
            Step::TakeLease { key, hold } => {
                let path = format!("/v1/leases/{}?wait=0&hold={hold}ms", encode(key));
                let answer = app.post(&path).await;
                match answer.assert_status(self.model.take_lease(key, hold)).status {
                    200 => _ = answer.assert_body(&self.model.entries[key].value),
                    201 => self.tokens.leases.push(answer.string("lease")),
                    _ => _ = answer.assert_problem(409, "lease_held"),
                }
            }
            Step::ReleaseLease(index) => {
                self.model.leases[index].released = true;
                let (key, token) = (self.model.leases[index].key, &self.tokens.leases[index]);
                let path = format!("/v1/leases/{}?lease={token}", encode(key));
                app.delete(&path).await.assert_status(204);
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
                self.model.cut_offs.insert(group, (now, now + grace));
                self.model.leases.iter_mut().for_each(|lease| _ = lease.cut_off.insert(group));
                let members = self.model.clamp(group, now + grace);
                let answer = app.post(&format!("/v1/groups/{group}/cutoff?grace={grace}ms"));
                answer.await.assert_fields(json!({"members": members}));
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

    fn compare(&mut self, mut result: Value, expected: Expected) {
        let status = result["status"].as_u64().unwrap() as u16;
        let mut fields = match expected {
            Ok(fields) => fields,
            Err(statuses) => return assert!(statuses.contains(&status), "{result}, not {statuses:?}"),
        };
        assert!(status < 300, "{result}, not {fields}");
        if let Some(version) = fields["etag"].as_u64() {
            let etags = &mut self.tokens.etags;
            if version as usize > etags.len() {
                let etag = result["etag"].as_str().unwrap().to_owned();
                assert!(!etags.contains(&etag), "{result} repeats an ETag");
                etags.push(etag);
            }
            fields["etag"] = etags[version as usize - 1].clone().into();
        }
        if let Some(groups) = result["groups"].as_array_mut() {
            groups.sort_by_key(|group| group.as_str().map(String::from));
        }
        result["text"] = wire::value_of(&result).into();
        assert_fields(&result, fields);
    }

    async fn compare_listing(&self, group: Option<Name>) {
        let path = group.map_or("/v1/cache".into(), |group| format!("/v1/groups/{group}/members"));
        let listed = self.app().entries(&format!("{path}?limit=4")).await;
        let lifetimes = listed.iter().map(|entry| entry["ttl_ms"].as_i64());
        let actual = BTreeMap::from_iter(column(&listed, "key").into_iter().zip(lifetimes));
        let entries = self.model.entries.iter();
        let expected = entries
            .filter(|(_, entry)| group.is_none_or(|group| entry.groups.contains(group)))
            .map(|(key, entry)| (key.to_string(), entry.ttl_ms(self.model.now)));
        assert_eq!(actual, expected.collect());
    }

    async fn compare_forecast(&self) {
        let answer = self.app().get("/v1/admin/forecast?horizon=1h&step=1h").await;
        let forecast = answer.assert_ok().json();
        let mut expected = [0; 3];
        for entry in self.model.entries.values() {
            let left = entry.ttl_ms(self.model.now);
            expected[left.map_or(2, |left| usize::from(left >= HOUR))] += 1;
        }
        let keys = |amount: &Value| amount["keys"].as_u64().unwrap();
        let within = answer.array("buckets").iter().map(keys).sum();
        assert_eq!([within, keys(&forecast["later"]), keys(&forecast["never"])], expected);
    }

    fn compare_events(&self, events: Vec<Value>) {
        let record = |event: &Value| {
            let key = event["key"].as_str().unwrap().to_owned();
            (key, unix_ms(&event["expires_at"]), wire::value_of(event))
        };
        let mut actual: Vec<_> = events.iter().map(record).collect();
        let mut expected = self.model.events.clone();
        actual.sort();
        expected.sort();
        let difference = actual.iter().zip(&expected).find(|(one, other)| one != other);
        assert_eq!((difference, actual.len()), (None, expected.len()));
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
