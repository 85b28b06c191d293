//! What can be wrong with a set, judged from a scan that trusted none of its hints.

use std::{collections::BTreeSet, sync::Arc};

use super::history_check::HistoryCheck;
use crate::{
    model::{Membership, Set},
    object::{GroupKind, Live, ObjectRef, counted, listed},
    report::{Finding, Severity},
    spec::{Hints, SetId, Stamp, StoredHints, Tooling, keys},
};

/// How much of the cluster the scan saw.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coverage {
    Complete,
    /// Some API does not answer.
    Stale,
    /// Some kinds or namespaces are forbidden.
    Forbidden,
}

/// All that is known of one set.
pub(crate) struct Evidence<'a> {
    pub set: Set,
    pub parent: &'a Live,
    /// What carries the set's true id, copies left out.
    pub labelled: &'a [Arc<Live>],
    /// The members that carry the parent's wrong id, if no other parent that was seen has it or they were cloned.
    pub strays: Vec<Arc<Live>>,
    /// The set whose id the parent has.
    pub lender: Option<ObjectRef>,
    pub stored: StoredHints,
    /// Its hints, with the deprecated resources as kinds.
    pub hinted: Hints,
    /// The hinted kinds and resources that no longer exist.
    pub vanished: Vec<String>,
    /// The CRD of its kind, if that lacks the label for parents.
    pub unlabelled_crd: Option<ObjectRef>,
    pub coverage: Coverage,
    /// Whether the scan may have missed objects, other parents among them.
    pub has_gaps: bool,
    /// Whether every place that its hints name could be listed.
    pub hints_were_read: bool,
    pub managed_by: ManagedBy,
    pub history: HistoryCheck,
}

/// Whose set it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ManagedBy {
    Ours,
    Foreign,
    /// Its tooling is unreadable, and nothing else says.
    Unknown,
}

impl ManagedBy {
    /// `is_named` says that the user asked about this very set, and so vouches for it.
    pub fn of(parent: &Live, tooling: &Tooling, is_named: bool) -> Self {
        let by_kubectl = || parent.applied_by(keys::PARENT_MANAGER).is_some();
        match parent.annotation(keys::TOOLING).map(Stamp) {
            Some(stamp) if tooling.may_write(stamp) => Self::Ours,
            Some(stamp) if stamp.is_well_formed() => Self::Foreign,
            _ if is_named || by_kubectl() => Self::Ours,
            _ => Self::Unknown,
        }
    }
}

impl Finding {
    fn new(code: &'static str, severity: Severity, id: &SetId, message: String, remedy: String) -> Self {
        let (id, objects) = (id.to_string(), Vec::new());
        Self {
            code,
            severity,
            parent: None,
            id,
            objects,
            message,
            remedy,
            fixable: false,
            changes_id: false,
            fixed: false,
        }
    }

    fn about<'a>(self, objects: impl IntoIterator<Item = &'a Arc<Live>>) -> Self {
        Self { objects: objects.into_iter().map(|live| live.reference.clone()).collect(), ..self }
    }

    /// `chunks` are of the history of the set `id`, and have outlived its parent.
    pub(crate) fn orphaned_chunks(id: &SetId, chunks: &[Arc<Live>]) -> Self {
        let namespace = chunks.first().and_then(|live| live.reference.namespace.as_deref()).unwrap_or_default();
        let message = format!("the parent of {} with its history is gone", counted(chunks.len(), "Secret"));
        let remedy = format!(
            "if the set is gone for good: kubectl delete secrets -n {namespace} -l {}",
            shlex::try_quote(&format!("{}={id}", keys::HISTORY_OF)).unwrap_or_default()
        );
        Self::new("stray-chunk", Severity::Warning, id, message, remedy).about(chunks)
    }

    /// `objects` carry an id whose parent is gone. `parent` is known only if the user named it.
    pub(crate) fn orphans(id: &SetId, objects: &[Arc<Live>], parent: Option<&ObjectRef>) -> Self {
        let rebuildable = parent.filter(|parent| parent.group_kind.is_built_in());
        let remedy = match (parent, rebuildable) {
            (_, Some(parent)) => format!("rebuild the parent: {}", fix_command(parent)),
            (Some(parent), None) => format!("create {parent} again, then run: {}", fix_command(parent)),
            (None, _) => format!(
                "if you know the set's name, rebuild its parent: kubectl applyset fsck SET -n NAMESPACE --fix; \
                 otherwise delete them, or remove their label {}",
                keys::PART_OF
            ),
        };
        let message = format!("the parent of {} is gone", counted(objects.len(), "object"));
        let finding = Self::new("orphans", Severity::Error, id, message, remedy).about(objects);
        Self { parent: parent.cloned(), fixable: rebuildable.is_some(), ..finding }
    }
}

