//! Delivers events to the config file's webhooks, signed as the Standard Webhooks specification says.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::hmac;
use backon::{BackoffBuilder, ExponentialBuilder};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use reqwest::{Client, StatusCode, header::CONTENT_TYPE, redirect};
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    domain::event::{Place, Webhook},
    store::{
        Result, Store, StoreError,
        events::{Delivery, LogReader, PageSize, Reading, Refused},
        records::Claim,
    },
};

const CLAIM_EVERY: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(15);
const LARGEST: PageSize = PageSize { events: 500, bytes: 4 << 20 };
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(Duration::from_secs(30)).without_max_times();

/// Keeps one courier running for each webhook, as the config file changes.
pub async fn run(store: Arc<Store>, mut configured: watch::Receiver<Vec<Webhook>>) {
    let mut couriers = JoinSet::new();
    let mut running = Vec::<(Webhook, DropGuard)>::new();
    loop {
        let webhooks = configured.borrow_and_update().clone();
        running.retain(|(webhook, _)| webhooks.contains(webhook));
        while couriers.try_join_next().is_some() {}
        for webhook in webhooks {
            if running.iter().any(|(known, _)| *known == webhook) {
                continue;
            }
            match Courier::new(store.clone(), webhook.clone()) {
                Ok(courier) => {
                    let stop = CancellationToken::new();
                    couriers.spawn(courier.run(stop.clone()));
                    running.push((webhook, stop.drop_guard()));
                }
                Err(error) => tracing::error!(webhook = &*webhook.name, "deliveries cannot start: {error:#}"),
            }
        }
        if configured.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}

struct Courier {
    store: Arc<Store>,
    webhook: Webhook,
    client: Client,
}

impl Courier {
    fn new(store: Arc<Store>, webhook: Webhook) -> anyhow::Result<Self> {
        let agent = concat!("curfew/", env!("CARGO_PKG_VERSION"));
        let client = Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT).user_agent(agent).build()?;
        Ok(Self { store, webhook, client })
    }

    async fn run(self, stop: CancellationToken) {
        while !stop.is_cancelled() {
            if let Ok(Some(mut claim)) = self.store.webhooks.claim(&self.webhook.name).await {
                if let Some(Err(error)) = stop.run_until_cancelled(self.deliver_while_held(&mut claim)).await {
                    tracing::warn!(webhook = &*self.webhook.name, "deliveries pause: {error}");
                }
                // If this fails, the claim runs out by itself.
                let _ = self.store.webhooks.let_go(claim).await;
            }
            tokio::time::sleep(CLAIM_EVERY).await;
        }
    }

    async fn reader(&self, after: Place) -> Result<LogReader> {
        let prefix = self.webhook.prefix.clone();
        LogReader::open(&self.store.events, after, move |key| key.starts_with(&prefix)).await
    }

    async fn deliver_while_held(&self, claim: &mut Claim<Delivery>) -> Result<()> {
        let mut reader = self.reader(claim.data().cursor.map_or(Place::Oldest, Place::After)).await?;
        let mut amount = LARGEST;
        loop {
            let start = reader.cursor();
            let reading = match claim.keep_during(read_on(&mut reader, amount)).await? {
                // The webhook was out of the config file for a while, or an operator has deleted events.
                Err(StoreError::CursorExpired) => {
                    reader = self.reader(Place::Oldest).await?;
                    continue;
                }
                reading => reading?,
            };
            if claim.data().last_success.is_none() {
                // This fails if an import has brought the webhook's place, with events that it already has.
                claim.save().await?;
            }
            let (count, end) = (reading.events.len(), reading.cursor);
            if count == 0 || self.deliver(claim, reading).await? {
                claim.data().move_to(end);
                amount.events = (amount.events + 1).min(LARGEST.events);
            } else {
                reader.rewind(start);
                amount.events = count / 2;
            }
            claim.save().await?;
        }
    }

    /// Tries until the receiver has the events. False if it refuses several with a 4xx: they may be too many for it, or
    /// one may be bad, and no retry would mend either.
    async fn deliver(&self, claim: &mut Claim<Delivery>, reading: Reading) -> Result<bool> {
        let (first, last) = (&reading.events[0], &reading.events[reading.events.len() - 1]);
        // The same for every attempt, so that the receiver can tell a repeat.
        let id = format!("msg_{}_{}", first.id, last.id);
        let alone = (first.id == last.id).then(|| Refused { id: first.id.to_string(), key: first.key.to_string() });
        let mut body = br#"{"events":["#.to_vec();
        reading.json_items().for_each(|item| body.extend_from_slice(&item));
        body.extend(b"]}");
        let body = Bytes::from(body);
        for pause in BACKOFF.build() {
            let (why, refused) = match claim.keep_during(self.post(&id, body.clone())).await? {
                Ok(status) if status.is_success() => break,
                Ok(status) if status.is_client_error() && alone.is_none() => {
                    if status == StatusCode::TOO_MANY_REQUESTS {
                        tokio::time::sleep(FIRST_PAUSE).await;
                    }
                    return Ok(false);
                }
                Ok(status) => (format!("the receiver answered {status}"), alone.clone()),
                // The URL may hold a secret.
                Err(error) => (format!("{:#}", anyhow::Error::from(error.without_url())), None),
            };
            tracing::warn!(webhook = &*self.webhook.name, "delivery failed: {why}");
            let delivery = claim.data();
            (delivery.last_error, delivery.refused) = (Some(why), refused);
            claim.save().await?;
            claim.keep_during(tokio::time::sleep(pause)).await?;
            // This fails if an operator has moved the webhook meanwhile, so that skipped events are not sent again.
            claim.save().await?;
        }
        claim.data().last_success = Some(self.store.namespace.now());
        Ok(true)
    }

    async fn post(&self, id: &str, body: Bytes) -> reqwest::Result<StatusCode> {
        let timestamp = self.store.namespace.clock.real_now() / 1000;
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

/// Returns once the reader has moved, if only past events that the webhook does not want.
async fn read_on(reader: &mut LogReader, amount: PageSize) -> Result<Reading> {
    let start = reader.cursor();
    loop {
        let reading = reader.read(amount).await?;
        if reading.cursor != start {
            return Ok(reading);
        }
        reader.more().await?;
    }
}
