//! Checks a server's certificate against a kubeconfig's authority, by the rules of Go's `crypto/x509`.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use webpki::{EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeIdIter};
use x509_cert::{
    Certificate,
    der::{Decode, asn1::UintRef},
    ext::pkix::ExtendedKeyUsage,
};

use super::crypto::PROVIDER;

/// `serverAuth` and `anyExtendedKeyUsage`.
const SERVER_USES: [&[usize]; 2] = [&[1, 3, 6, 1, 5, 5, 7, 3, 1], &[2, 5, 29, 37, 0]];
const RSA: &str = "1.2.840.113549.1.1.1";

#[derive(Debug)]
pub struct Verifier {
    roots: RootCertStore,
    bundle: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Skips the certificates that do not parse. `None` if none does.
    pub fn new(bundle: Vec<CertificateDer<'static>>) -> Option<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(bundle.iter().cloned());
        (!roots.is_empty()).then(|| Self { roots, bundle, algorithms: PROVIDER.signature_verification_algorithms })
    }

    fn verify_chain(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        let (parsed, all) = (ParsedCertificate::try_from(leaf)?, self.algorithms.all);
        let Err(refusal) = verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, all) else {
            return Ok(());
        };
        if self.bundle.contains(leaf) {
            return verify_pinned(leaf, now);
        }
        // Go also accepts anyExtendedKeyUsage. If this check fails too, report rustls's error, which is clearer.
        let allowing_any_use = |leaf: EndEntityCert<'_>| {
            leaf.verify_for_usage(all, &self.roots.roots, chain, now, ServerUse, None, None).is_ok()
        };
        if EndEntityCert::try_from(leaf).is_ok_and(allowing_any_use) {
            return Ok(());
        }
        if matches!(refusal, Error::InvalidCertificate(CertificateError::BadSignature))
            && let Some(message) = chain.iter().chain(&self.bundle).find_map(short_rsa_key)
        {
            return Err(Error::General(message));
        }
        Err(refusal)
    }
}

/// A certificate that is itself in the bundle needs no issuer. Its validity period and key usages still apply.
fn verify_pinned(leaf: &CertificateDer<'_>, now: UnixTime) -> Result<(), Error> {
    let certificate = Certificate::from_der(leaf).map_err(|_| CertificateError::BadEncoding)?;
    let (content, now) = (certificate.tbs_certificate(), now.as_secs());
    let uses = content.get_extension::<ExtendedKeyUsage>().map_err(|_| CertificateError::BadEncoding)?;
    let uses = uses.iter().flat_map(|(_, uses)| &uses.0).map(|id| id.arcs().map(|arc| arc as usize).collect());
    if now < content.validity().not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet.into())
    } else if now > content.validity().not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired.into())
    } else if !may_serve(uses.collect()) {
        Err(CertificateError::InvalidPurpose.into())
    } else {
        Ok(())
    }
}

fn may_serve(uses: Vec<Vec<usize>>) -> bool {
    uses.is_empty() || uses.iter().any(|id| SERVER_USES.contains(&id.as_slice()))
}

struct ServerUse;

impl ExtendedKeyUsageValidator for ServerUse {
    fn validate(&self, uses: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        let uses = uses.map(|id| Ok(id?.to_decoded_oid())).collect::<Result<_, _>>()?;
        if may_serve(uses) { Ok(()) } else { Err(webpki::Error::ExtensionValueInvalid) }
    }
}

/// The error message for an RSA key of under 2048 bits, which kubectl accepts and we do not.
pub fn short_rsa_key(certificate: &CertificateDer<'_>) -> Option<String> {
    let certificate = Certificate::from_der(certificate).ok()?;
    let content = certificate.tbs_certificate();
    let key = Some(content.subject_public_key_info()).filter(|key| key.algorithm.oid.to_string() == RSA)?;
    let bits = 8 * Vec::<UintRef>::from_der(key.subject_public_key.raw_bytes()).ok()?.first()?.as_bytes().len();
    (bits < 2048).then(|| {
        format!(
            "the certificate {:?} has an RSA key of {bits} bits, which is short enough to be broken; issue it again \
             with 2048 bits or more",
            content.subject().to_string()
        )
    })
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(message) = short_rsa_key(leaf) {
            return Err(Error::General(message));
        }
        self.verify_chain(leaf, chain, now)?;
        verify_server_name(&ParsedCertificate::try_from(leaf)?, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
