//! The text that `INFO` answers. Managed services block `CONFIG`, so all that can come from here does.

use std::str::FromStr;

use crate::domain::eviction;

#[derive(Clone, Debug, Default)]
pub struct Info(pub String);

impl Info {
    pub fn text(&self, field: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).map(str::trim)
    }

    pub fn number<T: FromStr>(&self, field: &str) -> Option<T> {
        self.text(field)?.parse().ok()
    }

    /// Valkey gives 7.2.4 here, the Redis version that it is compatible with.
    pub fn redis_version(&self) -> Option<(u32, u32)> {
        self.version("redis_version")
    }

    fn version(&self, field: &str) -> Option<(u32, u32)> {
        let mut parts = self.text(field)?.split('.').map(str::parse);
        parts.next()?.ok().zip(parts.next()?.ok())
    }

    /// `CLIENT NO-TOUCH` exists from 7.2, but some releases before these crash when such a client names a key in a
    /// moving slot or wakes a blocked client (Redis pull request 14415, Valkey pull request 2347).
    pub fn has_safe_no_touch(&self) -> bool {
        self.redis_version() >= Some((8, 4)) || self.version("valkey_version") >= Some((9, 0))
    }

    pub fn is_primary(&self) -> bool {
        self.text("role") == Some("master")
    }

    /// How many keys the database has, and how many of them have a TTL.
    pub fn keys(&self, database: i64) -> Option<(u64, u64)> {
        let Some(counts) = self.text(&format!("db{database}")) else {
            return self.0.contains("# Keyspace").then_some((0, 0));
        };
        let count = |name| counts.split(',').find_map(|pair| pair.strip_prefix(name)?.parse().ok());
        count("keys=").zip(count("expires="))
    }

    pub fn describe(&self, address: &str, database: i64) -> eviction::NodeReport {
        let policy = self.text("maxmemory_policy");
        let valkey_version = self.text("valkey_version");
        let keys = self.keys(database);
        eviction::NodeReport {
            address: address.to_owned(),
            server: if valkey_version.is_some() { "valkey" } else { "redis" }.into(),
            version: valkey_version.or(self.text("redis_version")).map(str::to_owned),
            policy: policy.map(str::to_owned),
            meaning: eviction::meaning(policy),
            max_memory: self.number("maxmemory"),
            used_memory: self.number("used_memory"),
            keys: keys.map(|(all, _)| all),
            keys_without_expiry: keys.map(|(all, with_ttl)| all.saturating_sub(with_ttl)),
            evicted_keys: self.number("evicted_keys"),
            expired_keys: self.number("expired_keys"),
            hz: self.number("hz"),
            ..eviction::NodeReport::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Info;

    #[test]
    fn an_allkeys_policy_is_unsafe_unless_the_server_says_that_it_has_no_limit() {
        for (limit, safer) in [("", Some("volatile-lru")), ("maxmemory:9", Some("volatile-lru")), ("maxmemory:0", None)]
        {
            let info = Info(format!("maxmemory_policy:allkeys-lru\r\n{limit}"));
            assert_eq!(info.describe("", 0).safer_policy().as_deref(), safer, "{limit}");
        }
    }

    #[test]
    fn no_touch_is_used_only_on_servers_that_it_cannot_crash() {
        for (versions, safe) in [
            ("redis_version:7.0.15", false),
            ("redis_version:8.0.2", false),
            ("redis_version:8.10.0", true),
            ("redis_version:7.2.4\r\nvalkey_version:8.1.1", false),
            ("redis_version:7.2.4\r\nvalkey_version:9.1.0", true),
        ] {
            assert_eq!(Info(versions.into()).has_safe_no_touch(), safe, "{versions}");
        }
    }
}
