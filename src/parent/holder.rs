//! The lock's annotation.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{object::Live, spec::keys};

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Holder {
    pub holder: String,
    pub since: String,
    pub token: String,
    renewals: u64,
}

/// Who runs this program, as `user@host`, and the time.
pub(crate) fn who_and_when() -> (String, String) {
    let user = ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok()).map(|user| user + "@");
    let who = format!("{}{}", user.unwrap_or_default(), gethostname::gethostname().display());
    (who, format!("{:.0}", k8s_openapi::jiff::Timestamp::now()))
}

impl Holder {
    pub fn this_run() -> Self {
        let (who, since) = who_and_when();
        Self {
            holder: format!("{who} (pid {})", std::process::id()),
            since,
            token: format!("{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0)),
            renewals: 0,
        }
    }

    pub fn of(parent: &Live) -> Option<Self> {
        let unknown = || Self { holder: "an unknown holder".into(), ..Self::default() };
        parent.annotation(keys::LOCK).map(|text| serde_json::from_str(text).unwrap_or_else(|_| unknown()))
    }

    pub fn holds(&self, parent: &Live) -> bool {
        Self::of(parent).is_some_and(|found| found.token == self.token)
    }

    pub fn patch(&self) -> Value {
        json!({"annotations": {keys::LOCK: json!(self).to_string()}})
    }

    /// The patch that changes the annotation of a `parent` that this holder holds.
    pub fn renewal(&self, parent: &Live) -> Value {
        let renewals = Self::of(parent).map_or(0, |found| found.renewals) + 1;
        Self { renewals, ..self.clone() }.patch()
    }
}
