//! Encrypts the secret part of a plan: XChaCha20-Poly1305, with a key that Argon2id makes of the user's.

use argon2::{Algorithm, Argon2, Params, Version};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use serde::{Deserialize, Serialize};

/// The text is padded to a multiple of this, so that its length does not give away a value's.
const BLOCK: usize = 1024;

/// Each part is in base64.
#[derive(Deserialize, Serialize)]
pub(super) struct Sealed {
    salt: String,
    nonce: String,
    data: String,
}

/// The costs belong to the format, so they are not left to the crate's defaults.
fn cipher(key: &str, salt: &[u8]) -> Option<XChaCha20Poly1305> {
    let mut derived = [0; 32];
    let argon = Argon2::new(Algorithm::Argon2id, Version::V0x13, Params::new(19 * 1024, 2, 1, None).ok()?);
    argon.hash_password_into(key.as_bytes(), salt, &mut derived).ok()?;
    Some(XChaCha20Poly1305::new(&derived.into()))
}

impl Sealed {
    /// It opens only beside the same `public` text. `None` if the system gives no random numbers.
    pub fn new(json: String, public: &str, key: &str) -> Option<Self> {
        let (mut salt, mut nonce, mut text) = ([0; 16], [0; 24], json.into_bytes());
        getrandom::fill(&mut salt).and(getrandom::fill(&mut nonce)).ok()?;
        text.resize(text.len().next_multiple_of(BLOCK), b' ');
        let data = cipher(key, &salt)?.encrypt(&nonce.into(), Payload { msg: &text, aad: public.as_bytes() }).ok()?;
        let [salt, nonce, data] = [&salt[..], &nonce, &data].map(|bytes| BASE64_STANDARD.encode(bytes));
        Some(Self { salt, nonce, data })
    }

    pub fn open(&self, public: &str, key: &str) -> Option<Vec<u8>> {
        let [salt, nonce, data] = [&self.salt, &self.nonce, &self.data].map(|text| BASE64_STANDARD.decode(text).ok());
        let nonce = <[u8; 24]>::try_from(nonce?).ok()?;
        cipher(key, &salt?)?.decrypt(&nonce.into(), Payload { msg: &data?, aad: public.as_bytes() }).ok()
    }
}
