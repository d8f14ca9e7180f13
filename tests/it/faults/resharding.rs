//! Slots move between the primaries of a Cluster.

use std::sync::Arc;

use serde_json::json;

use crate::support::*;

const ENTRIES: usize = 600;

async fn on_a_cluster() -> TestApp {
    let redis = Arc::new(Backend::Cluster(Cluster::start(&[])));
    let app = TestApp::builder().start_on(redis).await;
    let fields = json!({"ttl": "1h", "notify": true, "groups": ["all"]});
    app.fill("k", ENTRIES, fields).await;
    app
}

/// Starts to move each slot that `from` uses, and stops with half of its keys on either side.
fn move_halfway<'a>(from: &'a Node, to: &'a Node) -> Vec<SlotMove<'a>> {
    let begin = |slot| {
        let slot_move = SlotMove::begin(slot, from, to);
        slot_move.move_keys(slot_move.keys_left() / 2);
        slot_move
    };
    slots_in_use(from).into_iter().map(begin).collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn moving_slots_to_a_new_primary_under_load_loses_nothing() {
    let app = on_a_cluster().await;
    let cluster = app.redis.cluster();
    let newcomer = cluster.add_node();
    let load = Load::start(&app).await;

    for from in &cluster.primaries[..2] {
        for slot in slots_in_use(from) {
            SlotMove::begin(slot, from, &newcomer).finish();
        }
        assert_eq!(from.command::<u64>(&["DBSIZE"]), 0);
    }

    load.finish().await.assert_nothing_lost();
    assert_eq!(app.keys("/v1/cache?prefix=k").await.len(), ENTRIES);
    assert_eq!(app.keys("/v1/groups/all/members").await.len(), ENTRIES);
}

#[tokio::test]
async fn entries_of_a_half_moved_slot_can_be_read() {
    let app = on_a_cluster().await;
    let primaries = &app.redis.cluster().primaries;
    move_halfway(&primaries[0], &primaries[1]);

    let get = |number| json!({"op": "get", "key": format!("k{number}")});
    for result in app.batch((0..ENTRIES).map(get)).await {
        assert_fields(&result, json!({"status": 200, "text": "v"}));
    }
}

#[tokio::test]
async fn listing_of_half_moved_slots_is_whole_or_refused() {
    let app = on_a_cluster().await;
    let primaries = &app.redis.cluster().primaries;
    move_halfway(&primaries[0], &primaries[1]);

    for path in ["/v1/cache?limit=1000", "/v1/groups/all/members?limit=1000"] {
        let mut keys = std::collections::HashSet::new();
        let mut page = app.get(path).await;
        while page.status != 503 {
            let entries = page.assert_ok().array("entries");
            keys.extend(entries.iter().map(|entry| entry["key"].to_string()));
            let Some(cursor) = page.json()["cursor"].as_str().map(String::from) else {
                assert_eq!(keys.len(), ENTRIES, "{path}");
                break;
            };
            page = app.get(&format!("{path}&cursor={cursor}")).await;
        }
    }
}

#[tokio::test]
async fn events_that_fall_due_while_slots_move_are_each_recorded_once() {
    let app = on_a_cluster().await;
    let primaries = &app.redis.cluster().primaries;
    let moves = move_halfway(&primaries[0], &primaries[1]);

    app.clock.advance_ms(3_600_000);
    // Gives the recorder time to meet the half-moved slots. It may or may not get past them.
    app.get("/v1/events?wait=1s&prefix=none").await;
    moves.into_iter().for_each(SlotMove::finish);

    super::assert_one_event_each(&app, ENTRIES).await;
}
