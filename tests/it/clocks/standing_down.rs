//! A replica with a wrong clock does no harm, and a wrong time that was believed leaves nothing bent.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::SeqCst},
};

use curfew::Clock;
use serde_json::json;

use crate::support::*;

/// One Redis, whose clock a test can move as the replicas see it.
struct Fleet {
    redis: Arc<Backend>,
    flags: Vec<String>,
    redis_ahead: Arc<AtomicI64>,
}

impl Fleet {
    fn new() -> Self {
        Self { redis: Arc::new(Backend::start(&[""; 0])), flags: Vec::new(), redis_ahead: Arc::default() }
    }

    async fn with_movable_redis_clock() -> Self {
        let (redis, redis_ahead) = (Arc::new(Backend::single(&[])), Arc::<AtomicI64>::default());
        let ahead = redis_ahead.clone();
        // TIME answers with two strings, the first of them ten digits of seconds.
        let move_time = move |reply: &mut [u8]| {
            if let Ok(seconds) = String::from_utf8_lossy(&reply[..10]).parse::<i64>() {
                reply[..10].copy_from_slice((seconds + ahead.load(SeqCst) / 1000).to_string().as_bytes());
            }
        };
        let url = rewrite_replies(redis.primaries()[0], "*2\r\n$10\r\n", move_time).await;
        Self { redis, flags: vec!["--redis-url".into(), url], redis_ahead }
    }

    fn launch(&self, ahead: i64) -> TestApp {
        let clock = Clock::adjustable();
        clock.advance_ms(ahead);
        let flags: Vec<_> = self.flags.iter().map(String::as_str).collect();
        TestApp::builder().flags(&flags).launch(self.redis.clone(), clock)
    }

    async fn start(&self, ahead: i64) -> TestApp {
        let app = self.launch(ahead);
        app.ready().await;
        app
    }

    /// Returns once each of these many replicas has compared clocks at least twice more.
    async fn await_reports(&self, replicas: usize) {
        let roll = &self.redis.keys("curfew:*}clocks")[0];
        let reports = || {
            let values: Vec<String> = self.redis.command(&["HVALS", roll]);
            values.into_iter().filter(|value| value.contains("offset")).collect::<Vec<_>>()
        };
        for _ in 0..2 {
            let before = reports();
            let renewed = || reports().iter().filter(|report| !before.contains(report)).count();
            eventually("the replicas report", async || renewed() >= replicas).await;
        }
    }
}

async fn await_standing_down(app: &TestApp, why: &str) {
    eventually(&format!("the replica stands down, saying {why}"), async || {
        let answer = app.get("/readyz").await;
        answer.status == 503 && answer.text().contains(why)
    })
    .await;
    app.put("/v1/cache/refused?ttl=1h", "v").await.assert_problem(503, "unavailable");
    app.get("/v1/cache/refused").await.assert_problem(503, "unavailable");
    app.get("/healthz").await.assert_ok();
}

async fn await_time(app: &TestApp, ahead: i64) {
    eventually("the replica serves with that time", async || {
        let answer = app.get("/v1/admin/clock").await;
        answer.status == 200 && (unix_ms(&answer.json()["now"]) - Clock::system().now() - ahead).abs() < MINUTE
    })
    .await;
}

/// Stores what a clock that is a day ahead would end.
async fn store_what_ends_soon(app: &TestApp) {
    app.post("/v1/counters/quota?ttl=1h").await.assert_ok();
    app.store("order?ttl=1h&notify=true").await;
    let schedule = json!({"cron": "0 0 1 1 *", "sweep": {}});
    app.put_json("/v1/admin/schedules/yearly", schedule).await.assert_ok();
}

async fn assert_unharmed(app: &TestApp) {
    app.get("/v1/cache/quota").await.assert_body("1");
    app.get("/v1/cache/order").await.assert_body("v");
    app.get("/v1/cache/refused").await.assert_miss();
    assert!(app.events_after(None).await.is_empty());
    assert!(app.get("/v1/admin/sweeps").await.array("sweeps").is_empty());
}

#[tokio::test]
async fn a_replica_that_starts_ahead_touches_nothing_and_resumes_once_it_is_set_right() {
    let fleet = Fleet::new();
    let sound = fleet.start(0).await;
    store_what_ends_soon(&sound).await;
    let wrong = fleet.launch(400 * DAY);
    await_standing_down(&wrong, "which was already serving").await;
    fleet.await_reports(2).await;
    assert_unharmed(&sound).await;

    wrong.clock.advance_ms(-400 * DAY);
    await_time(&wrong, 0).await;
    assert_unharmed(&wrong).await;
}

#[tokio::test]
async fn the_oldest_replica_stands_down_if_it_is_the_one_that_jumps_even_on_a_full_redis() {
    let fleet = Fleet::new();
    let oldest = fleet.start(0).await;
    store_what_ends_soon(&oldest).await;
    oldest.make_redis_full();
    let sound = fleet.start(0).await;
    oldest.clock.advance_ms(400 * DAY);
    await_standing_down(&oldest, "which was already serving").await;
    fleet.await_reports(2).await;
    assert_unharmed(&sound).await;
}

