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
    /// When it was last written, for people to read.
    renewed: String,
    /// The revision that the run makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<u32>,
}

/// The index of the history, which goes to the parent with each write of the lock.
#[derive(Clone)]
pub(crate) struct CarriedIndex {
    pub text: String,
    pub revision: Option<u32>,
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
            ..Self::default()
        }
    }

    pub fn of(parent: &Live) -> Option<Self> {
        let unknown = || Self { holder: "an unknown holder".into(), ..Self::default() };
        parent.annotation(keys::LOCK).map(|text| serde_json::from_str(text).unwrap_or_else(|_| unknown()))
    }

    pub fn holds(&self, parent: &Live) -> bool {
        Self::of(parent).is_some_and(|found| found.token == self.token)
    }

    /// The patch that gives `parent` this holder's annotation, or changes that.
    pub fn patch(&self, parent: &Live, index: Option<&CarriedIndex>) -> Value {
        let renewals = Self::of(parent).filter(|found| found.token == self.token).map_or(0, |found| found.renewals + 1);
        let holder =
            Self { renewals, renewed: who_and_when().1, revision: index.and_then(|it| it.revision), ..self.clone() };
        Self::annotations(json!(holder).to_string().into(), index)
    }

    pub fn release(index: Option<&CarriedIndex>) -> Value {
        Self::annotations(Value::Null, index)
    }

    fn annotations(lock: Value, index: Option<&CarriedIndex>) -> Value {
        let mut metadata = json!({"annotations": {keys::LOCK: lock}});
        index.iter().for_each(|index| metadata["annotations"][keys::HISTORY] = index.text.as_str().into());
        metadata
    }
}
