//! `fsck`: its arguments and its output.

use clap::Args;
use kubectl_applyset::{DryRun, Engine, Finding, FsckOptions, FsckReport, Repair, Sets, Severity, Suspect};

use crate::cli::{
    Exit,
    args::{Global, JsonOutput, ManagerArg, SetArg, ToolingArg, WriteArgs},
    console::{self, BOLD, DIM, GREEN, PLAIN, RED, YELLOW, counted, paint},
    session::Session,
};

/// Check sets against the cluster, and repair them
///
/// It trusts no hint and scans every kind. Exits with 0 if nothing is found or all is fixed, 1 if something is found,
/// and 2 if it could not tell.
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Check every set in the cluster
  kubectl applyset fsck -A

  # Preview a repair, then make it. This also rebuilds a lost parent
  kubectl applyset fsck shop -n prod --fix --dry-run
  kubectl applyset fsck shop -n prod --fix")]
pub struct FsckCommand {
    #[command(flatten)]
    set: SetArg,
    /// Check the sets of every namespace, and cluster-scoped ones
    #[arg(long, short = 'A', conflicts_with_all = ["set", "applyset"])]
    all_namespaces: bool,
    /// Repair the parents. It deletes nothing, and leaves other tools' sets alone
    #[arg(long)]
    fix: bool,
    /// Change a wrong id without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    tooling: ToolingArg,
    #[command(flatten)]
    manager: ManagerArg,
    #[command(flatten)]
    write: WriteArgs,
    #[command(flatten)]
    output: JsonOutput,
}

/// The most objects printed for one finding. `-o json` has them all.
const OBJECTS_SHOWN: usize = 50;

impl FsckCommand {
    pub(super) async fn run(self, global: &Global) -> Option<Exit> {
        let session = global.connect().await?;
        let mut report = self.check(&session, self.yes || self.write.dry_run != DryRun::None).await?;
        let unconfirmed =
            report.findings.iter().filter(|finding| finding.changes_id && finding.fixable && !finding.fixed).count();
        if self.fix && !self.yes && self.write.dry_run == DryRun::None && unconfirmed > 0 {
            if self.output.is_json() || !console::can_ask() {
                console::warning("changing an id needs confirmation, so that set was left as it is; pass --yes");
            } else if console::confirm(&format!("Change the id of {}?", counted(unconfirmed, "set")), &global.stop)
                .await
            {
                report = self.check(&session, true).await?;
            }
        }
        report.errors.is_empty().then(|| if report.is_clean() { Exit::Success } else { Exit::Failure })
    }

    async fn check(&self, session: &Session<'_>, change_ids: bool) -> Option<FsckReport> {
        let sets = match self.set.optional() {
            Some(set) => Sets::One(set),
            None if self.all_namespaces => Sets::All,
            None => Sets::InNamespace(session.namespace().into()),
        };
        let mut options = FsckOptions::default();
        (options.fix, options.change_ids, options.dry_run) = (self.fix, change_ids, self.write.dry_run);
        let check = async |engine: Engine| {
            let engine = self.manager.configure(engine).tooling(self.tooling.get());
            self.write.configure(engine).fsck(&sets, &options).await
        };
        let report = session.query(check).await?;
        if self.output.is_json() {
            console::json(&report);
        } else {
            report.findings.iter().for_each(print_finding);
            report.repairs.iter().for_each(|repair| print_repair(repair, options.dry_run));
            report.suspects.iter().take(OBJECTS_SHOWN).for_each(print_suspect);
            report.unseen.iter().for_each(|unseen| console::warning(&format!("not seen: {unseen}")));
            if !session.global.quiet {
                console::print(BOLD, &summary(&report));
            }
        }
        report.errors.iter().for_each(|error| console::error(error));
        Some(report)
    }
}

fn print_finding(finding: &Finding) {
    let style = if finding.severity == Severity::Error { RED } else { YELLOW };
    let set = finding.parent.as_ref().map_or(finding.id.clone(), ToString::to_string);
    let head = paint(style.bold(), &format!("{}[{}]", finding.severity, finding.code));
    console::out(&format!("{head} {}: {}", paint(BOLD, &set), paint(PLAIN, &finding.message)));
    let objects: Vec<_> = finding.objects.iter().filter(|&object| Some(object) != finding.parent.as_ref()).collect();
    objects.iter().take(OBJECTS_SHOWN).for_each(|object| console::print(PLAIN, &format!("  {object}")));
    if objects.len() > OBJECTS_SHOWN {
        console::out(&format!("  and {} more; -o json lists all", objects.len() - OBJECTS_SHOWN));
    }
    console::out(&if finding.fixed {
        paint(GREEN, "  fixed")
    } else {
        paint(DIM, &format!("  remedy: {}", finding.remedy))
    });
}

fn print_suspect(suspect: &Suspect) {
    let sets = Vec::from_iter(suspect.parents.iter().map(|parent| parent.short())).join(" or ");
    let cause = format!("{} may have left {sets} through a `kubectl apply --server-side`", suspect.object);
    console::out(&format!("{} {}", paint(YELLOW, "suspect:"), paint(PLAIN, &cause)));
    console::print(DIM, "  remedy: if it is still the set's, apply the set with it in the input");
}

fn print_repair(repair: &Repair, dry_run: DryRun) {
    let verb = if dry_run == DryRun::None { "repaired" } else { "would be repaired (dry run)" };
    console::print(BOLD, &format!("{} {verb}", repair.parent));
    for change in &repair.changes {
        for (style, sign, value) in [(RED, '-', &change.before), (GREEN, '+', &change.after)] {
            value.iter().for_each(|value| console::print(style, &format!("  {sign} {}: {value:?}", change.key)));
        }
    }
    repair.relabelled.iter().for_each(|object| console::print(PLAIN, &format!("  {object} relabelled")));
}

fn summary(report: &FsckReport) -> String {
    let fixed = report.findings.iter().filter(|finding| finding.fixed).count();
    let verdict = match (report.findings.len(), fixed) {
        (0, _) if !report.errors.is_empty() => "no verdict".into(),
        (0, _) => "clean".into(),
        (found, 0) => counted(found, "finding"),
        (found, fixed) => format!("{}, {fixed} fixed", counted(found, "finding")),
    };
    format!("{} checked: {verdict}", counted(report.sets, "set"))
}
