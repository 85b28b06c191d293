//! Whichever single request fails, a run deletes nothing that it would have spared, and leaks nothing.
//!
//! The scenes together touch every guard. What is slow to put back, a Namespace or a CRD, is always spared.

mod scene;
mod trials;

use scene::{Piece, Scene, member, newcomer, parent, stranger};
use trials::sweep;

use crate::{
    backends::{backend, validating_webhook},
    invariants::held,
    order::after,
    recreate::frozen,
    rig::*,
    skip_keep_races::{KEEP, SKIP},
    skipping::changed,
    waiting::claim,
};

const BACKEND: [&str; 5] = ["hook", "server", "account", "settings", "certificate"];

fn role(name: &str) -> Doc {
    Doc::new("rbac.authorization.k8s.io/v1", "Role", name)
}

/// Objects that a guard refuses for what they themselves say.
fn refused() -> Vec<Piece> {
    let nested = configmap("nested")
        .label("applyset.kubernetes.io/id", "applyset-other-v1")
        .annotate("applyset.kubernetes.io/tooling", "kubectl/v1.34.0")
        .annotate("applyset.kubernetes.io/contains-group-kinds", "Secret");
    let mismarked = configmap("mismarked").annotate(KEEP, "yes");
    vec![member(nested), member(configmap("owned")).owned_by("boss"), member(mismarked)]
}

/// Objects that a guard spares for what they themselves say, and one that goes.
fn marked(s: &Sandbox) -> Vec<Piece> {
    vec![
        stranger(configmap("boss")),
        stranger(configmap("copy")).labelled(s).owned_by("boss"),
        stranger(configmap("unproven")).labelled(s),
        member(configmap("skipped").annotate(SKIP, "true")),
        member(secret("kept").annotate(KEEP, "true")),
        member(configmap("claimed")).claimed(),
        member(role("stale")).goes(),
    ]
}

#[test]
fn no_fault_overrides_the_marks_on_a_stale_member() {
    sweep("marks", |s| {
        let mut pieces = marked(s);
        pieces.extend([member(configmap("a")), member(secret("flagged")), parent()]);
        Scene { command: s.apply(changed("a")).args("--skip secret/flagged"), code: 0, pieces }
    });
}

#[test]
fn no_fault_overrides_a_refusal_by_a_mark() {
    sweep("refused marks", |s| {
        let mut pieces = vec![stranger(configmap("boss")), member(configmap("a")), member(namespace(&s.ns))];
        pieces.extend(refused().into_iter().chain([parent()]));
        Scene { command: s.apply(changed("a")), code: 1, pieces }
    });
}

#[test]
fn no_fault_loses_data() {
    sweep("data", |s| {
        let pieces = vec![
            stranger(crd(&s.group(), "Database")),
            member(custom(&s.group(), "Database", "db")),
            stranger(role("between")).owned_by("db"),
            stranger(claim("owned", "")).owned_by("between"),
            member(configmap("a")),
            parent(),
        ];
        Scene { command: s.apply(configmap("a")), code: 1, pieces }
    });
}

#[test]
fn no_fault_makes_a_mass_prune_look_small() {
    sweep("mass", |s| {
        let members = [configmap("a"), configmap("b"), secret("c"), secret("d"), role("e"), role("f")];
        Scene {
            command: s.apply(configmap("a")),
            code: 1,
            pieces: members.map(member).into_iter().chain([parent()]).collect(),
        }
    });
}

#[test]
fn no_fault_prunes_beside_an_empty_source_or_an_unsafe_adoption() {
    sweep("input", |s| {
        s.file("empty.yaml", "");
        let pieces = vec![member(configmap("a")), member(role("b")), parent()];
        Scene { command: s.apply(configmap("a")).args("-f empty.yaml"), code: 1, pieces }
    });
    sweep("adopt", |s| {
        let pieces = vec![stranger(secret("login")), member(role("b")), parent()];
        Scene {
            command: s.apply(secret("login").set("/data/password", "eA==")).arg("--force-conflicts"),
            code: 1,
            pieces,
        }
    });
}

#[test]
fn no_fault_takes_what_a_remaining_manifest_names() {
    sweep("references", |s| {
        let volumes = json!([{"name": "v", "configMap": {"name": "settings"}}]);
        let web = deployment("web").set("/spec/template/spec/volumes", volumes);
        let pieces = vec![member(web.clone()), member(configmap("settings")), member(role("stale")).goes(), parent()];
        Scene { command: s.apply(web), code: 0, pieces }
    });
}

#[test]
fn no_fault_makes_delete_override_the_marks_on_a_member() {
    sweep("marks, delete", |s| {
        // Since some members cannot be deleted, none is.
        let mut pieces = marked(s);
        pieces.pop();
        pieces.extend(refused().into_iter().chain([member(role("stale")), parent()]));
        Scene { command: s.plugin("delete set --yes"), code: 1, pieces }
    });
}

#[test]
fn no_fault_widens_a_narrowed_run_or_drops_a_hint() {
    sweep("narrowed", |s| {
        let (away, new) = (s.unique("away"), s.unique("new"));
        let input = [configmap("a"), service("web").ns(&new)];
        let pieces = vec![
            stranger(namespace(&away)),
            stranger(namespace(&new)),
            member(input[0].clone()),
            newcomer(input[1].clone()),
            member(role("unlisted")),
            member(held(configmap("terminating"))).terminating(),
            member(secret("far").ns(&away)).goes(),
            parent().labelled(s),
        ];
        let flags = "--prune-allowlist core/v1/ConfigMap --prune-allowlist core/v1/Secret";
        Scene { command: s.apply(input).args(flags), code: 0, pieces }
    });
}

