//! `view`: the members of any tool's set.

use std::sync::Arc;

use serde_json::{Value, json};

use super::call::Call;
use crate::{
    model::{Membership, set::is_made_for_a_service},
    object::{Live, Masker, ObjectRef, Path, remove, secret, yaml},
    observe::{
        hints,
        listing::{ListOptions, list_in},
        parent::Opened,
    },
    plan::{
        input::secrecy::Secrecy,
        parent::{check_record, existing},
        prune::guards,
    },
    report::Error,
    spec::{SetId, SetRef, Stamp, StoredHints, keys},
};

/// Whether to mask the values of Secrets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Secrets {
    /// Each value is `***`, and `apply` refuses an object that is masked.
    #[default]
    Masked,
    /// They are as the cluster has them.
    Shown,
}

/// One member of a set.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member {
    /// Which object it is.
    pub object: ObjectRef,
    /// The object as the cluster has it, without `managedFields`.
    pub content: Value,
}

/// The result of [`Engine::view`](crate::Engine::view).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct View {
    /// The members, sorted.
    pub members: Vec<Member>,
    /// The kinds that may have members and could not be read, and why. If there is any, `members` is incomplete.
    pub unseen: Vec<String>,
}

impl View {
    /// The members as one `List`.
    pub fn to_list(&self) -> Value {
        let items: Vec<_> = self.members.iter().map(|member| &member.content).collect();
        json!({"apiVersion": "v1", "kind": "List", "items": items})
    }

    /// That list as YAML that kubectl reads back unchanged.
    pub fn to_yaml(&self) -> String {
        yaml::to_yaml(&self.to_list())
    }
}

pub(super) async fn view(call: &Call<'_>, set: &SetRef, secrets: Secrets) -> Result<View, Error> {
    let (members, unseen) = members(call, &call.open(set).await?).await?;
    let secrecy = learn_secrets(call, &members);
    let member = |live: &Arc<Live>| {
        let mut content = live.value();
        remove(&mut content, "/metadata", "managedFields");
        if secrets == Secrets::Masked {
            content = masked(content, &live.reference, &secrecy, call.masker());
        }
        Member { object: live.reference.clone(), content }
    };
    Ok(View { members: members.iter().map(member).collect(), unseen })
}

pub(super) fn masked(mut content: Value, object: &ObjectRef, secrecy: &Secrecy, masker: &Masker) -> Value {
    if let Some(paths) = secrecy.paths(object, &content) {
        content = secret::mask(&content, &paths, None);
    }
    if masker.occurs_in(&content) {
        content = masker.object(&content);
        Path::annotation(keys::MASKED).set(&mut content, "true".into());
    }
    content
}

/// Tells the masker of `members`, which stand for the input, and returns which of them take values from Secrets.
pub(super) fn learn_secrets(call: &Call<'_>, members: &[Arc<Live>]) -> Secrecy {
    let lives = members.to_vec();
    call.masker().learn(move |known| lives.iter().for_each(|live| known.add(&live.value())));
    Secrecy::among(members.iter().map(|live| (&live.reference, live.annotation(keys::APPLY_TIME_MUTATION))))
}

/// The whole members of any tool's set, sorted, and the places where more may be hidden.
pub(super) async fn members(call: &Call<'_>, opened: &Opened) -> Result<(Vec<Arc<Live>>, Vec<String>), Error> {
    let (cluster, tooling) = (&call.cluster, &call.engine.tooling);
    let (parent, catalog) = (existing(&opened.target, opened.live.as_ref())?, &opened.catalog);
    let mut set = call.set(&opened.target, Some(parent));
    let is_foreign = parent.annotation(keys::TOOLING).is_some_and(|stamp| !tooling.may_write(Stamp(stamp)));
    match parent.label(keys::ID).map(SetId::from_label) {
        // Another tool's members carry the id that it wrote, even if it computes that its own way.
        Some(id) if is_foreign => set.id = id,
        // The set would look empty, and so ready.
        Some(id) if id != set.id => check_record(Some(parent), tooling)?,
        _ => {}
    }

    let stored = StoredHints::read(&set.parent, &parent.meta);
    let (hints, gaps) = match stored.best_guess() {
        // What looks like a kind that the server lacks may be a hash of the real hints.
        Some(hints) if is_foreign && hints.kinds.iter().any(|kind| catalog.preferred(kind).is_none()) => {
            hints::search(cluster, catalog, &set, hints).await?
        }
        Some(hints) if !stored.is_usable() => (hints, Vec::new()),
        _ => hints::recorded(cluster, catalog, &set, Some(parent), tooling)
            .await
            .map(|recorded| (recorded.hints, recorded.gaps))?,
    };
    let mut found = list_in(cluster, catalog, &set.id.selector(), &hints, &ListOptions::whole()).await?;
    found.sort();
    found.objects.retain(|live| match set.membership(live) {
        Membership::Member => true,
        // Other tools need not use server-side apply.
        _ if is_foreign => set.foreign_owner(live).is_none() && !is_made_for_a_service(live),
        Membership::Copy => false,
        Membership::Unproven => {
            cluster.recorder().warn(guards::explain_unproven(live, &set, &call.engine.option_names));
            false
        }
    });
    let unseen =
        found.unread.iter().filter(|unread| unread.fails_a_run()).map(ToString::to_string).chain(gaps).collect();
    Ok((found.objects, unseen))
}
