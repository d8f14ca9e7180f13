//! Which certificates Curfew trusts in a Redis, and the one that it shows as a client.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, bail, ensure};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore, SignatureScheme,
        client::{
            Resumption,
            danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
            verify_server_cert_signed_by_trust_anchor, verify_server_name,
        },
        crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature},
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
        server::ParsedCertificate,
        sign::{CertifiedKey, SingleCertAndKey},
    },
};

pub struct Tls {
    config: ClientConfig,
    trust: Arc<Trust>,
    pub files: TlsFiles,
}

/// Where the flags said that the certificates are.
pub struct TlsFiles {
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Trust {
    authorities: RootCertStore,
    /// The certificates that the user gave. A server that shows one of these itself needs no other proof.
    given: Vec<CertificateDer<'static>>,
}

impl Trust {
    pub fn system() -> Self {
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Self { authorities, given: Vec::new() }
    }

    pub fn only(pem: &[u8]) -> Result<Self> {
        let given = certificates(pem)?;
        let mut authorities = RootCertStore::empty();
        given.iter().try_for_each(|certificate| authorities.add(certificate.clone()))?;
        Ok(Self { authorities, given })
    }
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
    ensure!(!certificates.is_empty(), "it holds no PEM certificate");
    Ok(certificates)
}

/// A client certificate with its private key.
pub fn identity(certificate_pem: &[u8], key_pem: &[u8]) -> Result<CertifiedKey> {
    let chain = certificates(certificate_pem)?;
    let Ok(key) = PrivateKeyDer::from_pem_slice(key_pem) else { bail!("there is no unencrypted PEM private key") };
    let identity = CertifiedKey::new(chain, aws_lc_rs::sign::any_supported_type(&key)?);
    // Any other error means that rustls cannot parse the certificate, as with X.509 version 1, which Redis takes.
    let mismatch = identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into());
    ensure!(!mismatch, "the private key belongs to another certificate");
    Ok(identity)
}

impl Tls {
    pub fn new(trust: Trust, identity: Option<CertifiedKey>, files: TlsFiles) -> Result<Self> {
        let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        // `connector` gives each server its verifier.
        let builder = builder.with_safe_default_protocol_versions()?.with_root_certificates(RootCertStore::empty());
        let mut config = match identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        };
        // A resumed session skips the verifier, and servers of one name may have different ones.
        config.resumption = Resumption::disabled();
        Ok(Self { config, trust: trust.into(), files })
    }

    /// For one server, whose certificate may name `other_host` in place of the host that is dialled.
    pub(super) fn connector(&self, insecure: bool, other_host: Option<&str>) -> TlsConnector {
        let mut config = self.config.clone();
        let verifier = Verifier {
            trust: (!insecure).then(|| self.trust.clone()),
            other_name: other_host.and_then(|host| host.to_owned().try_into().ok()),
            algorithms: config.crypto_provider().signature_verification_algorithms,
        };
        config.dangerous().set_certificate_verifier(Arc::new(verifier));
        Arc::new(config).into()
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` for a URL that ends in `#insecure`: the connection is encrypted, but any server is believed.
    trust: Option<Arc<Trust>>,
    other_name: Option<ServerName<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // A self-signed certificate usually calls itself an authority and names no host, so the usual checks fail.
        if let Some(trust) = self.trust.as_ref().filter(|trust| !trust.given.contains(shown)) {
            let parsed = ParsedCertificate::try_from(shown)?;
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &trust.authorities, intermediates, now, algorithms)?;
            if self.other_name.as_ref().is_none_or(|other| verify_server_name(&parsed, other).is_err()) {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Some(_) => verify_tls12_signature(message, shown, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Some(_) => verify_tls13_signature(message, shown, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