#[tokio::test]
async fn replicas_a_few_seconds_apart_all_serve() {
    let fleet = Fleet::new();
    let apps = [fleet.start(0).await, fleet.start(3000).await];
    fleet.await_reports(2).await;
    for app in &apps {
        app.get("/readyz").await.assert_ok();
    }
    await_standing_down(&fleet.launch(-7000), "behind").await;
}

#[tokio::test]
async fn the_log_says_why_a_replica_stands_down_and_when_it_resumes() {
    let fleet = Fleet::new();
    let mut first = fleet.start(DAY).await;
    let second = Process::launch(&mut curfew(&fleet.redis.flags())).await;
    let logs = async |words: &str| eventually(words, async || second.log().contains(words)).await;
    logs("behind that of").await;
    first.kill();
    logs("this replica resumes").await;
}

#[tokio::test]
async fn a_lone_replica_that_jumps_away_from_redis_stands_down_until_it_jumps_back() {
    let app = Fleet::new().start(0).await;
    store_what_ends_soon(&app).await;
    app.clock.advance_ms(400 * DAY);
    await_standing_down(&app, "ahead of Redis's").await;
    app.clock.advance_ms(-400 * DAY);
    await_time(&app, 0).await;
    assert_unharmed(&app).await;
}

#[tokio::test]
async fn a_replica_that_starts_alone_is_believed_whatever_an_ended_one_said() {
    let fleet = Fleet::new();
    drop(fleet.start(0).await);
    await_time(&fleet.start(DAY).await, DAY).await;
}

#[tokio::test]
async fn an_outvoted_replica_does_not_take_over_while_the_others_restart() {
    let fleet = Fleet::new();
    let mut sound = fleet.start(0).await;
    store_what_ends_soon(&sound).await;
    let wrong = fleet.launch(400 * DAY);
    fleet.await_reports(2).await;
    sound.kill();
    await_standing_down(&wrong, "ahead of Redis's").await;
    assert_unharmed(&fleet.start(0).await).await;
}

#[tokio::test]
async fn of_many_that_start_at_once_with_different_clocks_one_serves() {
    let fleet = Fleet::new();
    let apps: Vec<_> = std::thread::scope(|scope| {
        let fleet = &fleet;
        let starts: Vec<_> = (1..=4).map(|days| scope.spawn(move || fleet.launch(days * DAY))).collect();
        starts.into_iter().map(|start| start.join().unwrap()).collect()
    });
    eventually("one has reported", async || !fleet.redis.keys("curfew:*}clocks").is_empty()).await;
    fleet.await_reports(4).await;
    let mut serving = 0;
    for app in &apps {
        serving += usize::from(app.get("/v1/admin/clock").await.status == 200);
    }
    assert_eq!(serving, 1);
}

#[tokio::test]
async fn a_jump_of_redis_clock_stops_nobody() {
    let fleet = Fleet::with_movable_redis_clock().await;
    let apps = [fleet.start(0).await, fleet.start(0).await];
    for ahead in [DAY, -HOUR] {
        fleet.redis_ahead.store(ahead, SeqCst);
        let call_both = async {
            loop {
                for app in &apps {
                    app.get("/v1/admin/clock").await.assert_ok();
                }
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            () = fleet.await_reports(2) => {}
            () = call_both => {}
        }
    }
    await_standing_down(&fleet.launch(-HOUR), "which was already serving").await;
}

#[tokio::test]
async fn a_replica_that_jumps_with_redis_yields_to_one_on_another_host() {
    let fleet = Fleet::with_movable_redis_clock().await;
    let (beside_redis, elsewhere) = (fleet.start(0).await, fleet.start(0).await);
    store_what_ends_soon(&elsewhere).await;
    fleet.redis_ahead.store(400 * DAY, SeqCst);
    beside_redis.clock.advance_ms(400 * DAY);
    await_standing_down(&beside_redis, "which was already serving").await;
    assert_unharmed(&elsewhere).await;
}

#[tokio::test]
async fn nothing_stays_bent_after_a_host_and_its_redis_were_a_day_ahead() {
    let fleet = Fleet::with_movable_redis_clock().await;
    let app = fleet.start(0).await;
    let jump = async |by| {
        let ahead = fleet.redis_ahead.fetch_add(by, SeqCst) + by;
        app.clock.advance_ms(by);
        await_time(&app, ahead).await;
    };
    let schedule = "/v1/admin/schedules/often";
    app.put_json(schedule, json!({"cron": "* * * * * *", "sweep": {}})).await.assert_ok();
    app.post("/v1/counters/closed?ttl=8h&notify=true").await.assert_ok();
    let last_run_ahead = async || {
        let run = app.get(schedule).await.json()["last_run"].take();
        if run.is_null() { 0 } else { unix_ms(&run) - Clock::system().now() }
    };

    jump(DAY).await;
    app.await_events(1).await;
    app.post("/v1/leases/page").await.assert_status(201);
    eventually("the schedule has run on the wrong day", async || last_run_ahead().await > HOUR).await;

    jump(-DAY).await;
    app.post("/v1/counters/new?ttl=10m&max=3").await.assert_ok();
    app.post("/v1/leases/page").await.assert_status(201);
    assert!(app.ttl_ms("new").await <= Some(10 * MINUTE));
    eventually("the schedule runs again", async || last_run_ahead().await < HOUR).await;
}
