//! The tables of flags and errors in docs/reference.md list what the code has, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use clap::CommandFactory;
use serde_json::Value;

use super::openapi::Operation;
use crate::support::*;

const REFERENCE: &str = include_str!("../../../docs/reference.md");

/// The cells of each row of the first table under `heading`, without the table's own header.
fn table(heading: &str) -> Vec<Vec<&'static str>> {
    let section = REFERENCE.lines().skip_while(|line| *line != heading);
    let rows = section.skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    rows.skip(2).map(|row| row.trim_matches('|').split('|').map(str::trim).collect()).collect()
}

/// The parts of `text` that are between backticks.
fn code_spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

#[track_caller]
fn assert_same(documented: BTreeSet<String>, actual: BTreeSet<String>) {
    let missing: Vec<_> = actual.difference(&documented).collect();
    let extra: Vec<_> = documented.difference(&actual).collect();
    assert!(documented == actual, "docs/reference.md lacks {missing:?}, and the code lacks {extra:?}");
}

#[test]
fn flags_table_has_every_flag_with_its_default() {
    let documented: BTreeMap<_, _> =
        table("## Flags").iter().map(|row| (row[0].trim_matches('`').to_owned(), row[1])).collect();
    let command = curfew::Flags::command();
    let flags: BTreeMap<_, _> =
        command.get_arguments().filter_map(|flag| Some((format!("--{}", flag.get_long()?), flag))).collect();
    assert_same(documented.keys().cloned().collect(), flags.keys().cloned().collect());
    for (name, flag) in flags {
        if let [default] = flag.get_default_values() {
            assert_eq!(documented[&name], format!("`{}`", default.display()), "the default of {name}");
        }
    }
}

#[tokio::test]
async fn errors_table_has_every_code_with_its_status() {
    let (mut documented_codes, mut documented) = (BTreeSet::new(), BTreeSet::new());
    for row in table("## Errors") {
        documented_codes.extend(code_spans(row[1]).map(str::to_owned));
        documented.extend(code_spans(row[1]).map(|code| format!("{} {code}", row[0])));
    }

    let document: Value = serde_json::from_str(&curfew::openapi_json()).unwrap();
    let codes: BTreeSet<String> =
        serde_json::from_value(document["components"]["schemas"]["ProblemCode"]["enum"].clone()).unwrap();
    assert_same(documented_codes, codes.clone());

    // The description of each failure names its codes.
    let mut actual = BTreeSet::new();
    for Operation { method, path } in Operation::all() {
        let responses = document["paths"][path][method.to_lowercase()]["responses"].as_object().unwrap();
        for (status, response) in responses.iter().filter(|(status, _)| status.starts_with(['4', '5'])) {
            let named = code_spans(response["description"].as_str().unwrap()).filter(|span| codes.contains(*span));
            actual.extend(named.map(|code| format!("{status} {code}")));
        }
    }
    // A wrong path or method belongs to no operation, so the service itself gives those two statuses.
    let app = TestApp::start().await;
    for answer in [app.get("/v1/nowhere").await, app.request("PATCH", "/v1/batch").await] {
        actual.insert(format!("{} {}", answer.status, answer.json()["code"].as_str().unwrap()));
    }
    assert_same(documented, actual);
}
