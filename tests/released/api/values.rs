//! What needs no cluster: defaults, names and input.

use std::time::Duration;

use kubectl_applyset::{
    Adopt, ApplyOptions, Cascade, DeleteOptions, DryRun, FsckOptions, GroupKind, Invalid, MigrateOptions, ObjectName,
    ObjectRef, Outcome, PruneLimit, Secrets, Selector, SetRef, Severity, Tooling, Validation, Wait,
    manifest::{Input, Walk},
};
use serde_json::json;

#[test]
fn defaults_are_the_same() {
    let apply = ApplyOptions::default();
    assert!(apply.prune && apply.prune_allowlist.is_empty() && apply.skip.is_empty());
    assert!(apply.selector.is_none() && apply.max_prune.is_none() && apply.skip_if.is_none());
    assert_eq!(
        [apply.allow_empty, apply.force_conflicts, apply.recreate, apply.resend, apply.show_secrets],
        [false; 5]
    );
    assert_eq!((apply.adopt, apply.validation, apply.wait), (Adopt::Unowned, Validation::Strict, Wait::Dependencies));
    assert_eq!((apply.invalid, apply.dry_run, apply.timeout), (Invalid::Fail, DryRun::None, Duration::from_secs(300)));

    let delete = DeleteOptions::default();
    assert_eq!((delete.dry_run, delete.timeout), (DryRun::None, Duration::from_secs(300)));
    for deletion in [apply.deletion, delete.deletion] {
        assert_eq!((deletion.cascade, deletion.grace_period, deletion.force), (Cascade::Background, None, false));
    }
    let (fsck, migrate) = (FsckOptions::default(), MigrateOptions::default());
    assert_eq!((fsck.fix, fsck.change_ids, fsck.dry_run), (false, false, DryRun::None));
    assert_eq!((migrate.allowlist, migrate.all_namespaces, migrate.dry_run), (vec![], false, DryRun::None));
    assert_eq!(
        (Secrets::default(), Tooling::default(), Walk::default()),
        (Secrets::Masked, Tooling::Auto, Walk::TopLevel)
    );
}

#[test]
fn names_parse_and_print_the_same() {
    let web = ObjectRef::new(GroupKind::new("apps", "Deployment"), Some("shop"), "web");
    assert_eq!(web.group_kind.to_string(), "Deployment.apps");
    assert_eq!(web.short(), "deployment.apps/web");
    assert_eq!(web.to_string(), "deployment.apps/web in namespace shop");
    assert_eq!(SetRef::from(&web), "deployment.apps/web".parse::<SetRef>().unwrap().in_namespace("shop"));
    assert_eq!("shop".parse::<SetRef>().unwrap().to_string(), "secrets/shop");
    assert_eq!("shop/cm/a".parse::<ObjectName>().unwrap().to_string(), "shop/cm/a");
    assert_eq!("a in (b,c),!d".parse::<Selector>().unwrap().to_string(), "a in (b,c),!d");
    assert_eq!(("7".parse(), "10%".parse()), (Ok(PruneLimit::Count(7)), Ok(PruneLimit::Percent(10))));
    assert_eq!(PruneLimit::Percent(10).to_string(), "10%");
    assert!("101%".parse::<PruneLimit>().is_err() && "web".parse::<ObjectName>().is_err());
    assert_eq!(
        json!([Cascade::Background, Cascade::Foreground, Cascade::Orphan]),
        json!(["Background", "Foreground", "Orphan"])
    );
    assert!(Severity::Warning < Severity::Error);
    assert_eq!(format!("{} {}", Severity::Warning, Severity::Error), "warning error");
}

#[test]
fn outcomes_keep_their_words_order_and_meaning() {
    let outcomes = [
        (Outcome::Created, "created", true),
        (Outcome::Configured, "configured", true),
        (Outcome::Adopted, "adopted", true),
        (Outcome::Recreated, "recreated", true),
        (Outcome::Unchanged, "unchanged", false),
        (Outcome::Skipped, "skipped", false),
        (Outcome::Pruned, "pruned", true),
        (Outcome::Terminating, "terminating", false),
        (Outcome::Kept, "kept", true),
        (Outcome::Failed, "failed", false),
    ];
    assert!(outcomes.is_sorted());
    for (outcome, word, is_change) in outcomes {
        assert_eq!((outcome.to_string(), String::from(outcome)), (word.into(), word.into()));
        assert_eq!((json!(outcome), outcome.is_change()), (json!(word), is_change));
    }
}

#[test]
fn input_collects_objects_and_problems() {
    let folder = tempfile::tempdir().unwrap();
    let object = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    std::fs::write(folder.path().join("a.json"), object("a").to_string()).unwrap();
    let mut input = Input::new();
    input.add_path(folder.path(), Walk::Recursive).add_reader("b.json", object("b").to_string().as_bytes());
    input.add_object(&object("c")).add_problem("chart", "it is gone", "fetch it");

    assert_eq!(Vec::from_iter(input.objects().map(|(value, _)| value.clone())), ["a", "b", "c"].map(object));
    assert_eq!(input.objects().nth(1).unwrap().1.to_string(), "b.json:1");
    assert_eq!(Vec::from_iter(input.problems().map(ToString::to_string)), ["chart: it is gone; fetch it"]);
}
