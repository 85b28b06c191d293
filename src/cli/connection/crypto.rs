//! The TLS algorithms: those of rustls with aws-lc-rs, and key exchange on P-521, which Go has and rustls lacks.

use std::sync::LazyLock;

use aws_lc_rs::agreement::{self, ECDH_P521, PrivateKey, PublicKey, UnparsedPublicKey};
use rustls::{
    Error, NamedGroup, PeerMisbehaved,
    crypto::{ActiveKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup, aws_lc_rs::default_provider},
};

pub static PROVIDER: LazyLock<CryptoProvider> = LazyLock::new(|| {
    let mut provider = default_provider();
    provider.kx_groups.push(&P521);
    provider
});

/// In TLS 1.2, OpenSSL serves a P-521 certificate only to a client that offers that curve for the key exchange.
#[derive(Debug)]
struct P521;

struct KeyPair(PrivateKey, PublicKey);

impl SupportedKxGroup for P521 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let private = PrivateKey::generate(&ECDH_P521).map_err(|_| Error::FailedToGetRandomBytes)?;
        let public = private.compute_public_key().map_err(|error| Error::General(error.to_string()))?;
        Ok(Box::new(KeyPair(private, public)))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for KeyPair {
    fn complete(self: Box<Self>, peer_key: &[u8]) -> Result<SharedSecret, Error> {
        let peer_key = UnparsedPublicKey::new(&ECDH_P521, peer_key);
        agreement::agree(&self.0, peer_key, PeerMisbehaved::InvalidKeyShare.into(), |secret| Ok(secret.into()))
    }

    fn pub_key(&self) -> &[u8] {
        self.1.as_ref()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}
