//! `/v1/admin/webhooks` and `/v1/admin/events`: how far each webhook has come, moving one, and freeing the log.

use axum::http::Method;
use futures_util::future::try_join_all;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        http::{
            app::App,
            request::{Call, NAME, SMALL_BODY_BYTES},
            respond::Json,
            router::Endpoint,
        },
        schema::{
            endpoint::Takes,
            fields::Fields,
            param::{Kind, Param, Shape, Typed},
            problem::{Code, Problem, Result},
        },
    },
    domain::{
        access::Role,
        event::{EventId, Place},
        time::zone::Shown,
    },
    store::events::{Bounds, Refused},
};

const AFTER: Typed<Place, Place> =
    Param::new("after", Kind::Text, "The webhook goes on after this: an event's id, a cursor, `oldest` or `now`.")
        .parsed(Place::parse)
        .required();
static CURSOR: Shape = Shape { name: "WebhookCursor", fields: &[&[AFTER.param]] };
const THROUGH: Typed<Place, Place> =
    Param::new("through", Kind::Text, "The last event to delete: its id, a cursor or `now`. `0-0` is before all.")
        .example("0-0")
        .parsed(Place::parse)
        .required();

#[derive(Serialize, ToSchema)]
#[schema(as = Webhooks)]
struct WebhookList {
    webhooks: Vec<WebhookStatus>,
}

#[derive(Serialize, ToSchema)]
pub struct WebhookStatus {
    pub name: String,
    /// Its place in the log.
    cursor: String,
    /// Events in the log past its place, whether or not they match its prefix.
    pub backlog: u64,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    last_success: Option<Shown>,
    /// Null once a delivery has succeeded.
    #[schema(required)]
    pub last_error: Option<String>,
    /// Null unless the receiver is refusing a delivery of one event.
    #[schema(required)]
    pub refused_event: Option<Refused>,
}

#[derive(Serialize, ToSchema)]
struct DeletedEvents {
    deleted: u64,
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/v1/admin/webhooks", Role::Admin, webhooks)
            .named("admin", "listWebhooks", "See how far each webhook has come.")
            .ok::<WebhookList>("Those in this replica's config file."),
        Endpoint::new(Method::PUT, "/v1/admin/webhooks/{name}/cursor", Role::Admin, set_cursor)
            .named(
                "admin",
                "setWebhookCursor",
                "Move a webhook of the config file in the log. It skips events, or gets them again.",
            )
            .path(NAME.example("swagger-demo"))
            .takes(Takes::Json(&CURSOR, r#"{"after": "now"}"#))
            .ok::<WebhookStatus>("The webhook.")
            .fails(&[Code::NotFound, Code::CursorExpired]),
        Endpoint::new(Method::DELETE, "/v1/admin/events", Role::Admin, delete_events)
            .named("admin", "deleteEvents", "Delete the oldest events. Webhooks that do not have them yet skip them.")
            .query(&[&[THROUGH.param]])
            .ok::<DeletedEvents>("How many there were."),
    ]
}

async fn webhooks(call: Call) -> Result<Json<WebhookList>> {
    Ok(Json(WebhookList { webhooks: webhook_statuses(&call.caller.app).await? }))
}

fn configured(app: &App) -> Vec<String> {
    app.settings.live.webhooks.borrow().iter().map(|webhook| webhook.name.to_string()).collect()
}

pub async fn webhook_statuses(app: &App) -> Result<Vec<WebhookStatus>> {
    try_join_all(configured(app).into_iter().map(|name| status(app, name))).await
}

async fn status(app: &App, name: String) -> Result<WebhookStatus> {
    let (delivery, backlog) = app.store.webhooks.status(&name).await?;
    Ok(WebhookStatus {
        name,
        cursor: delivery.cursor.unwrap_or_default().to_string(),
        backlog,
        last_success: delivery.last_success.map(|time| app.settings.zone.show(time)),
        last_error: delivery.last_error,
        refused_event: delivery.refused,
    })
}

/// A place past the log's end is a mistake, and a webhook moved there would skip events that are yet to come.
fn resolve(bounds: Bounds, place: Place, parameter: &Param) -> Result<EventId> {
    let id = bounds.resolve(place);
    let why = || format!("{id} is past the log's last event, {}; send an event's id or `now`", bounds.last);
    (id <= bounds.last).then_some(id).ok_or_else(|| Problem::invalid(parameter.name, why()))
}

async fn set_cursor(mut call: Call) -> Result<Json<WebhookStatus>> {
    let name = call.name()?.to_string();
    let body = call.body(SMALL_BODY_BYTES).await?;
    let after = Fields::from_json(&body, CURSOR.fields)?.get(&AFTER)?;
    let app = &call.caller.app;
    if !configured(app).contains(&name) {
        return Err(Code::NotFound.because("no webhook in this replica's config file has this name"));
    }
    let bounds = app.store.events.bounds().await?;
    let cursor = resolve(bounds, after, &AFTER.param)?;
    if cursor < bounds.trimmed {
        return Err(
            Code::CursorExpired.because("events after that place have been dropped; send `oldest` for all the rest")
        );
    }
    app.store.webhooks.set_cursor(&name, cursor).await?;
    Ok(Json(status(app, name).await?))
}

async fn delete_events(call: Call) -> Result<Json<DeletedEvents>> {
    let place = call.query.get(&THROUGH)?;
    let store = call.store();
    let through = resolve(store.events.bounds().await?, place, &THROUGH.param)?;
    Ok(Json(DeletedEvents { deleted: store.webhooks.drop_events(through).await? }))
}
