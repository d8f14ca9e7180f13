//! Requests, hits and misses for each token's name. Only admins see them, so they are kept apart from other metrics.

use prometheus_client::{
    encoding::text::encode_registry,
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

type ByToken = Family<[(&'static str, String); 1], Counter>;

/// The whole replica's counts.
pub struct UsageByToken {
    registry: Registry,
    families: [ByToken; 3],
}

/// One name's counts. They go on across reloads of the config file.
pub struct TokenUsage {
    pub requests: Counter,
    pub hits: Counter,
    pub misses: Counter,
}

impl Default for UsageByToken {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("curfew_token");
        let families = [
            ("requests", "Requests that came with this token"),
            ("hits", "This token's reads that found their entry"),
            ("misses", "This token's reads that did not"),
        ];
        let families = families.map(|(name, help)| {
            let family = ByToken::default();
            registry.register(name, help, family.clone());
            family
        });
        Self { registry, families }
    }
}

impl UsageByToken {
    pub fn of(&self, name: &str) -> TokenUsage {
        let label = [("token", name.to_owned())];
        let [requests, hits, misses] = self.families.each_ref().map(|family| family.get_or_create_owned(&label));
        TokenUsage { requests, hits, misses }
    }

    /// OpenMetrics text without its last line, `# EOF`, so that other metrics can follow.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        encode_registry(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}
