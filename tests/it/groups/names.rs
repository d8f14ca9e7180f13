//! Group names that hold punctuation or other scripts.

use serde_json::json;

use super::tags::cut_off;
use crate::support::*;

/// Several would match each other if they were read as a glob, a Lua pattern or a URL.
const NAMES: [&str; 14] = [
    "product/42",
    "product",
    "a@b",
    "商品:42",
    "é",
    "a+b",
    "a*",
    "a.b",
    "a%b",
    "a%2Fb",
    "a/b",
    "[a",
    "{x}",
    "a/members",
];

#[tokio::test]
async fn each_name_is_its_own_group_in_queries_batches_and_paths() {
    let app = TestApp::start().await;
    for (index, name) in NAMES.iter().enumerate() {
        app.store(&format!("query{index}?groups=all,{}", encode(name))).await;
        app.fill(&format!("batch{index}:"), 1, json!({"groups": [name]})).await;
        app.store(&format!("joined{index}")).await;
        let path = format!("/v1/groups/{}", encode(name));
        app.post_json(&format!("{path}/members"), json!({"keys": [format!("joined{index}")]})).await.assert_ok();
        app.put_json(&path, json!({"expires": "hour"})).await.assert_fields(json!({"name": name}));
    }
    let mut sorted = NAMES;
    sorted.sort_unstable();
    assert_eq!(column(&app.get("/v1/groups").await.array("groups"), "name"), sorted);

    for (index, name) in NAMES.iter().enumerate() {
        let ttl = app.get(&format!("/v1/ttl/joined{index}")).await;
        ttl.assert_fields(json!({"groups": [name], "ttl_ms": HOUR}));
        let members = app.keys(&format!("/v1/groups/{}/members?limit=2", encode(name))).await;
        assert_eq!(members, [format!("batch{index}:0"), format!("joined{index}"), format!("query{index}")]);
        assert_eq!(cut_off(&app, &format!("{}/cutoff", encode(name))).await, 3, "{name}");
    }
    assert_eq!(app.index_rows("members"), 0);
}

#[tokio::test]
async fn a_slash_needs_no_encoding_in_a_query_and_the_refusal_in_a_path_says_how() {
    let app = TestApp::start().await;
    app.store("page?groups=product/42,a@b").await;
    let refusal = app.post("/v1/groups/product/42/cutoff").await;
    assert!(refusal.assert_problem(404, "no_such_route").string("detail").contains("%2F"));
    assert_eq!(cut_off(&app, "product%2F42/cutoff").await, 1);
}

#[tokio::test]
async fn a_tokens_prefixes_confine_such_names() {
    let config = "[[tokens]]\nname = 'shop'\ntoken = 'the-shop-token'\nrole = 'write'\nprefixes = ['商店/']\n";
    let app = TestApp::builder().config(config).admin_token("the-admin-token").start().await;
    let shop = app.with_token("the-shop-token");
    let (own, other) = (encode("商店/1"), encode("商品/1"));
    for group in [&own, &other] {
        app.put_json(&format!("/v1/groups/{group}"), json!({"expires": "day"})).await.assert_ok();
    }
    shop.store(&format!("{own}?groups={own}")).await;
    shop.put(&format!("/v1/cache/{own}?groups={other}"), "v").await.assert_problem(403, "forbidden");
    shop.post(&format!("/v1/groups/{other}/cutoff")).await.assert_problem(403, "forbidden");
    assert_eq!(column(&shop.get("/v1/groups").await.array("groups"), "name"), ["商店/1"]);
    shop.post(&format!("/v1/groups/{own}/cutoff")).await.assert_fields(json!({"members": 1}));
}
