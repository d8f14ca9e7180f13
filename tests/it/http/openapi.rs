//! The OpenAPI document: one version of it, and true to the routes.

use serde_json::Value;

use crate::support::*;

/// One operation of the document.
#[derive(Debug)]
pub struct Operation {
    pub method: String,
    /// With its placeholders, as in `/v1/cache/{key}`.
    pub path: String,
}

impl Operation {
    /// Every operation under `/v1`.
    pub fn all() -> Vec<Self> {
        let document: Value = serde_json::from_str(&curfew::openapi_json()).unwrap();
        let mut operations = Vec::new();
        for (path, item) in document["paths"].as_object().unwrap() {
            for method in ["get", "head", "put", "post", "patch", "delete"] {
                if path.starts_with("/v1/") && item.get(method).is_some() {
                    let (method, path) = (method.to_uppercase(), path.clone());
                    operations.push(Self { method, path });
                }
            }
        }
        assert!(operations.len() >= 30, "{operations:?}");
        operations
    }

    /// The path with `name` for its placeholder, if it has one.
    pub fn path_with(&self, name: &str) -> String {
        match (self.path.split_once('{'), self.path.split_once('}')) {
            (Some((before, _)), Some((_, after))) => format!("{before}{name}{after}"),
            _ => self.path.clone(),
        }
    }
}

#[tokio::test]
async fn committed_printed_and_served_documents_are_the_same() {
    let committed = include_str!("../../../openapi/openapi.json");
    let printed = Process::run(&mut curfew(&["openapi"])).await.stdout;
    assert!(printed == committed, "run `cargo run -- openapi > openapi/openapi.json`");
    let served = TestApp::start().await.get("/openapi.json").await;
    assert_eq!(served.json(), serde_json::from_str::<Value>(committed).unwrap());
}

#[tokio::test]
async fn every_documented_operation_exists_and_refuses_an_unknown_parameter() {
    let app = TestApp::start().await;
    for operation in Operation::all() {
        let path = format!("{}?colour=red", operation.path_with("1"));
        let answer = app.request(&operation.method, &path).await;
        assert_eq!(answer.status, 400, "{operation:?}: {answer:?}");
        if operation.method != "HEAD" {
            answer.assert_invalid("colour");
        }
    }
}

#[tokio::test]
async fn swagger_ui_is_served_from_the_binary() {
    let app = TestApp::start().await;
    assert!(app.get("/docs/").await.assert_ok().text().contains("swagger-ui-bundle.js"));
    app.get("/docs/swagger-ui-bundle.js").await.assert_ok();
    let initializer = app.get("/docs/swagger-initializer.js").await;
    assert!(initializer.assert_ok().text().contains("openapi.json"));
    assert!(app.get("/docs").await.header("location").ends_with("docs/"));
}