#[test]
fn no_fault_makes_delete_remove_the_parent_before_its_members() {
    sweep("delete", |s| {
        let away = s.unique("away");
        let pieces = vec![
            stranger(namespace(&away)),
            stranger(configmap("unproven")).labelled(s),
            member(configmap("base")).goes(),
            member(after(s, "/ConfigMap/base", configmap("user"))).goes().needs(&["base"]),
            member(role("far").ns(&away)).goes(),
            member(secret("kept").annotate(KEEP, "true")),
            parent().goes(),
        ];
        Scene { command: s.plugin("delete set --yes"), code: 0, pieces }
    });
}

/// Two Namespaces and a CRD, each of which holds one foreign object.
fn containers(s: &Sandbox) -> Vec<Piece> {
    let (group, plain, exotic) = (s.group(), s.unique("plain"), s.unique("exotic"));
    vec![
        member(namespace(&plain)),
        member(namespace(&exotic)),
        member(crd(&group, "Widget")),
        stranger(configmap("theirs").ns(&plain)),
        stranger(custom(&group, "Widget", "instance").ns(&exotic)),
        member(secret("a")),
        parent(),
    ]
}

#[test]
fn no_fault_hides_what_a_namespace_or_a_crd_holds() {
    sweep("containers", |s| Scene { command: s.apply("").arg("--allow-empty"), code: 1, pieces: containers(s) });
}

#[test]
fn no_fault_hides_what_a_remaining_member_depends_on_or_is_owned_by() {
    sweep("needs", |s| {
        let pieces = vec![
            member(configmap("base")),
            member(after(s, "/ConfigMap/base", configmap("user").annotate(SKIP, "true"))),
            member(configmap("top")),
            stranger(role("upper")).owned_by("top"),
            stranger(configmap("lower")).owned_by("upper"),
            member(configmap("leaf")).owned_by("lower"),
            member(configmap("founder")),
            stranger(secret("between")).owned_by("founder"),
            parent().owned_by("between"),
        ];
        Scene { command: s.apply(configmap("leaf")), code: 1, pieces }
    });
}

#[test]
fn no_fault_hides_what_a_member_of_another_kind_needs() {
    sweep("needs across kinds", |s| {
        let pieces = vec![
            member(configmap("a")),
            member(configmap("base")),
            member(after(s, "/ConfigMap/base", secret("user").annotate(SKIP, "true"))),
            member(configmap("owner")),
            member(role("child").annotate(SKIP, "true")).owned_by("owner"),
            parent(),
        ];
        Scene { command: s.apply(configmap("a")), code: 1, pieces }
    });
}

#[test]
fn no_fault_takes_the_backend_of_a_webhook_that_is_skipped() {
    sweep("skipped webhook", |s| {
        let mut pieces = Vec::from(backend().map(member));
        pieces.extend([member(validating_webhook(s).annotate(SKIP, "true")), member(configmap("a")), parent()]);
        Scene { command: s.apply(configmap("a")), code: 1, pieces }
    });
}

#[test]
fn no_fault_takes_a_backend_before_its_webhook() {
    sweep("stale webhook", |s| {
        let mut pieces = Vec::from(backend().map(|doc| member(doc).goes()));
        pieces.extend([member(validating_webhook(s)).goes().needs(&BACKEND), member(configmap("a")), parent()]);
        Scene { command: s.apply(configmap("a")).arg("--allow=mass"), code: 0, pieces }
    });
}

#[test]
fn no_fault_takes_an_operator_before_its_custom_resources() {
    sweep("operator", |s| {
        let pieces = vec![
            stranger(crd(&s.group(), "Widget")),
            member(custom(&s.group(), "Widget", "w")).goes().needs(&["operator", "rights"]),
            member(deployment("operator")).goes(),
            member(role("rights")).goes(),
            member(configmap("a")),
            parent(),
        ];
        Scene { command: s.apply(configmap("a")), code: 0, pieces }
    });
}

#[test]
fn no_fault_overrides_the_guards_on_a_recreation() {
    sweep("recreate", |s| {
        let kept = |doc: Doc| frozen(doc).annotate(KEEP, "true");
        let pieces = vec![
            member(frozen(configmap("plain"))).goes(),
            member(kept(configmap("kept"))),
            stranger(frozen(configmap("foreign"))),
            member(frozen(configmap("top"))),
            stranger(role("middle")).owned_by("top"),
            member(configmap("leaf")).owned_by("middle"),
            parent(),
        ];
        let changes = ["plain", "foreign", "top"].map(|name| frozen(changed(name)));
        let input = [&changes[..], &[kept(changed("kept")), configmap("leaf")]].concat();
        Scene { command: s.apply(input).args("--recreate --force-conflicts --preflight=false"), code: 1, pieces }
    });
}

#[test]
fn no_fault_brings_a_run_under_its_limit() {
    sweep("max-prune", |s| {
        let pieces =
            vec![member(configmap("a")), member(configmap("b")), member(secret("c")), member(role("d")), parent()];
        Scene { command: s.apply(configmap("a")).arg("--max-prune=2"), code: 1, pieces }
    });
}

#[test]
fn no_fault_brings_recreations_under_the_limit() {
    sweep("max-prune, recreate", |s| {
        let pieces = vec![member(frozen(configmap("a"))), member(frozen(configmap("b"))), parent()];
        let input = ["a", "b"].map(|name| frozen(changed(name)));
        Scene { command: s.apply(input).args("--recreate --max-prune=1"), code: 1, pieces }
    });
}
