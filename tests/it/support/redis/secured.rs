//! A Redis locked down as docs/redis.md says: TLS only, and a user with the least ACL.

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

/// Arguments that create the user `curfew`, from the manual's `ACL SETUSER` commands under these comments.
pub fn documented_user(comments: &[&str]) -> Vec<String> {
    let manual = include_str!("../../../../docs/redis.md");
    let rules = comments.iter().flat_map(|comment| {
        let mut lines = manual.lines().skip_while(|line| !line.starts_with(&format!("# {comment}")));
        let rules = lines.nth(1).and_then(|line| line.strip_prefix("ACL SETUSER curfew "));
        rules.unwrap_or_else(|| panic!("the manual has no ACL under `{comment}`")).split(' ')
    });
    ["--user", "curfew"].into_iter().chain(rules).map(|word| word.replace("PASSWORD", REDIS_PASSWORD)).collect()
}

pub struct SecuredNode {
    node: Node,
    pub certificates: Certificates,
}

impl SecuredNode {
    /// `acl` is as for [`documented_user`].
    pub fn start(certificates: Certificates, acl: &[&str], arguments: &[&str]) -> Self {
        let [certificate, key] = ["server.pem", "server.key"].map(|name| certificates.path(name));
        let user = documented_user(acl);
        let mut words = vec!["--tls-cert-file", &certificate, "--tls-key-file", &key];
        words.extend(["--tls-auth-clients", "no"]);
        words.extend(user.iter().map(String::as_str));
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
