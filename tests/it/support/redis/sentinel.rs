//! A Sentinel that watches one primary and decides alone.

use std::ops::Deref;

use super::Node;

const PRIMARY_NAME: &str = "cache";

pub struct Sentinel(Node);

impl Sentinel {
    /// Start the primary's replicas first: Sentinel looks for new ones only every 10 s.
    pub fn watch(primary: &Node) -> Self {
        let sentinel = Self(Node::start(&["--sentinel"]));
        let port = primary.port();
        sentinel.command::<()>(&["SENTINEL", "MONITOR", PRIMARY_NAME, "127.0.0.1", &port, "1"]);
        sentinel
    }

    /// The flags that point `curfew` at this Sentinel.
    pub fn flags(&self) -> [String; 4] {
        let url = self.tcp_url();
        ["--redis-url", &url, "--sentinel-master", PRIMARY_NAME].map(String::from)
    }

    /// Makes Sentinel give up on a silent primary after a second, rather than thirty.
    pub fn be_impatient(&self) {
        let setting = "down-after-milliseconds";
        self.command::<()>(&["SENTINEL", "SET", PRIMARY_NAME, setting, "1000"]);
    }

    /// Asks for a failover. False while Sentinel knows no replica fit to promote.
    pub fn fail_over(&self) -> bool {
        let answer = self.try_command::<()>(&["SENTINEL", "FAILOVER", PRIMARY_NAME]);
        answer.is_ok()
    }

    pub fn knows_a_replica(&self) -> bool {
        let replicas: Vec<Vec<String>> = self.command(&["SENTINEL", "REPLICAS", PRIMARY_NAME]);
        let link_is_up = |field: &[String]| field == ["master-link-status", "ok"];
        replicas.concat().chunks(2).any(link_is_up)
    }

    pub fn announces(&self, node: &Node) -> bool {
        let (_host, port): (String, String) = self.command(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", PRIMARY_NAME]);
        port == node.port()
    }
}

impl Deref for Sentinel {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}
