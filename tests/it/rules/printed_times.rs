//! Times, durations and zones as Java, Python, JavaScript and Go print them by default.

use serde_json::json;

use crate::support::*;

/// Each is 09:00 in Shanghai on 4 January 2027, in a request whose `tz` is Shanghai.
const INSTANTS: &[(&str, &str)] = &[
    ("Java Instant", "2027-01-04T01:00:00Z"),
    ("Java OffsetDateTime", "2027-01-04T09:00+08:00"),
    ("Java OffsetDateTime in UTC", "2027-01-04T01:00Z"),
    ("Java ZonedDateTime", "2027-01-04T09:00+08:00[Asia/Shanghai]"),
    ("Java ZonedDateTime in UTC", "2027-01-04T01:00Z[UTC]"),
    ("Java ZonedDateTime in a container", "2027-01-04T01:00Z[Etc/UTC]"),
    ("Java ZonedDateTime at a GMT offset", "2027-01-04T09:00+08:00[GMT+08:00]"),
    ("Java LocalDateTime", "2027-01-04T09:00"),
    ("Java LocalTime", "09:00"),
    ("Java Date", "Mon Jan 04 01:00:00 UTC 2027"),
    ("Java Date at a GMT offset", "Mon Jan 04 09:00:00 GMT+08:00 2027"),
    ("Java sql.Timestamp", "2027-01-04 09:00:00.0"),
    ("Java RFC_1123_DATE_TIME", "Mon, 4 Jan 2027 09:00:00 +0800"),
    ("Jackson Date", "2027-01-04T01:00:00.000+00:00"),
    ("Jackson Instant", "1799024400.000000000"),
    ("Python datetime", "2027-01-04 09:00:00+08:00"),
    ("Python naive datetime", "2027-01-04 09:00:00"),
    ("Python time", "09:00:00"),
    ("Python time.time()", "1799024400.0"),
    ("Python time.time() * 1000", "1799024400000.0"),
    ("Python email.utils.formatdate()", "Mon, 04 Jan 2027 01:00:00 -0000"),
    ("JavaScript toISOString()", "2027-01-04T01:00:00.000Z"),
    ("JavaScript toUTCString()", "Mon, 04 Jan 2027 01:00:00 GMT"),
    ("JavaScript Date", "Mon Jan 04 2027 09:00:00 GMT+0800 (China Standard Time)"),
    ("JavaScript Date in Chinese", "Mon Jan 04 2027 09:00:00 GMT+0800 (中国标准时间)"),
    ("JavaScript Date in the west", "Sun Jan 03 2027 20:00:00 GMT-0500 (Eastern Standard Time)"),
    ("JavaScript Date.now()", "1799024400000"),
    ("Go Time", "2027-01-04 09:00:00 +0800 CST"),
    ("Go Time in a zone with no abbreviation", "2027-01-03 22:00:00 -0300 -03"),
    ("Go time.Now().Add()", "2027-01-04 01:00:00 +0000 UTC m=+46800.000012345"),
];

const DURATIONS_IN_MS: &[(&str, &str, u64)] = &[
    ("Java Duration", "PT1H30M", 5_400_000),
    ("Java Duration of days", "PT48H", 172_800_000),
    ("Java Duration under a second", "PT0.25S", 250),
    ("Java Period", "P7D", 604_800_000),
    ("Java double", "1.0E7", 10_000_000_000),
    ("Jackson Duration", "90.000000000", 90_000),
    ("Python timedelta", "1:30:00", 5_400_000),
    ("Python timedelta of a day", "1 day, 0:00:00", 86_400_000),
    ("Python timedelta of days", "2 days, 3:00:00", 183_600_000),
    ("Python timedelta under a second", "0:00:00.250000", 250),
    ("Python total_seconds()", "5400.0", 5_400_000),
    ("JavaScript number", "0.30000000000000004", 300),
    ("JavaScript Temporal.Duration", "P1DT12H", 129_600_000),
    ("Go Duration", "1h30m0s", 5_400_000),
    ("Go Duration with a fraction", "1m30.5s", 90_500),
    ("Go Duration under a second", "1.5ms", 2),
    ("Go Duration under a millisecond", "500µs", 1),
    ("Go float64", "2.592e+06", 2_592_000_000),
];

#[tokio::test]
async fn printed_instants_are_understood() {
    let app = TestApp::start().await;
    let mut wrong = Vec::new();
    for (source, text) in INSTANTS {
        // A caller that leaves `+` unescaped sends a space in its place.
        for sent in [encode(text), encode(text).replace("%2B", "+")] {
            let answer = app.get(&format!("/v1/expiry?tz=Asia/Shanghai&at={sent}")).await;
            if answer.json()["expires_at"] != "2027-01-04T09:00:00+08:00" {
                wrong.push(format!("{source} {sent}: {}", answer.text()));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn printed_durations_are_understood() {
    let app = TestApp::start().await;
    let mut wrong = Vec::new();
    for (source, text, milliseconds) in DURATIONS_IN_MS {
        let answer = app.get(&format!("/v1/expiry?ttl={}", encode(text))).await;
        if answer.json()["ttl_ms"] != *milliseconds {
            wrong.push(format!("{source} {text}: {}", answer.text()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn printed_names_of_utc_are_understood() {
    let app = TestApp::builder().flags(&["--timezone", "Asia/Tokyo"]).start().await;
    for zone in ["Z", "UTC", "Etc/UTC", "GMT", "+00:00"] {
        let answer = app.get(&format!("/v1/expiry?expires=midnight&tz={}", encode(zone))).await;
        answer.assert_deadline("2027-01-04T00:00:00Z");
    }
}

#[tokio::test]
async fn printed_values_with_no_single_meaning_are_refused() {
    let app = TestApp::start().await;
    for (parameter, text) in [
        // China, Chicago or Cuba.
        ("at", "Mon Jan 04 09:00:00 CST 2027"),
        ("at", "1/4/2027, 9:00:00 AM"),
        ("at", "Invalid Date"),
        ("at", "1799024400000000"),
        ("ttl", "-1 day, 23:00:00"),
        ("ttl", "PT-1H"),
        ("ttl", "undefined"),
        ("ttl", "None"),
        ("ttl", "null"),
        // Go's JSON for 90 seconds, in nanoseconds.
        ("ttl", "90000000000"),
        ("tz", "Local"),
    ] {
        let answer = app.put(&format!("/v1/cache/k?{parameter}={}", encode(text)), "v").await;
        answer.assert_invalid(parameter);
    }
}

#[tokio::test]
async fn json_numbers_serve_as_durations_and_instants() {
    let app = TestApp::start().await;
    for (field, number, milliseconds) in [
        ("ttl", json!(90), 90_000),
        ("ttl", json!(90.5), 90_500),
        ("at", json!(1_799_024_400), 46_800_000),
        ("at", json!(1_799_024_400.123), 46_800_123),
        ("at", json!(1_799_024_400_000_u64), 46_800_000),
    ] {
        let put = json!({"op": "put", "key": "k", "text": "v", field: number});
        assert_fields(&app.batch([put]).await[0], json!({ "ttl_ms": milliseconds }));
    }
}

#[tokio::test]
async fn python_booleans_are_understood() {
    let app = TestApp::start().await;
    for (text, notify) in [("True", true), ("False", false)] {
        app.put(&format!("/v1/cache/k?notify={text}"), "v").await.assert_ok();
        app.get("/v1/ttl/k").await.assert_fields(json!({ "notify": notify }));
    }
}
