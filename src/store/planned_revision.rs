//! What a saved plan holds only for the revision that it will make.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content::Entry;
use crate::{
    manifest::{ChartValues, Input, Origin, Provenance},
    model::{Action, ChangeSet, StoredObject},
    object::{ObjectRef, secret::Plaintexts},
    plan::{
        history::{
            changed,
            contents::{RevisionContent, manifest_of},
        },
        input::{body, digest},
    },
    spec::{Digests, Rendered, RevisionSource},
};

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PlannedRevision {
    source: RevisionSource,
    rendered: Option<Rendered>,
    digests: Option<Digests>,
    values: ChartValues,
    /// The whole manifests of the hooks whose operations have only their metadata, by the places of those.
    pub whole_hooks: BTreeMap<usize, Value>,
    /// The hooks that only a test or a deletion runs.
    dormant_hooks: Vec<Value>,
    /// The objects that the revision must do without.
    withheld: BTreeSet<ObjectRef>,
    /// The values of other namespaces' Secrets that the operations quote.
    foreign: Vec<String>,
}

impl PlannedRevision {
    /// For the `operations` of `changes`: all of it, and as much as a file may hold unsealed.
    pub fn of(changes: &ChangeSet, operations: &[Entry]) -> [Self; 2] {
        let (Some(history), input, masker) = (&changes.history, &changes.intent.input, &changes.intent.masker) else {
            return Default::default();
        };
        let (content, Provenance { source, rendered, withheld, .. }) =
            (RevisionContent::new(changes, &history.index), &input.provenance);
        let mut whole = Self {
            source: source.clone(),
            rendered: *rendered,
            digests: Some(history.digests.clone()),
            values: content.values(),
            dormant_hooks: input.dormant.iter().map(|desired| manifest_of(desired)).collect(),
            withheld: withheld.iter().cloned().collect(),
            ..Self::default()
        };
        let by_origin = HashMap::<_, _>::from_iter(
            input.objects.iter().map(|it| ((&it.reference, it.origin.line, &it.origin.source), it)),
        );
        for (place, Entry { change, origin, abridged, .. }) in operations.iter().enumerate() {
            let Some(desired) = origin.as_ref().and_then(|it| by_origin.get(&(&change.object, it.line, &it.source)))
            else {
                continue;
            };
            let foreign =
                if change.object.group_kind.is_secret() { Vec::new() } else { content.foreign_in(&desired.body) };
            if *abridged && desired.is_annotated_as_hook() && change.action != Action::Unchanged {
                whole.whole_hooks.insert(place, manifest_of(desired));
            } else if *abridged && !foreign.is_empty() {
                whole.withheld.insert(change.object.clone());
                continue;
            }
            whole.foreign.extend(foreign);
        }
        whole.foreign.extend(whole.dormant_hooks.iter().flat_map(|hook| content.foreign_in(hook)));

        let mut public = Self { foreign: Vec::new(), ..whole.clone() };
        let secrets = Plaintexts::new(digest::secret_values(input, |_| true));
        let (given, masked) = changed::masked_values(&whole.values.given, &secrets, &whole.values.secret);
        public.values.given = given;
        public.values.withheld.extend(masked.into_iter().filter(|it| !whole.values.withheld.contains(it)));
        for hook in public.whole_hooks.values_mut().chain(&mut public.dormant_hooks) {
            let object = StoredObject { manifest: hook.clone(), ..StoredObject::default() }.reference();
            if object.group_kind.is_secret() || masker.occurs_in(hook) {
                *hook = body::abridged(hook, masker);
                public.withheld.insert(object);
            }
        }
        [whole, public]
    }

    pub fn add_to(&self, input: &mut Input) {
        for hook in &self.dormant_hooks {
            input.add_saved(hook.clone(), &Origin::named("plan"), false, None);
        }
        input.provenance = Provenance {
            source: self.source.clone(),
            rendered: self.rendered,
            values: self.values.clone(),
            digests: self.digests.clone(),
            withheld: self.withheld.iter().cloned().collect(),
            looked_up: self.foreign.iter().map(|value| (None, value.clone())).collect(),
            ..Provenance::default()
        };
    }
}
