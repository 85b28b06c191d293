//! `fsck`: checks sets against the cluster, and repairs their parents.

mod chunks;
mod repair;

use std::sync::Arc;

use serde::Serialize;

use self::chunks::FoundChunks;
use super::call::Call;
use crate::{
    object::Target,
    observe::{
        parent::{Opened, checked_namespace, discover, other},
        set_index,
    },
    options::DryRun,
    plan::fsck::findings::Evidence,
    report::{Error, ErrorKind, Finding, Severity, Suspect},
    spec::{SetRef, keys},
};

pub use repair::{KeyChange, Repair};

/// Which sets to check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Sets {
    /// One set. Its parent may be lost.
    One(SetRef),
    /// The sets whose parent is in this namespace, and the orphans there.
    InNamespace(String),
    /// Every set and every orphan.
    All,
}

/// Options of [`Engine::fsck`](crate::Engine::fsck).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FsckOptions {
    /// Repairs the parents. It deletes nothing and leaves other tools' sets alone.
    pub fix: bool,
    /// Lets a fix change a wrong id. Without it, such a set is left as it is.
    pub change_ids: bool,
    /// Whether to only say what a fix would change.
    pub dry_run: DryRun,
}

/// The result of [`Engine::fsck`](crate::Engine::fsck).
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct FsckReport {
    /// How many sets were checked.
    pub sets: usize,
    /// What is wrong, or was before the fix.
    pub findings: Vec<Finding>,
    /// Objects that may have lost the member label.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suspects: Vec<Suspect>,
    /// What the fix changed.
    pub repairs: Vec<Repair>,
    /// What the scan could not see, one line for each cause. If there is any, a fix only widens hints.
    pub unseen: Vec<String>,
    /// Why there is no verdict: a set's own hinted kinds could not be read, or a repair failed.
    pub errors: Vec<String>,
}

impl FsckReport {
    /// Whether there is a verdict, and nothing is left to mend.
    pub fn is_clean(&self) -> bool {
        self.errors.is_empty() && self.findings.iter().all(|finding| finding.fixed)
    }

    fn record(
        &mut self,
        repair: Result<Repair, Error>,
        findings: &mut [Finding],
        options: &FsckOptions,
    ) -> Result<(), Error> {
        match repair {
            Ok(repair) => {
                let remains = |finding: &Finding| {
                    finding.code == "deprecated-hints"
                        && !repair.changes.iter().any(|change| change.key == keys::DEPRECATED_RESOURCES)
                };
                findings.iter_mut().for_each(|finding| {
                    finding.fixed = finding.fixable && !remains(finding) && options.dry_run == DryRun::None
                });
                self.repairs.push(repair);
            }
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(error) => self.errors.push(error.to_string()),
        }
        Ok(())
    }
}

pub(super) async fn fsck(call: &Call<'_>, sets: &Sets, options: &FsckOptions) -> Result<FsckReport, Error> {
    let (engine, cluster) = (call.engine, &call.cluster);
    let (mut opened, namespace) = match sets {
        Sets::One(set) => (Some(call.open(set).await?), Some(call.namespace_of(set)?)),
        Sets::InNamespace(namespace) => (None, Some(checked_namespace(namespace)?)),
        Sets::All => (None, None),
    };
    let catalog = match &opened {
        Some(opened) => opened.catalog.clone(),
        None => Arc::new(discover(cluster).await?),
    };
    let manager = engine.field_manager.as_deref().unwrap_or(keys::KUBECTL_MANAGER);
    let mut set_index = set_index::take(cluster, &catalog, opened.as_ref(), namespace, manager).await;
    // Only its orphans can tell which of the two Secrets of a bare name a lost parent was.
    if let (Sets::One(set), Some(first), Err(error)) = (sets, &opened, &set_index)
        && error.kind() == ErrorKind::NotFound
        && let Some(other) = other(set, &first.target)
    {
        let second = call.open(&SetRef::from(&other)).await?;
        match set_index::take(cluster, &catalog, Some(&second), namespace, manager).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            found => (opened, set_index) = (Some(second), found),
        }
    }
    let set_index = set_index?;

    let mut report =
        FsckReport { sets: set_index.seen.parents.len(), unseen: set_index.unseen.clone(), ..FsckReport::default() };
    report.suspects = set_index::suspects(cluster, &catalog, &set_index.seen.parents, manager).await?;
    let mut chunks = FoundChunks::list(cluster, namespace, &set_index.seen.parents, &mut report.unseen).await;
    for parent in &set_index.seen.parents {
        let target = Target::of(parent);
        let set = call.set(&target, Some(parent));
        let (evidence, errors) = set_index.evidence(set, parent, &catalog, &engine.tooling, opened.is_some());
        let evidence = Evidence { history: chunks.check(parent), ..evidence };
        report.errors.extend(errors);
        let mut findings = evidence.findings();
        findings.sort_by_key(|finding| finding.severity != Severity::Error);
        // Any repair writes the true id.
        let blocks_repair = |finding: &Finding| finding.changes_id && !(finding.fixable && options.change_ids);
        if options.fix && !findings.iter().any(blocks_repair) && findings.iter().any(|finding| finding.fixable) {
            let opened = Opened { catalog: catalog.clone(), target, live: Some(parent.clone()) };
            let repair = repair::mend(engine, &opened, &evidence, options.dry_run).await;
            report.record(repair, &mut findings, options)?;
        }
        report.findings.extend(findings);
    }
    report.findings.extend(chunks.orphans().filter(|_| opened.is_none()));
    let lost = opened.as_ref().filter(|_| set_index.seen.is_parent_lost);
    for (id, objects) in Vec::from_iter(set_index.orphans()) {
        let mut findings = [Finding::orphans(id, objects, lost.map(|lost| &lost.target.object))];
        if let Some(lost) = lost.filter(|_| options.fix && findings[0].fixable) {
            report.record(repair::rebuild(engine, lost, objects, options.dry_run).await, &mut findings, options)?;
        }
        report.findings.extend(findings);
    }
    Ok(report)
}
