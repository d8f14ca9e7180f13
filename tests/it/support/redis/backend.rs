//! The Redis deployment behind a test's service. Feature tests reach Redis only through this type,
//! so `TEST_TOPOLOGY=single|tls|sentinel|cluster` runs them all on another kind of deployment.

use redis::FromRedisValue;

use super::{Certificates, Cluster, Node, RedisServer, SecuredNode, Sentinel};

pub enum Backend {
    Single(RedisServer),
    Tls(SecuredNode),
    /// A primary and its replica, with nothing to watch them.
    Pair([Node; 2]),
    Sentinel {
        sentinel: Sentinel,
        primary: Node,
    },
    Cluster(Cluster),
}

impl Backend {
    /// Starts the deployment, giving `arguments` to every server that holds data.
    pub fn start(arguments: &[impl AsRef<str>]) -> Self {
        let arguments: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
        let topology = std::env::var("TEST_TOPOLOGY");
        match topology.as_deref().unwrap_or("single") {
            "single" => Self::single(&arguments),
            "tls" => {
                let acl = ["Always", "For --allow-foreign-keys", "For maxmemory_samples"];
                let certificates = Certificates::issue_for("127.0.0.1");
                Self::Tls(SecuredNode::start(certificates, &acl, &arguments))
            }
            "sentinel" => Self::watched(Node::start(&arguments)),
            "cluster" => Self::Cluster(Cluster::start(&arguments)),
            other => panic!("TEST_TOPOLOGY is single, tls, sentinel or cluster, not {other}"),
        }
    }

    /// One plain server, whatever the topology.
    pub fn single(arguments: &[&str]) -> Self {
        Self::Single(RedisServer::start(arguments))
    }

    pub fn watched(primary: Node) -> Self {
        let sentinel = Sentinel::watch(&primary);
        Self::Sentinel { sentinel, primary }
    }

    pub fn cluster(&self) -> &Cluster {
        let Self::Cluster(cluster) = self else { panic!("the backend is not a Cluster") };
        cluster
    }

    /// The Sentinel, and the primary that it was first given.
    pub fn sentinel(&self) -> (&Sentinel, &Node) {
        let Self::Sentinel { sentinel, primary } = self else { panic!("the backend has no Sentinel") };
        (sentinel, primary)
    }

    /// The flags that point `curfew` at this deployment.
    pub fn flags(&self) -> Vec<String> {
        match self {
            Self::Single(server) => vec!["--redis-url".into(), server.url()],
            Self::Tls(node) => node.flags().into(),
            Self::Sentinel { sentinel, .. } => sentinel.flags().into(),
            Self::Pair(nodes) => url_flags(nodes),
            Self::Cluster(cluster) => url_flags(&cluster.primaries),
        }
    }

    pub fn primaries(&self) -> Vec<&RedisServer> {
        match self {
            Self::Single(server) => vec![server],
            Self::Tls(node) => vec![node],
            Self::Pair([first, second]) => vec![if first.is_primary() { first } else { second }],
            Self::Sentinel { primary, .. } => vec![primary],
            Self::Cluster(cluster) => cluster.primaries.iter().map(|node| &**node).collect(),
        }
    }

    /// Runs a command on the primary that holds its key: `command::<i64>(&["PTTL", key])`.
    #[track_caller]
    pub fn command<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.primaries()
            .iter()
            .map(|primary| primary.try_command(words))
            .find(|answer| !matches!(answer, Err(error) if error.code() == Some("MOVED")))
            .expect("a primary holds the key")
            .unwrap()
    }

    /// Runs a command that names no key, such as `CONFIG SET` or `FLUSHALL`, on every primary.
    pub fn command_everywhere(&self, words: &[&str]) {
        for primary in self.primaries() {
            primary.command::<()>(words);
        }
    }

    /// The sorted names of all Redis keys that match a glob.
    pub fn keys(&self, pattern: &str) -> Vec<String> {
        let mut keys: Vec<String> =
            self.primaries().iter().flat_map(|primary| primary.command::<Vec<String>>(&["KEYS", pattern])).collect();
        keys.sort();
        keys
    }

    /// A numeric field of `INFO`, summed over the primaries.
    pub fn info_total(&self, field: &str) -> u64 {
        let primaries = self.primaries();
        primaries.iter().map(|one| one.info::<u64>(field)).sum()
    }

    /// Saves the data and ends every server that holds any.
    pub fn stop(&self) {
        self.primaries().into_iter().for_each(RedisServer::stop);
    }

    /// Starts the stopped servers, with their data.
    pub fn start_again(&self) {
        for primary in self.primaries() {
            primary.start_again();
        }
        if let Self::Cluster(cluster) = self {
            cluster.wait_until_up();
        }
    }

    pub fn restart(&self) {
        self.stop();
        self.start_again();
    }

    /// Leaves connections open and silent until [`Self::thaw`].
    pub fn freeze(&self) {
        self.primaries().into_iter().for_each(RedisServer::freeze);
    }

    pub fn thaw(&self) {
        self.primaries().into_iter().for_each(RedisServer::thaw);
    }
}

fn url_flags(nodes: &[Node]) -> Vec<String> {
    let urls: Vec<String> = nodes.iter().map(Node::tcp_url).collect();
    vec!["--redis-url".into(), urls.join(",")]
}
