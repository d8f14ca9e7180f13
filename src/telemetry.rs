//! Metrics for Prometheus, and the set-up of logs. Neither ever holds a key's name.

use std::{io::IsTerminal, time::Duration};

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use tracing_subscriber::EnvFilter;

use crate::domain::{sweep::State, time::zone};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn start_logging(format: LogFormat) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}

type LabelSet = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    requests: Family<LabelSet, Counter>,
    latency: Family<LabelSet, Histogram, fn() -> Histogram>,
    round_trips: Counter,
    round_trip_jobs: Counter,
    sweeps: Family<LabelSet, Counter>,
    pub hits: Counter,
    pub misses: Counter,
    pub unchecked_reads: Counter,
    pub local_cache_bytes: Gauge,
    pub pool_open: Gauge,
    pub pool_busy: Gauge,
    pub lane_queue: Gauge,
    pub sweep_keys: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("curfew");
        macro_rules! registered {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, metric.clone());
                metric
            }};
        }
        let build =
            registered!("build_info", "Always 1; the labels give the versions", Family::<LabelSet, Gauge>::default());
        let versions =
            vec![("version", env!("CARGO_PKG_VERSION").into()), ("tzdb", zone::database_version().to_string())];
        build.get_or_create(&versions).set(1);
        let buckets: fn() -> Histogram = || Histogram::new(exponential_buckets(0.000_125, 2.0, 16));
        Self {
            requests: registered!("http_requests", "Requests answered", Family::default()),
            latency: registered!(
                "http_request_duration_seconds",
                "Time to answer",
                Family::new_with_constructor(buckets)
            ),
            hits: registered!("cache_hits", "Reads that found their entry", Counter::default()),
            misses: registered!("cache_misses", "Reads that did not", Counter::default()),
            unchecked_reads: registered!(
                "cache_unchecked_reads",
                "Reads that max_age spared asking Redis",
                Counter::default()
            ),
            local_cache_bytes: registered!("local_cache_bytes", "Memory that local copies take", Gauge::default()),
            pool_open: registered!("pool_connections", "Open connections to Redis", Gauge::default()),
            pool_busy: registered!("pool_connections_busy", "Connections in a round trip", Gauge::default()),
            lane_queue: registered!("lane_queue", "Jobs waiting for a lane", Gauge::default()),
            round_trips: registered!("lane_round_trips", "Round trips to Redis", Counter::default()),
            round_trip_jobs: registered!("lane_jobs", "Jobs that shared those round trips", Counter::default()),
            sweeps: registered!("sweeps", "Sweeps that ended on this replica", Family::default()),
            sweep_keys: registered!(
                "sweep_keys_changed",
                "Keys that this replica's sweeps changed",
                Counter::default()
            ),
            registry,
        }
    }
}

impl Metrics {
    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }

    pub fn round_trip(&self, jobs: usize) {
        self.round_trips.inc();
        self.round_trip_jobs.inc_by(jobs as u64);
    }

    pub fn sweep_finished(&self, state: State) {
        self.sweeps.get_or_create(&vec![("state", format!("{state:?}").to_lowercase())]).inc();
    }

    pub fn route(&self, method: &str, route: &str) -> RouteMetrics {
        let labels = vec![("method", method.to_owned()), ("route", route.to_owned())];
        RouteMetrics {
            requests: self.requests.clone(),
            latency: self.latency.clone(),
            labels,
            seen: Default::default(),
        }
    }
}

/// Values read for one scrape. Nothing keeps them, so a series whose value is no longer known disappears.
pub struct Readings(Registry);

impl Default for Readings {
    fn default() -> Self {
        Self(Registry::with_prefix("curfew"))
    }
}

impl Readings {
    pub fn gauge(&mut self, name: &str, help: &str, value: f64) {
        self.0.register(name, help, ConstGauge::new(value));
    }

    pub fn gauges(&mut self, name: &str, help: &str, series: impl Iterator<Item = (LabelSet, u64)>) {
        let family = Family::<LabelSet, Gauge>::default();
        series.for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value.cast_signed()));
        self.0.register(name, help, family);
    }

    pub fn counters(&mut self, name: &str, help: &str, series: impl Iterator<Item = (LabelSet, u64)>) {
        let family = Family::<LabelSet, Counter>::default();
        series.for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        self.0.register(name, help, family);
    }

    /// Without the closing line, which `Metrics::encode` writes.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode_registry(&mut text, &self.0).expect("a string takes any text");
        text
    }
}

/// One route's metrics on one thread. It keeps what it has looked up, so a request hashes no labels.
pub struct RouteMetrics {
    requests: Family<LabelSet, Counter>,
    latency: Family<LabelSet, Histogram, fn() -> Histogram>,
    labels: LabelSet,
    seen: parking_lot::Mutex<Vec<(u16, Counter, Histogram)>>,
}

impl RouteMetrics {
    pub fn answered(&self, status: u16, took: Duration) {
        let mut seen = self.seen.lock();
        let place = seen.iter().position(|&(known, ..)| known == status).unwrap_or_else(|| {
            let with_status = [&self.labels[..], &[("status", status.to_string())]].concat();
            seen.push((
                status,
                self.requests.get_or_create_owned(&with_status),
                self.latency.get_or_create_owned(&self.labels),
            ));
            seen.len() - 1
        });
        let (_, requests, latency) = &seen[place];
        requests.inc();
        latency.observe(took.as_secs_f64());
    }
}
