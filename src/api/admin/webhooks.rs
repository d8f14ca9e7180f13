//! `/v1/admin/webhooks`: how far each webhook has come.

use axum::http::Method;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        http::{app::App, request::Call, respond::Json, router::Endpoint},
        schema::problem::Result,
    },
    domain::{access::Role, time::zone::Shown},
};

#[derive(Serialize, ToSchema)]
#[schema(as = Webhooks)]
struct WebhookList {
    webhooks: Vec<WebhookStatus>,
}

#[derive(Serialize, ToSchema)]
pub struct WebhookStatus {
    pub name: String,
    /// Events in the log past its place, whether or not they match its prefix.
    pub backlog: u64,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    last_success: Option<Shown>,
    /// Null once a delivery has succeeded.
    #[schema(required)]
    pub last_error: Option<String>,
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/v1/admin/webhooks", Role::Admin, webhooks)
            .named("admin", "listWebhooks", "See how far each webhook has come.")
            .ok::<WebhookList>("Those in this replica's config file."),
    ]
}

async fn webhooks(call: Call) -> Result<Json<WebhookList>> {
    Ok(Json(WebhookList { webhooks: webhook_statuses(&call.caller.app).await? }))
}

pub async fn webhook_statuses(app: &App) -> Result<Vec<WebhookStatus>> {
    let mut statuses = Vec::new();
    for webhook in &app.settings.webhooks {
        let (delivery, backlog) = app.store.webhooks.status(&webhook.name).await?;
        let last_success = delivery.last_success.map(|time| app.settings.zone.show(time));
        statuses.push(WebhookStatus {
            name: webhook.name.to_string(),
            backlog,
            last_success,
            last_error: delivery.last_error,
        });
    }
    Ok(statuses)
}
