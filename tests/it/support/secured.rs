//! A Redis locked down as docs/deployment.md says: TLS only, and a user with the least ACL.

use std::ops::Deref;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use super::Node;

pub const REDIS_PASSWORD: &str = "moonlit-ledger-41";

/// A certificate authority made on the spot, and a server certificate that it signed.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn issue_for(host: &str) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let name = &mut authority.distinguished_name;
        name.push(DnType::CommonName, "Curfew test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap());
        let authority = authority.unwrap();
        let key = KeyPair::generate().unwrap();
        let server = CertificateParams::new([host.to_owned()]).unwrap();
        let server = server.signed_by(&key, &authority).unwrap();

        let files = Self(TempDir::new().unwrap());
        std::fs::write(files.authority(), authority.pem()).unwrap();
        std::fs::write(files.path("server.pem"), server.pem()).unwrap();
        std::fs::write(files.path("server.key"), key.serialize_pem()).unwrap();
        files
    }

    pub fn authority(&self) -> String {
        self.path("authority.pem")
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}

/// The rules of the manual's `ACL SETUSER curfew` command, with the tests' password.
pub fn documented_acl() -> Vec<String> {
    let manual = include_str!("../../../docs/deployment.md");
    let rules =
        manual.lines().find_map(|line| line.strip_prefix("ACL SETUSER curfew ")).expect("the manual gives the ACL");
    let rules = rules.replace("PASSWORD", REDIS_PASSWORD);
    rules.split(' ').map(String::from).collect()
}

pub struct SecuredNode {
    node: Node,
    pub certificates: Certificates,
}

impl SecuredNode {
    /// `more_rules` widen the documented ACL.
    pub fn start(certificates: Certificates, more_rules: &[&str], arguments: &[&str]) -> Self {
        let [certificate, key] = ["server.pem", "server.key"].map(|name| certificates.path(name));
        let rules = documented_acl();
        let mut words = vec!["--tls-cert-file", &certificate, "--tls-key-file", &key];
        words.extend(["--tls-auth-clients", "no", "--user", "curfew"]);
        words.extend(rules.iter().map(String::as_str));
        words.extend(more_rules);
        words.extend(arguments);
        let node = Node::with_ports(&["--tls-port"], &words);
        Self { node, certificates }
    }

    pub fn tls_url(&self) -> String {
        format!("rediss://curfew:{REDIS_PASSWORD}@127.0.0.1:{}", self.port())
    }

    /// The flags that point `curfew` at this server.
    pub fn flags(&self) -> [String; 4] {
        let (url, authority) = (self.tls_url(), self.certificates.authority());
        ["--redis-url", &url, "--redis-ca-file", &authority].map(String::from)
    }
}

impl Deref for SecuredNode {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}
