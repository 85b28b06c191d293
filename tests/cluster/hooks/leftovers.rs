//! What a hook leaves behind, and what its policy takes.

use super::{app, hook};
use crate::{review::KEY, rig::*};

#[test]
fn a_secret_that_a_chart_renders_only_at_its_install_is_not_pruned() {
    let s = Sandbox::new("hooks-install");
    let once =
        String::from_utf8([secret("key"), configmap("note")].map(|doc| hook(doc, "pre-install")).to_bytes()).unwrap();
    s.chart(
        "shop",
        &[("templates/a.yaml", &format!("{}{{{{ if .Release.IsInstall }}}}\n{once}{{{{ end }}}}", app("1")))],
    );
    s.with_helm("apply set --chart shop").ok();
    s.with_helm("apply set --chart shop").ok().has("secret/key skipped (a hook made it").has("configmap/note pruned");
    s.with_helm("apply set --chart shop --force-prune").ok().has("secret/key pruned");
}

#[test]
fn a_secret_that_a_hook_makes_only_while_it_is_missing_stays() {
    let s = Sandbox::new("hooks-once");
    let once = hook(secret("key"), "pre-install,pre-upgrade");
    let missing = r#"{{ if not (lookup "v1" "Secret" .Release.Namespace "key") }}"#;
    s.chart("shop", &[("templates/a.yaml", &format!("{}{missing}\n{once}{{{{ end }}}}", app("1")))]);
    s.with_helm("apply set --chart shop").ok();
    let proxy = Proxy::recording(&s);
    s.with_helm("apply set --chart shop").via(&proxy).ok().has("secret/key skipped");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
}

#[test]
fn a_member_that_becomes_a_hook_is_not_deleted_in_silence() {
    let s = Sandbox::new("hooks-convert");
    s.apply([app("1"), secret("db")]).ok();
    let input = [app("1"), hook(secret("db"), "pre-upgrade").annotate("helm.sh/hook-delete-policy", "hook-succeeded")];
    s.apply(&input).args("--hooks --protect=secret").fails(1).has("a hook's delete policy");
    s.apply(&input).args("--hooks --max-prune=0").fails(1).has("secret/db");
    s.plugin("plan set -f - --hooks --out set.plan").env(KEY, "key").stdin(&input).ok().has("has become a hook");
    assert!(std::fs::read_to_string(s.dir().join("set.plan")).unwrap().contains(r#""deletes": true"#));
    assert!(s.exists("secret/db"));
}

#[test]
fn the_hooks_of_a_deletion_do_not_hold_its_namespaces() {
    let s = Sandbox::new("hooks-spaces");
    let (home, other) = (s.unique("home"), s.unique("other"));
    let hooks = [("first", &other, "pre-delete"), ("late", &other, "post-delete"), ("last", &home, "post-delete")];
    let hooks = hooks.map(|(name, space, event)| hook(configmap(name).ns(space), event));
    let input = [&hooks[..], &[namespace(&home), namespace(&other), app("1")]].concat();
    s.apply(&input).args("--hooks -n").arg(&home).ok();
    let output = s.plugin("delete set --yes --hooks -f - -n").arg(&home).stdin(&input).ok();
    output.has("configmap/first created").has("configmap/last created").has("does not run, since");
    assert!(!s.exists(&format!("namespace/{other}")) && !s.exists(&format!("{home}/secret/set")));
}

#[test]
fn a_plan_does_not_run_its_hooks_over_a_later_release() {
    let s = Sandbox::new("hooks-late");
    let input = |version| [app(version), hook(configmap("migrate"), "pre-upgrade")];
    s.apply(input("1")).args("--hooks=always").ok();
    s.plugin("plan set -f - --hooks=always --out set.plan").stdin(input("1")).ok();
    s.apply(input("2")).arg("--hooks=skip").ok();
    s.plugin("apply set --plan set.plan").fails(1).has("the plan runs hooks");
    assert!(!s.exists("configmap/migrate"));
}
