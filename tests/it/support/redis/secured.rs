//! A Redis locked down as docs/redis.md says: TLS only, and a user with the least ACL.

use std::ops::Deref;
use std::path::Path;

use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use super::Node;

pub const REDIS_PASSWORD: &str = "moonlit-ledger-41";

/// A certificate authority made on the spot, and the certificates of a server and a client that it signed.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn issue_for(host: &str) -> Self {
        let authority = CertifiedIssuer::self_signed(authority_params(), KeyPair::generate().unwrap()).unwrap();
        let files = Self(TempDir::new().unwrap());
        std::fs::write(files.authority(), authority.pem()).unwrap();
        for (holder, name) in [("server", host), ("client", "curfew")] {
            let key = KeyPair::generate().unwrap();
            let certificate = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority);
            files.save(holder, &certificate.unwrap(), &key);
        }
        files
    }

    /// Only a server's certificate, as `openssl req -x509` makes it: it calls itself an authority, and names no host.
    pub fn self_signed() -> Self {
        let (files, key) = (Self(TempDir::new().unwrap()), KeyPair::generate().unwrap());
        files.save("server", &authority_params().self_signed(&key).unwrap(), &key);
        files
    }

    fn save(&self, holder: &str, certificate: &Certificate, key: &KeyPair) {
        std::fs::write(self.path(&format!("{holder}.pem")), certificate.pem()).unwrap();
        std::fs::write(self.path(&format!("{holder}.key")), key.serialize_pem()).unwrap();
    }

    /// The arguments that make Redis show the server's certificate, and ask for none.
    pub fn server_arguments(&self) -> Vec<String> {
        let [certificate, key] = ["server.pem", "server.key"].map(|name| self.path(name));
        let trusted = if Path::new(&self.authority()).exists() { self.authority() } else { certificate.clone() };
        let files = ["--tls-cert-file", &certificate, "--tls-key-file", &key, "--tls-ca-cert-file", &trusted];
        files.into_iter().chain(["--tls-auth-clients", "no"]).map(String::from).collect()
    }

    pub fn authority(&self) -> String {
        self.path("authority.pem")
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}

fn authority_params() -> CertificateParams {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Curfew test authority");
    authority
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
        let settings = [certificates.server_arguments(), documented_user(acl)].concat();
        let mut words: Vec<&str> = settings.iter().map(String::as_str).collect();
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
