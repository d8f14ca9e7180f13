//! `/v1/admin/export` and `/v1/admin/import`: the whole namespace as JSON Lines.

use axum::{
    body::Body,
    http::{HeaderValue, Method},
    response::Response,
};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use crate::{
    api::{
        http::{request::Call, respond, router::Endpoint},
        schema::{
            endpoint::{Gives, Takes},
            problem::{Code, Problem, Result},
        },
    },
    domain::{access::Role, time::duration::TEN_YEARS},
    store::{
        StoreError,
        backup::{self, ImportError, Imported},
    },
};

const JSON_LINES: &str = "application/x-ndjson";
/// Any namespace takes it, and none is changed by it.
const EMPTY_EXPORT: &str = r#"{"type":"export","line":1,"version":1,"id":"example"}
{"type":"end","line":2,"lines":1}
"#;
const GO_ON: &str = "send the same file again, and the import goes on where it stopped";

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/v1/admin/export", Role::Admin, export)
            .named(
                "admin",
                "exportNamespace",
                "Back up the whole namespace. It is a snapshot only if writes have stopped.",
            )
            .answers(200, "JSON Lines. The last line, of type `end`, counts the others.", Gives::Text(JSON_LINES), &[]),
        Endpoint::new(Method::POST, "/v1/admin/import", Role::Admin, import)
            .named(
                "admin",
                "importNamespace",
                "Restore an export. The namespace must be empty, or hold part or all of the same export.",
            )
            .takes(Takes::File(JSON_LINES, EMPTY_EXPORT))
            .ok::<Imported>("What this call stored.")
            .fails(&[Code::NamespaceNotEmpty, Code::EvictionUnsafe, Code::OutOfMemory]),
    ]
}

async fn export(call: Call) -> Result<Response> {
    let (sender, mut pieces) = mpsc::channel(2);
    let caller = call.caller.clone();
    let writing = tokio::spawn(async move {
        tokio::select! {
            outcome = backup::export(&caller.app.store, sender) => outcome,
            () = caller.wait(TEN_YEARS) => {
                Err(StoreError::Unavailable("the replica is stopping, or the token was withdrawn".into()))
            }
        }
    });
    let outcome = async { writing.await.unwrap_or_else(|panic| Err(StoreError::Unavailable(panic.to_string()))) };
    // Wait for the first piece, so that an outage gets its status.
    let first = match pieces.recv().await {
        Some(first) => first,
        None => return Err(outcome.await.expect_err("an export has lines").into()),
    };
    // An error in the body makes hyper break the connection, which every HTTP client reports.
    let failure = stream::once(outcome).filter_map(|outcome| {
        std::future::ready(outcome.inspect_err(|error| tracing::warn!("an export broke off: {error}")).err().map(Err))
    });
    let rest = stream::poll_fn(move |context| pieces.poll_recv(context));
    let mut response =
        respond::typed(JSON_LINES, Body::from_stream(stream::iter([first]).chain(rest).map(Ok).chain(failure)));
    // nginx would otherwise spool the whole file to its disk.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    Ok(response)
}

async fn import(mut call: Call) -> Result<Response> {
    let caller = call.caller.clone();
    let upload = stream::unfold(&mut call, |call| async move {
        let piece = match call.upload.next_chunk().await {
            _ if call.caller.confirm().is_err() => Err("the token was withdrawn".into()),
            Ok(piece) => Ok(piece?),
            Err(_) => Err("the upload broke off, or paused for over 10 s".to_owned()),
        };
        Some((piece, call))
    });
    let store = &caller.app.store;
    let outcome = backup::import(&store.namespace, upload.boxed()).await;
    caller.confirm()?;
    match outcome {
        Ok(imported) => Ok(respond::json(&imported)),
        Err(ImportError::Damaged { line: 1, why }) => Err(Code::InvalidRequest.because(format!("line 1: {why}"))),
        Err(ImportError::Damaged { line, why }) => Err(Code::InvalidRequest.because(format!(
            "line {line}: {why}. The lines before it are imported; send a whole copy of the file to go on from there"
        ))),
        Err(ImportError::NotEmpty(what)) => Err(Code::NamespaceNotEmpty
            .because(format!("this namespace {what}; import into an empty one, such as a new --namespace"))),
        // As an error, its detail would be replaced by the cause alone.
        Err(ImportError::Store(StoreError::Full)) => {
            let cause = store.reports.explain_full().await;
            let detail = format!("{}. Then {GO_ON}", cause.trim_end_matches('.'));
            Ok(Code::OutOfMemory.because(detail).into_response())
        }
        Err(ImportError::Store(StoreError::Unknown(why))) => {
            Err(Code::OutcomeUnknown.because(format!("{why}; {GO_ON}")))
        }
        Err(ImportError::Store(error)) => Err(Problem::from(error)),
    }
}
