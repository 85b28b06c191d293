//! Each public field, variant and signature, with its exact types. Compiling is the check.

use std::{sync::Arc, time::Duration};

use kubectl_applyset::{
    Adopt, ApplyOptions, CancellationToken, Cascade, DeleteOptions, DeletionOptions, Diff, DryRun, Engine, Error,
    ErrorKind, Event, Finding, FsckOptions, FsckReport, GroupKind, Health, Invalid, KeyChange, Listing, Member,
    MemberStatus, MigrateOptions, ObjectName, ObjectRef, ObjectResult, Outcome, PruneLimit, Repair, Report, Secrets,
    Selector, SetRef, SetSummary, Sets, Severity, SkipPredicate, Status, Tooling, Validation, View, Wait,
    manifest::{Input, Origin, Problem, Walk},
};
use serde_json::Value;

/// Moves each field out, which a `Drop` on the type would forbid.
macro_rules! fields {
    ($type:ident $(:: $variant:ident)? { $($field:ident: $of:ty),+ }) => {
        const _: fn($type) -> Option<($($of,)+)> = |value| match Some(value) {
            Some($type $(:: $variant)? { $($field,)+ .. }) => Some(($($field,)+)),
            _ => None,
        };
    };
}

fields!(ApplyOptions { prune: bool, prune_allowlist: Vec<GroupKind>, selector: Option<Selector>, allow_empty: bool });
fields!(ApplyOptions { max_prune: Option<PruneLimit>, deletion: DeletionOptions, adopt: Adopt, force_conflicts: bool });
fields!(ApplyOptions { validation: Validation, wait: Wait, timeout: Duration, skip: Vec<ObjectName> });
fields!(ApplyOptions { skip_if: Option<SkipPredicate>, invalid: Invalid, recreate: bool, resend: bool });
fields!(ApplyOptions { dry_run: DryRun, show_secrets: bool });
fields!(DeleteOptions { deletion: DeletionOptions, timeout: Duration, dry_run: DryRun });
fields!(DeletionOptions { cascade: Cascade, grace_period: Option<u32>, force: bool });
fields!(FsckOptions { fix: bool, change_ids: bool, dry_run: DryRun });
fields!(MigrateOptions { allowlist: Vec<GroupKind>, all_namespaces: bool, dry_run: DryRun });

fields!(GroupKind { group: String, kind: String });
fields!(ObjectRef { group_kind: GroupKind, namespace: Option<String>, name: String });
fields!(Origin { source: Arc<str>, line: Option<usize> });
fields!(Problem { origin: Origin, cause: String, next_step: String });

