//! What Go's TLS has and ring lacks: the curve P-521, and ECDSA with SHA-512.

use std::sync::{Arc, LazyLock};

use p521::{
    ecdsa::signature::{Signer as _, hazmat::PrehashVerifier},
    pkcs8::DecodePrivateKey,
};
use rustls::{
    NamedGroup, PeerMisbehaved, SignatureAlgorithm, SignatureScheme,
    crypto::{ActiveKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup, WebPkiSupportedAlgorithms},
    pki_types::{
        AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer,
        alg_id::{ECDSA_P256, ECDSA_P384, ECDSA_P521, ECDSA_SHA256, ECDSA_SHA384, ECDSA_SHA512},
    },
    sign::{Signer, SigningKey, public_key_to_spki},
};
use sha2::{Digest, Sha256, Sha384, Sha512};

const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;

/// The first is the one that a handshake uses.
static ADDED: [&dyn SignatureVerificationAlgorithm; 5] = [
    &Ecdsa { curve: ECDSA_P521, hash: ECDSA_SHA512 },
    &Ecdsa { curve: ECDSA_P384, hash: ECDSA_SHA512 },
    &Ecdsa { curve: ECDSA_P256, hash: ECDSA_SHA512 },
    &Ecdsa { curve: ECDSA_P521, hash: ECDSA_SHA384 },
    &Ecdsa { curve: ECDSA_P521, hash: ECDSA_SHA256 },
];

/// ring's algorithms, and these.
pub static PROVIDER: LazyLock<CryptoProvider> = LazyLock::new(|| {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds for every platform without cmake")]
    let ring = rustls::crypto::ring::default_provider();
    let WebPkiSupportedAlgorithms { all, mapping } = ring.signature_verification_algorithms;
    // In TLS 1.2 a scheme names only the hash, and goes with any curve.
    let widened = mapping.iter().map(|&(scheme, known)| match scheme {
        SignatureScheme::ECDSA_NISTP384_SHA384 => (scheme, &*[known, &ADDED[3..4]].concat().leak()),
        SignatureScheme::ECDSA_NISTP256_SHA256 => (scheme, &*[known, &ADDED[4..]].concat().leak()),
        _ => (scheme, known),
    });
    let (all, mapping) = ([all, &ADDED].concat().leak(), Vec::from_iter(widened.chain([(SCHEME, &ADDED[..3])])).leak());
    let kx_groups = [&ring.kx_groups[..], &[&Group]].concat();
    CryptoProvider { signature_verification_algorithms: WebPkiSupportedAlgorithms { all, mapping }, kx_groups, ..ring }
});

/// In TLS 1.2, a server shows a certificate on P-521 only to a client that offers that curve for the key exchange.
#[derive(Debug)]
struct Group;

struct Exchange {
    secret: p521::SecretKey,
    public: Box<[u8]>,
}

impl SupportedKxGroup for Group {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, rustls::Error> {
        let mut bytes = [0; 66];
        getrandom::fill(&mut bytes).map_err(|_| rustls::Error::FailedToGetRandomBytes)?;
        // 521 bits. The few such numbers that are no key are refused below.
        bytes[0] &= 1;
        let secret = p521::SecretKey::from_slice(&bytes).map_err(|_| rustls::Error::FailedToGetRandomBytes)?;
        Ok(Box::new(Exchange { public: secret.public_key().to_sec1_bytes(), secret }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, theirs: &[u8]) -> Result<SharedSecret, rustls::Error> {
        let theirs = p521::PublicKey::from_sec1_bytes(theirs).map_err(|_| PeerMisbehaved::InvalidKeyShare)?;
        Ok(self.secret.diffie_hellman(&theirs).raw_secret_bytes().as_slice().into())
    }

    fn pub_key(&self) -> &[u8] {
        &self.public
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

#[derive(Debug)]
struct Ecdsa {
    curve: AlgorithmIdentifier,
    hash: AlgorithmIdentifier,
}

impl Ecdsa {
    fn verify(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), p521::ecdsa::Error> {
        // Zeros in front leave the number as it is, and the crate refuses a digest that is short for its curve.
        let digest = match self.hash {
            ECDSA_SHA256 => [&[0; 32][..], &Sha256::digest(message)].concat(),
            ECDSA_SHA384 => Sha384::digest(message).to_vec(),
            _ => Sha512::digest(message).to_vec(),
        };
        match self.curve {
            ECDSA_P256 => p256::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                .verify_prehash(&digest, &p256::ecdsa::Signature::from_der(signature)?),
            ECDSA_P384 => p384::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                .verify_prehash(&digest, &p384::ecdsa::Signature::from_der(signature)?),
            _ => p521::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                .verify_prehash(&digest, &p521::ecdsa::Signature::from_der(signature)?),
        }
    }
}

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        self.verify(key, message, signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.curve
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.hash
    }
}

/// `key`, if it is on P-521.
pub fn signing_key(key: &PrivateKeyDer<'_>) -> Option<Arc<dyn SigningKey>> {
    let secret = match key {
        PrivateKeyDer::Sec1(key) => p521::SecretKey::from_sec1_der(key.secret_sec1_der()).ok(),
        key => p521::SecretKey::from_pkcs8_der(key.secret_der()).ok(),
    };
    Some(Arc::new(ClientKey(secret?.into())))
}

#[derive(Clone, Debug)]
struct ClientKey(p521::ecdsa::SigningKey);

impl SigningKey for ClientKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&SCHEME).then(|| Box::new(self.clone()) as _)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(public_key_to_spki(&ECDSA_P521, self.0.verifying_key().to_sec1_bytes()))
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for ClientKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: p521::ecdsa::Signature =
            self.0.try_sign(message).map_err(|error| rustls::Error::General(error.to_string()))?;
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}
