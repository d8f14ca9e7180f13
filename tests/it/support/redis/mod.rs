//! The Redis side of a test: real servers in each topology, and a proxy that breaks connections to them.

mod backend;
mod cluster;
mod node;
mod proxy;
mod redis_server;
mod secured;
mod sentinel;
mod slow_link;

pub use backend::Backend;
pub use cluster::{Cluster, SlotMove, lists, slots_in_use};
pub use node::Node;
pub use proxy::{Cut, Proxy};
pub use redis_server::RedisServer;
pub use secured::{Certificates, REDIS_PASSWORD, SecuredNode, documented_user};
pub use sentinel::Sentinel;
pub use slow_link::SlowLink;