fields!(Report { objects: Vec<ObjectResult>, warnings: Vec<String>, errors: Vec<String> });
fields!(ObjectResult { position: usize, object: ObjectRef, outcome: Outcome, detail: Option<String> });
fields!(ObjectResult { guard: Option<&'static str>, origin: Option<Origin>, not_validated: bool, diff: Option<Diff> });
fields!(Diff { before: String, after: String });
fields!(FsckReport { sets: usize, findings: Vec<Finding>, repairs: Vec<Repair> });
fields!(FsckReport { unseen: Vec<String>, errors: Vec<String> });
fields!(Finding { code: &'static str, severity: Severity, parent: Option<ObjectRef>, id: String });
fields!(Finding { objects: Vec<ObjectRef>, message: String, remedy: String });
fields!(Finding { fixable: bool, changes_id: bool, fixed: bool });
fields!(Repair { parent: ObjectRef, changes: Vec<KeyChange>, relabelled: Vec<ObjectRef> });
fields!(KeyChange { key: &'static str, before: Option<String>, after: Option<String> });
fields!(Listing { sets: Vec<SetSummary>, unseen: Vec<String> });
fields!(SetSummary { parent: ObjectRef, id: String, tooling: Option<String>, kinds: Option<Vec<String>> });
fields!(SetSummary { namespaces: Vec<String>, created: Option<String> });
fields!(Status { ready: bool, members: Vec<MemberStatus>, unseen: Vec<String> });
fields!(MemberStatus { object: ObjectRef, health: Health, skip_waiting: bool });
fields!(View { members: Vec<Member>, unseen: Vec<String> });
fields!(Member { object: ObjectRef, content: Value });

fields!(Event::Started { parent: ObjectRef, id: String, dry_run: DryRun });
fields!(Event::Planned { objects: usize, stale: usize });
fields!(Event::Waiting { object: ObjectRef, reason: String });
fields!(Event::Waited { object: ObjectRef });
fields!(Event::WaitingForLock { holder: String });
fields!(Event::Retrying { request: String, reason: String, attempt: u32, delay_ms: u64 });
fields!(Event::Scanning { done: usize, total: usize });
fields!(Event::Warning { message: String });
fields!(Event::Error { message: String });

// The variants that a program can make.
const _: fn(ObjectResult) -> Event = Event::Object;
const _: [Adopt; 3] = [Adopt::None, Adopt::Unowned, Adopt::All];
const _: [Cascade; 3] = [Cascade::Background, Cascade::Foreground, Cascade::Orphan];
const _: [DryRun; 3] = [DryRun::None, DryRun::Client, DryRun::Server];
const _: [ErrorKind; 4] = [ErrorKind::Input, ErrorKind::NotFound, ErrorKind::Refused, ErrorKind::Cluster];
const _: [ErrorKind; 4] = [ErrorKind::Locked, ErrorKind::LockLost, ErrorKind::Cancelled, ErrorKind::Incomplete];
const _: Health = Health::Ready;
const _: [fn(String) -> Health; 3] = [Health::Progressing, Health::Failed, Health::Terminating];
const _: [Invalid; 2] = [Invalid::Fail, Invalid::Skip];
const _: fn(usize) -> PruneLimit = PruneLimit::Count;
const _: fn(u8) -> PruneLimit = PruneLimit::Percent;
const _: [Secrets; 2] = [Secrets::Masked, Secrets::Shown];
const _: Sets = Sets::All;
const _: fn(SetRef) -> Sets = Sets::One;
const _: fn(String) -> Sets = Sets::InNamespace;
const _: [Severity; 2] = [Severity::Warning, Severity::Error];
const _: [Tooling; 3] = [Tooling::Auto, Tooling::Kubectl, Tooling::KubectlApplyset];
const _: fn(String, String) -> Tooling = |name, version| Tooling::Custom { name, version };
const _: [Validation; 3] = [Validation::Strict, Validation::Warn, Validation::Ignore];
const _: [Wait; 3] = [Wait::None, Wait::Dependencies, Wait::All];
const _: [Walk; 2] = [Walk::TopLevel, Walk::Recursive];

const _: fn(kube::Client) -> Engine = Engine::new;
const _: fn(Engine, String) -> Engine = Engine::field_manager;
const _: fn(Engine, Tooling) -> Engine = Engine::tooling;
const _: fn(Engine, usize) -> Engine = Engine::concurrency;
const _: [fn(Engine, Duration) -> Engine; 2] = [Engine::request_timeout, Engine::lock_timeout];
const _: fn(Engine) -> Engine = Engine::break_lock;
const _: fn(Engine, fn(&Event)) -> Engine = Engine::on_event;
const _: fn(Engine, CancellationToken) -> Engine = Engine::cancel_on;

const _: fn(&Error) -> ErrorKind = Error::kind;
const _: fn(&Error) -> &str = Error::message;
const _: fn(&Error) -> &[Problem] = Error::problems;
const _: fn(&Error) -> Option<&Report> = Error::report;
const _: fn(&Report, Outcome) -> usize = Report::count;
const _: fn(&Report) -> bool = Report::has_changes;
const _: fn(Outcome) -> bool = Outcome::is_change;
const _: fn(&Diff) -> String = Diff::hunks;
const _: fn(&FsckReport) -> bool = FsckReport::is_clean;
const _: fn(&Listing) -> String = Listing::to_yaml;
const _: fn(&View) -> String = View::to_yaml;
const _: fn(&View) -> Value = View::to_list;

const _: fn(String, String) -> GroupKind = GroupKind::new;
const _: fn(GroupKind, Option<&str>, String) -> ObjectRef = ObjectRef::new;
const _: fn(&ObjectRef) -> String = ObjectRef::short;
const _: fn(SetRef, String) -> SetRef = SetRef::in_namespace;
const _: fn() -> Input = Input::new;
const _: fn(&mut Input, std::path::PathBuf, Walk) -> &mut Input = Input::add_path;
const _: for<'a> fn(&'a mut Input, &str, std::io::Stdin) -> &'a mut Input = Input::add_reader;
const _: for<'a> fn(&'a mut Input, &Value) -> &'a mut Input = Input::add_object;
const _: for<'a> fn(&'a mut Input, &str, String, String) -> &'a mut Input = Input::add_problem;
const _: fn(&Input) -> Box<dyn Iterator<Item = &Problem> + Send + '_> = |input| Box::new(input.problems());
const _: fn(&Input) -> Option<(&Value, &Origin)> = |input| input.objects().next();
