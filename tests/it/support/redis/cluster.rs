//! A Redis Cluster of three primaries, and the steps by which an operator changes one.

use super::Node;
use crate::support::wait_until;

const SLOT_RANGES: [[&str; 2]; 3] = [["0", "5460"], ["5461", "10922"], ["10923", "16383"]];

pub struct Cluster {
    pub primaries: Vec<Node>,
}

impl Cluster {
    pub fn start(arguments: &[&str]) -> Self {
        let mut cluster = Self { primaries: vec![] };
        for (epoch, [first, last]) in (1..).zip(SLOT_RANGES) {
            let node = start_node(arguments);
            node.command::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &epoch.to_string()]);
            node.command::<()>(&["CLUSTER", "ADDSLOTSRANGE", first, last]);
            cluster.introduce(&node);
            cluster.primaries.push(node);
        }
        cluster.wait_until_up();
        cluster
    }

    pub fn wait_until_up(&self) {
        self.primaries.iter().for_each(wait_until_up);
    }

    /// Joins a new primary that has no slots yet.
    pub fn add_node(&self) -> Node {
        let node = start_node(&[]);
        self.introduce(&node);
        wait_until_up(&node);
        self.wait_until_all_list(&node, "master");
        node
    }

    pub fn add_replica(&self, primary: &Node) -> Node {
        let replica = self.add_node();
        replica.command::<()>(&["CLUSTER", "REPLICATE", &id(primary)]);
        replica.wait_for_replication();
        self.wait_until_all_list(&replica, "slave");
        replica
    }

    fn introduce(&self, node: &Node) {
        for other in &self.primaries {
            let ports = other.ports();
            node.command::<()>(&["CLUSTER", "MEET", "127.0.0.1", &ports[0], &ports[1]]);
        }
    }

    fn wait_until_all_list(&self, node: &Node, role: &str) {
        for primary in &self.primaries {
            wait_until("the node is known", || lists(primary, node, role));
        }
    }
}

/// Whether `observer` knows `node` as a `master` or a `slave`.
pub fn lists(observer: &Node, node: &Node, role: &str) -> bool {
    let nodes: String = observer.command(&["CLUSTER", "NODES"]);
    let id = id(node);
    nodes.lines().any(|line| line.starts_with(&id) && line.contains(role))
}

/// The move of one slot, a key at a time, as `redis-cli --cluster reshard` makes it.
pub struct SlotMove<'a> {
    slot: String,
    from: &'a Node,
    to: &'a Node,
}

impl<'a> SlotMove<'a> {
    pub fn begin(slot: u16, from: &'a Node, to: &'a Node) -> Self {
        let slot = slot.to_string();
        to.command::<()>(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &id(from)]);
        from.command::<()>(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &id(to)]);
        Self { slot, from, to }
    }

    pub fn keys_left(&self) -> usize {
        let count = ["CLUSTER", "COUNTKEYSINSLOT", &self.slot];
        self.from.command(&count)
    }

    pub fn move_keys(&self, count: usize) {
        let some_keys = ["CLUSTER", "GETKEYSINSLOT", &self.slot, &count.to_string()];
        let port = self.to.port();
        for key in self.from.command::<Vec<String>>(&some_keys) {
            let migrate = ["MIGRATE", "127.0.0.1", &port, &key, "0", "30000"];
            self.from.command::<()>(&migrate);
        }
    }

    pub fn finish(self) {
        while self.keys_left() > 0 {
            self.move_keys(100);
        }
        let assign = ["CLUSTER", "SETSLOT", &self.slot, "NODE", &id(self.to)];
        self.to.command::<()>(&assign);
        self.from.command::<()>(&assign);
    }
}

/// The slots in which a node holds keys.
pub fn slots_in_use(node: &Node) -> Vec<u16> {
    let keys: Vec<String> = node.command(&["KEYS", "*"]);
    let slot = |key: &String| node.command(&["CLUSTER", "KEYSLOT", key]);
    let mut slots: Vec<u16> = keys.iter().map(slot).collect();
    slots.sort();
    slots.dedup();
    slots
}

fn start_node(arguments: &[&str]) -> Node {
    let arguments = [&["--cluster-enabled", "yes"], arguments].concat();
    Node::with_ports(&["--port", "--cluster-port"], &arguments)
}

fn wait_until_up(node: &Node) {
    wait_until("the Cluster is up", || {
        let info: String = node.command(&["CLUSTER", "INFO"]);
        info.contains("cluster_state:ok") && info.contains("cluster_slots_assigned:16384")
    });
}

fn id(node: &Node) -> String {
    node.command(&["CLUSTER", "MYID"])
}