fn fix_command(parent: &ObjectRef) -> String {
    format!("kubectl applyset fsck {} --fix", parent.arguments())
}

impl Evidence<'_> {
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = vec![self.id(), self.tooling(), self.deleted(), self.deprecated(), self.leak()];
        // Other tools hash or omit their hints, do not label their CRDs, and need not apply server-side.
        if self.managed_by != ManagedBy::Foreign {
            findings.extend([self.hint_form(), self.vanished(), self.excess(), self.parent_type()]);
            findings.extend([self.own_member(), self.unproven(), self.owned(), self.terminating()]);
            findings.extend(self.history());
        }
        findings.into_iter().flatten().collect()
    }

    fn finding(&self, code: &'static str, severity: Severity, message: String, remedy: String) -> Finding {
        let (parent, finding) = (&self.set.parent, Finding::new(code, severity, &self.set.id, message, remedy));
        Finding { parent: Some(parent.clone()), objects: vec![parent.clone()], ..finding }
    }

    /// A finding that a fix mends, if the set is ours.
    fn fixable(&self, code: &'static str, severity: Severity, message: String) -> Finding {
        let remedy = match self.managed_by {
            ManagedBy::Foreign => {
                format!("mend it with its own tool, {}", self.parent.annotation(keys::TOOLING).unwrap_or_default())
            }
            ManagedBy::Unknown => format!("if the set is not another tool's: {}", fix_command(&self.set.parent)),
            ManagedBy::Ours => fix_command(&self.set.parent),
        };
        Finding { fixable: self.managed_by == ManagedBy::Ours, ..self.finding(code, severity, message, remedy) }
    }

    /// A finding that only narrowing the hints mends, which an incomplete scan must not do.
    fn narrowable(&self, code: &'static str, message: String) -> Option<Finding> {
        let finding = self.fixable(code, Severity::Warning, message);
        match self.coverage {
            Coverage::Complete => Some(finding),
            Coverage::Stale => {
                let remedy = format!("apply the set, or once every API answers: {}", finding.remedy);
                Some(Finding { fixable: false, remedy, ..finding })
            }
            Coverage::Forbidden => None,
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Arc<Live>> {
        let members = self.labelled.iter().filter(|live| self.set.membership(live) == Membership::Member);
        members.chain(&self.strays).filter(|live| live.reference != self.set.parent)
    }

    /// The narrowest hints. An unproven object is no reason to add a hint, but keeps the one that it has.
    pub fn minimal(&self) -> Hints {
        let mut hints = Hints::empty(&self.set.parent);
        let hinted = self.labelled.iter().filter(|live| self.hinted.covers(&live.reference));
        let unproven = hinted.filter(|live| live.reference != self.set.parent);
        self.members().chain(unproven).for_each(|live| hints.cover(&live.reference));
        hints
    }

    fn id(&self) -> Option<Finding> {
        let id = &self.set.id;
        let Some(found) = self.parent.label(keys::ID) else {
            return Some(self.fixable("missing-id", Severity::Error, format!("the label {} is missing", keys::ID)));
        };
        let strays = match self.strays.len() {
            0 => String::new(),
            count => format!("; the wrong id is on {} of its own too", counted(count, "member")),
        };
        let (code, message) = match &self.lender {
            _ if found == id.as_str() => return None,
            Some(lender) => (
                "borrowed-id",
                format!("it has the id of {lender}, whose members stay with that set; its own is {id}{strays}"),
            ),
            None => ("wrong-id", format!("its id is {found}, but its name gives {id}{strays}")),
        };
        let mut finding = self.fixable(code, Severity::Error, message);
        finding.objects.extend(self.lender.iter().chain(self.strays.iter().map(|live| &live.reference)).cloned());
        // To relabel the strays may take them from an unseen parent, and to change only the id would orphan them.
        if finding.fixable && self.has_gaps && !self.strays.is_empty() {
            finding.fixable = false;
            finding.remedy = format!(
                "they may belong to a parent that was not seen; run the fix where the scan is complete, or if they are \
                 this set's, first: kubectl label KIND/NAME --overwrite {}={id}",
                keys::PART_OF
            );
        } else if finding.fixable {
            finding.remedy.push_str(" --yes");
        }
        Some(Finding { changes_id: true, ..finding })
    }

    fn tooling(&self) -> Option<Finding> {
        let (code, message) = match self.parent.annotation(keys::TOOLING) {
            None => ("missing-tooling", format!("the annotation {} is missing", keys::TOOLING)),
            Some(stamp) if Stamp(stamp).is_well_formed() => return None,
            Some(stamp) => ("malformed-tooling", format!("its tooling is {stamp:?}, not NAME/VERSION")),
        };
        Some(self.fixable(code, Severity::Error, message))
    }

    fn deleted(&self) -> Option<Finding> {
        let members = self.parent.is_terminating().then(|| self.members().count()).filter(|&count| count > 0)?;
        let message =
            format!("it is {}, and will orphan {}", self.parent.why_terminating(), counted(members, "member"));
        let remedy = format!("once it is gone, and before the next apply: {}", fix_command(&self.set.parent));
        Some(self.finding("terminating-parent", Severity::Error, message, remedy))
    }

    fn deprecated(&self) -> Option<Finding> {
        let beside = if self.parent.annotation(keys::KINDS).is_some() { "beside" } else { "instead of" };
        let message = format!("it has the deprecated {} {beside} {}", keys::DEPRECATED_RESOURCES, keys::KINDS);
        self.stored.resources.as_ref().map(|_| self.fixable("deprecated-hints", Severity::Warning, message))
    }

    fn hint_form(&self) -> Option<Finding> {
        let StoredHints { absent, malformed, untidy, .. } = &self.stored;
        if *absent {
            let message = format!("the annotation {} is missing, so kubectl refuses the set", keys::KINDS);
            return Some(self.fixable("missing-hints", Severity::Error, message));
        }
        if !malformed.is_empty() {
            let entries = listed(malformed.iter().map(|entry| format!("{entry:?}")));
            let message = format!("its hints have unreadable entries: {entries}");
            return Some(self.fixable("malformed-hints", Severity::Error, message));
        }
        let message = format!("{} is not a sorted list without spaces and repeats", listed(untidy));
        (!untidy.is_empty()).then(|| self.fixable("unsorted-hints", Severity::Warning, message))
    }

    fn leak(&self) -> Option<Finding> {
        let is_hashed = self.managed_by == ManagedBy::Foreign && !self.vanished.is_empty();
        if is_hashed || !self.stored.is_usable() {
            return None;
        }
        // A misspelt kind is made sense of here, but kubectl would miss its members.
        let hinted = if self.stored.resources.is_some() { &self.hinted } else { &self.stored.hints };
        let leaked: Vec<_> = self.members().filter(|live| !hinted.covers(&live.reference)).collect();
        let left_out = names(&self.minimal().without(hinted));
        let message =
            format!("the hints leave out {left_out}, so {} would never be pruned", counted(leaked.len(), "member"));
        (!leaked.is_empty()).then(|| self.fixable("leak", Severity::Error, message).about(leaked))
    }

    fn vanished(&self) -> Option<Finding> {
        let message = format!("the hints name kinds that no longer exist: {}", listed(&self.vanished));
        self.narrowable("unknown-kind", message).filter(|_| !self.vanished.is_empty())
    }

    fn excess(&self) -> Option<Finding> {
        let mut excess = self.stored.hints.without(&self.minimal());
        excess.kinds.retain(|kind| !self.vanished.contains(&kind.to_string()));
        let own = self.set.parent.namespace.as_deref();
        let listed = self.parent.annotation(keys::NAMESPACES);
        let lists_own = listed.is_some_and(|text| text.split(',').any(|entry| Some(entry.trim()) == own));
        if excess.is_empty() {
            let message = format!("{} repeats the parent's own namespace", keys::NAMESPACES);
            return lists_own.then(|| self.fixable("non-minimal-hints", Severity::Warning, message));
        }
        let message = format!("the hints name {}, where the set has no member", names(&excess));
        self.narrowable("non-minimal-hints", message).filter(|_| self.hints_were_read)
    }

    fn history(&self) -> [Option<Finding>; 3] {
        let HistoryCheck { is_damaged, lost, stray, .. } = &self.history;
        let finding = |code, message| self.fixable(code, Severity::Warning, message);
        let strays = || format!("the index of its history does not name {}", counted(stray.len(), "Secret"));
        [
            is_damaged.then(|| finding("damaged-history", "the index of its history cannot be read".into())),
            (!lost.is_empty()).then(|| {
                finding(
                    "lost-chunk",
                    format!("no rollback can go to revision {}, which has lost a Secret", listed(lost)),
                )
            }),
            (!stray.is_empty()).then(|| finding("stray-chunk", strays()).about(stray)),
        ]
    }

    fn parent_type(&self) -> Option<Finding> {
        let crd = self.unlabelled_crd.as_ref()?;
        let message = format!("the CRD of its kind lacks the label {}", keys::IS_PARENT_TYPE);
        let remedy = format!("kubectl label {} {}=true", crd.arguments(), keys::IS_PARENT_TYPE);
        let finding = self.finding("not-a-parent-type", Severity::Error, message, remedy);
        Some(Finding { objects: vec![crd.clone()], ..finding })
    }

    fn own_member(&self) -> Option<Finding> {
        let message = "it is labelled as its own member, so kubectl may prune it".into();
        self.set.labels(self.parent).then(|| self.fixable("parent-is-member", Severity::Error, message))
    }

    /// A warning about `objects`, if there are any.
    fn about<'a>(
        &self,
        code: &'static str,
        objects: impl Iterator<Item = &'a Arc<Live>>,
        message: &str,
        remedy: String,
    ) -> Option<Finding> {
        Some(self.finding(code, Severity::Warning, message.into(), remedy).about(objects))
            .filter(|finding| !finding.objects.is_empty())
    }

    fn unproven(&self) -> Option<Finding> {
        let unproven = self.labelled.iter().filter(|live| self.set.membership(live) == Membership::Unproven);
        let message = "objects have its label, but not from a run of the set; we never prune them, kubectl would";
        let remedy =
            format!("if they are the set's, add them to its input; if not: kubectl label KIND/NAME {}-", keys::PART_OF);
        self.about("unproven-member", unproven.filter(|live| !live.is_terminating()), message, remedy)
    }

    fn owned(&self) -> Option<Finding> {
        let owned = self.members().filter(|live| self.set.foreign_owner(live).is_some());
        let message = "members have an owner other than the parent, so pruning them is refused";
        let parent = self.set.parent.arguments();
        let remedy = format!("remove the owner references, or: kubectl applyset release {parent} KIND/NAME");
        self.about("foreign-owner", owned, message, remedy)
    }

    fn terminating(&self) -> Option<Finding> {
        let stuck = || self.members().filter(|live| live.is_terminating());
        let finalizers: BTreeSet<&String> = stuck().flat_map(|live| &live.meta.finalizers).collect();
        let held = if finalizers.is_empty() { String::new() } else { format!(", held by {}", listed(finalizers)) };
        let remedy =
            "check the controllers behind their finalizers; remove a finalizer only if its controller is gone for good"
                .into();
        self.about("stuck-terminating", stuck(), &format!("members are deleted and still there{held}"), remedy)
    }
}

fn names(hints: &Hints) -> String {
    let namespaces = hints.namespaces.iter().map(|namespace| format!("the namespace {namespace}"));
    listed(hints.kinds.iter().map(GroupKind::to_string).chain(namespaces))
}
