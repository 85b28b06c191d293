//! `fsck`: checks sets against the cluster, and repairs their parents.

mod census;
mod repair;

use serde::Serialize;

use super::{Engine, run::Run};
use crate::{DryRun, Error, Finding, ObjectRef, SetRef, Severity};
use census::Census;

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

/// Options of [`Engine::fsck`].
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

/// One label or annotation that a repair changes. `None` is absent.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KeyChange {
    /// The key.
    pub key: &'static str,
    /// Its value before.
    pub before: Option<String>,
    /// Its value after.
    pub after: Option<String>,
}

/// What a fix did to one set, or in a dry run would do.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// The set's parent.
    pub parent: ObjectRef,
    /// The changes to it.
    pub changes: Vec<KeyChange>,
    /// The members that got the corrected id.
    pub relabelled: Vec<ObjectRef>,
}

/// The result of [`Engine::fsck`].
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct FsckReport {
    /// How many sets were checked.
    pub sets: usize,
    /// What is wrong, or was before the fix.
    pub findings: Vec<Finding>,
    /// What the fix changed.
    pub repairs: Vec<Repair>,
    /// What the scan could not see, a line a cause. If there is any, a fix only widens hints.
    pub unseen: Vec<String>,
    /// Why there is no verdict: a set's own hinted kinds could not be read, or a repair failed.
    pub errors: Vec<String>,
}

impl FsckReport {
    /// Whether there is a verdict, and nothing is left to mend.
    pub fn is_clean(&self) -> bool {
        self.errors.is_empty() && self.findings.iter().all(|finding| finding.fixed)
    }
}

impl Engine {
    /// Checks `sets` by one scan of every kind, trusting no hint. Without [`fix`](FsckOptions::fix) it writes nothing.
    ///
    /// # Errors
    /// If the scan cannot start, or the one set named has neither a parent nor orphans. Findings are no error.
    pub async fn fsck(&self, sets: &Sets, options: &FsckOptions) -> Result<FsckReport, Error> {
        let run = Run::new(self);
        let census = Census::take(&run, sets).await?;
        let mut report =
            FsckReport { sets: census.parents.len(), unseen: census.unseen.clone(), ..FsckReport::default() };
        for parent in &census.parents {
            let evidence = census.evidence(&run, parent, &mut report.errors).await?;
            let mut findings = evidence.findings();
            findings.sort_by_key(|finding| finding.severity != Severity::Error);
            // Any repair writes the true id.
            let holds_it_up = |finding: &Finding| finding.changes_id && !(finding.fixable && options.change_ids);
            if options.fix && !findings.iter().any(holds_it_up) && findings.iter().any(|finding| finding.fixable) {
                report.record(repair::mend(self, &census, &evidence, options.dry_run).await, &mut findings, options)?;
            }
            report.findings.extend(findings);
        }
        for (id, objects) in census.orphans() {
            let mut findings = [Finding::orphans(id, objects, census.lost.as_ref().map(|lost| &lost.object))];
            if let Some(lost) = census.lost.as_ref().filter(|_| options.fix && findings[0].fixable) {
                report.record(repair::rebuild(&run, lost, objects, options.dry_run).await, &mut findings, options)?;
            }
            report.findings.extend(findings);
        }
        Ok(report)
    }
}

impl FsckReport {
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
                        && !repair.changes.iter().any(|change| change.key == crate::spec::keys::DEPRECATED_RESOURCES)
                };
                findings.iter_mut().for_each(|finding| {
                    finding.fixed = finding.fixable && !remains(finding) && options.dry_run == DryRun::None
                });
                self.repairs.push(repair);
            }
            Err(error) if error.kind() == crate::ErrorKind::Cancelled => return Err(error),
            Err(error) => self.errors.push(error.to_string()),
        }
        Ok(())
    }
}
