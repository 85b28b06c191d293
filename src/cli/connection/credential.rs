//! A token, a password or a client certificate, and when it expires.

use std::time::SystemTime;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderValue;

use super::tls::Identity;

#[derive(Clone, Default)]
pub struct Credential {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
    pub expires: Option<SystemTime>,
}

impl Credential {
    pub fn bearer(token: &str) -> Result<Self, String> {
        Self::with_header("Bearer", token.trim())
    }

    pub fn basic(name: &str, password: &str) -> Result<Self, String> {
        Self::with_header("Basic", &BASE64_STANDARD.encode(format!("{name}:{password}")))
    }

    fn with_header(scheme: &str, value: &str) -> Result<Self, String> {
        let mut header = HeaderValue::try_from(format!("{scheme} {value}"))
            .map_err(|_| "the token holds a line break or a control character; replace it")?;
        header.set_sensitive(true);
        Ok(Self { authorization: Some(header), ..Self::default() })
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= SystemTime::now())
    }
}
