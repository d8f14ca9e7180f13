//! Delivers events to one webhook, signed as the Standard Webhooks specification says.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::hmac;
use backon::{BackoffBuilder, ExponentialBuilder};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use reqwest::{Client, StatusCode, header::CONTENT_TYPE, redirect};

use crate::{
    domain::{
        event::{Event, EventId, Webhook},
        json::EventJson,
    },
    store::{
        Result, Store, StoreError,
        events::{Delivery, Reading},
        records::Claim,
    },
};

const CLAIM_EVERY: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_EVENTS: usize = 500;
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_delay(Duration::from_secs(30))
    .without_max_times();

#[derive(serde::Serialize)]
struct Payload<'a> {
    events: Vec<EventJson<'a>>,
}

pub struct Courier {
    store: Arc<Store>,
    webhook: Webhook,
    client: Client,
}

impl Courier {
    pub fn new(store: Arc<Store>, webhook: Webhook) -> anyhow::Result<Self> {
        let agent = concat!("curfew/", env!("CARGO_PKG_VERSION"));
        let client = Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT).user_agent(agent).build()?;
        Ok(Self { store, webhook, client })
    }

    pub async fn run(self) {
        loop {
            if let Ok(Some(claim)) = self.store.webhooks.claim(&self.webhook.name).await
                && let Err(error) = self.deliver_while_held(claim).await
            {
                tracing::warn!(webhook = &*self.webhook.name, "deliveries pause: {error}");
            }
            tokio::time::sleep(CLAIM_EVERY).await;
        }
    }

    async fn deliver_while_held(&self, mut claim: Claim<Delivery>) -> Result<()> {
        let mut limit = MAX_EVENTS;
        loop {
            let cursor = claim.data().cursor;
            let reading = match claim.keep_during(self.next_events(cursor, limit)).await? {
                // Only a webhook that was out of the config file for a while can have been overtaken.
                Err(StoreError::CursorExpired) => claim.keep_during(self.next_events(None, limit)).await??,
                reading => reading?,
            };
            if reading.events.is_empty() || self.deliver(&mut claim, &reading.events).await? {
                claim.data().cursor = Some(reading.cursor);
                claim.save().await?;
                limit = (limit + 1).min(MAX_EVENTS);
            } else {
                limit = reading.events.len() / 2;
            }
        }
    }

    /// Returns once the cursor has moved, if only past events that the webhook does not want.
    async fn next_events(&self, cursor: Option<EventId>, limit: usize) -> Result<Reading> {
        loop {
            let reading = self.store.events.read(cursor, limit, |key| key.starts_with(&self.webhook.prefix)).await?;
            if Some(reading.cursor) != cursor {
                return Ok(reading);
            }
            self.store.events.grows_past(reading.cursor).await;
        }
    }

    /// Tries until the receiver has the events. False if they are too many for it, which no retry would mend.
    async fn deliver(&self, claim: &mut Claim<Delivery>, events: &[Event]) -> Result<bool> {
        // The same for every attempt, so that the receiver can tell a repeat.
        let id = format!("msg_{}_{}", events[0].id, events[events.len() - 1].id);
        let payload = Payload { events: events.iter().map(EventJson::from).collect() };
        let body = Bytes::from(serde_json::to_vec(&payload).expect("events are plain data"));
        for pause in BACKOFF.build() {
            let why = match claim.keep_during(self.post(&id, body.clone())).await? {
                Ok(status) if status.is_success() => break,
                Ok(StatusCode::PAYLOAD_TOO_LARGE) if events.len() > 1 => return Ok(false),
                Ok(status) => format!("the receiver answered {status}"),
                // The URL may hold a secret.
                Err(error) => format!("{:#}", anyhow::Error::from(error.without_url())),
            };
            tracing::warn!(webhook = &*self.webhook.name, "delivery failed: {why}");
            claim.data().last_error = Some(why);
            claim.save().await?;
            claim.keep_during(tokio::time::sleep(pause)).await?;
        }
        let delivery = claim.data();
        (delivery.last_success, delivery.last_error) = (Some(self.store.namespace.now()), None);
        Ok(true)
    }

    async fn post(&self, id: &str, body: Bytes) -> reqwest::Result<StatusCode> {
        let timestamp = self.store.namespace.now() / 1000;
        let mut signature = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, &self.webhook.key));
        signature.update(format!("{id}.{timestamp}.").as_bytes());
        signature.update(&body);
        let request = (self.client.post(self.webhook.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature.sign())));
        Ok(request.body(body).send().await?.status())
    }
}
