//! A sequence beside a third replica, whose clock jumps away and comes back.

use curfew::Clock;

use super::driver::Driver;
use super::step::Step;
use super::wire;
use crate::support::*;

/// A replica whose clock runs on from the model's time. Unlike a standing clock, it is compared with the others'.
async fn checked_replica(driver: &Driver) -> TestApp {
    let clock = Clock::adjustable();
    clock.advance_ms(driver.model.now - clock.now());
    let app = TestApp::builder().flags(&["--event-retention", "1000d"]).launch(driver.app().redis.clone(), clock);
    app.ready().await;
    app
}

#[tokio::test]
async fn replica_with_a_wrong_clock_changes_nothing_in_a_random_sequence() {
    let seed = super::seeds().start;
    let mut driver = Driver::start(seed).await;
    driver.run(60).await;
    let sound = checked_replica(&driver).await;
    let wrong = checked_replica(&driver).await;

    for jump in [2 * DAY, -2 * DAY] {
        wrong.clock.advance_ms(jump);
        // Until it has noticed, it goes on from the time before the jump.
        eventually("it stands down", async || wrong.get("/v1/admin/clock").await.status == 503).await;
        for _ in 0..60 {
            for (turn, step) in driver.draw() {
                match &step {
                    // Running clocks cannot follow a jump, and a sweep that they ran would count its rule by them.
                    Step::JumpTo(_) | Step::Sweep(_) => continue,
                    Step::Single(key, call) => {
                        let refused = wire::send_alone(&wrong, &driver.tokens.operation(key, call)).await;
                        assert_eq!(refused["status"], 503, "{refused}");
                    }
                    _ => {}
                }
                driver.take(turn, step).await;
            }
        }
        wrong.clock.advance_ms(-jump);
        wrong.ready().await;
        assert!(wrong.keys("/v1/cache").await.iter().eq(driver.model.entries.keys()));
        driver.take(0, Step::ReadEvents).await;
    }

    drop((wrong, sound));
    driver.run(60).await;
    driver.finish().await;
}
