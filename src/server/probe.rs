//! The health check, for containers that have no HTTP client of their own.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Result, ensure};

/// Succeeds if the replica that listens on `address` is ready.
pub async fn check_health(mut address: SocketAddr) -> Result<()> {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(3)).build()?;
    let answer = client.get(format!("http://{address}/readyz")).send().await?;
    ensure!(answer.status().is_success(), "not ready: {}", answer.text().await?);
    Ok(())
}
