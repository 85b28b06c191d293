//! Taking objects over from the tool that deployed them. Argo CD, Flux, kapp and kpt are played by their marks and
//! field managers.

mod leaving;
mod restores;

use crate::{
    convergence::*,
    invariants::{is_labelled, uid},
    rig::*,
    skipping::{changed, value},
};

const WEB: &str = "deployment/web";
const SETTINGS: &str = "configmap/settings";
const CONTAINER: &str = "/spec/template/spec/containers/0";
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const INVENTORY: &str = "config.k8s.io/owning-inventory";
const KAPP_APP: &str = "kapp.k14s.io/app";

fn first_release() -> [Doc; 2] {
    let env = json!([{"name": "STAYS", "value": "1"}, {"name": "DROPPED", "value": "1"}]);
    [deployment("web").set(&format!("{CONTAINER}/env"), env), configmap("settings").set("/data/dropped", "old")]
}

/// The first release, and a key that the set's manifests never name.
fn with_unnamed_key() -> [Doc; 2] {
    let [web, settings] = first_release();
    [web, settings.set("/data/unnamed", "stays")]
}

/// Argo CD's mark, naming the object that it is on.
fn tracked(s: &Sandbox, doc: Doc) -> Doc {
    let text = |pointer| doc.0.pointer(pointer).and_then(Value::as_str).unwrap();
    let group = text("/apiVersion").split_once('/').map_or("", |(group, _)| group);
    let id = format!("shop:{group}/{}:{}/{}", text("/kind"), s.ns, text("/metadata/name"));
    doc.annotate(TRACKING_ID, &id)
}

/// Adopts the first release, which must disturb nothing, and then changes and drops fields.
#[track_caller]
fn check_adoption(s: &Sandbox, flags: &str) {
    s.patch(SETTINGS, json!({"data": {"operator": "stays"}}), "operator");
    let state = || (uid(s, WEB), field(s, WEB, "/spec"), uid(s, SETTINGS), field(s, SETTINGS, "/data"));
    let before = state();
    settle(s, first_release(), flags).reports(WEB, "adopted").reports(SETTINGS, "adopted");
    assert_eq!(state(), before);

    let env = json!([{"name": "STAYS", "value": "2"}]);
    let web = deployment("web").set(&format!("{CONTAINER}/env"), env.clone()).set(&format!("{CONTAINER}/image"), "two");
    settle(s, [web, configmap("settings").set("/data/key", "new")], "");
    let (uid_of_web, spec, uid_of_settings, data) = before;
    let spec = Doc(spec).set("/template/spec/containers/0/env", env).set("/template/spec/containers/0/image", "two");
    let data = without(Doc(data), "/dropped").set("/key", "new");
    assert_eq!(state(), (uid_of_web, spec.0, uid_of_settings, data.0));
}

/// The same, for objects that `owner` claims.
#[track_caller]
fn check_takeover(s: &Sandbox, owner: &str) {
    let proxy = Proxy::recording(s);
    s.apply(first_release()).via(&proxy).fails(1).has(owner).has("--adopt=all");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
    check_adoption(s, "--adopt=all");

    // No mark is left that would make the set spare them.
    settle(s, secret("other"), "").reports(WEB, "pruned").reports(SETTINGS, "pruned");
}

#[test]
fn what_kubectl_created_is_adopted_whole() {
    let s = Sandbox::new("from-create");
    s.kubectl("create -f -").stdin(with_unnamed_key()).ok();
    check_adoption(&s, "");
}

#[test]
fn a_manifest_that_differs_from_what_kubectl_created_wins_at_adoption() {
    let s = Sandbox::new("from-create");
    s.kubectl("create configmap settings --from-literal=key=old --from-literal=unnamed=stays").ok();
    settle(&s, configmap("settings"), "").reports(SETTINGS, "adopted");
    assert_eq!(field(&s, SETTINGS, "/data"), json!({"key": "value", "unnamed": "stays"}));
}

#[test]
fn what_kubectl_applied_client_side_is_adopted_whole() {
    for verb in ["apply", "create --save-config"] {
        let s = Sandbox::new("from-apply");
        s.kubectl(&format!("{verb} -f -")).stdin(first_release()).ok();
        check_adoption(&s, "");
    }
}

fn install_chart(s: &Sandbox, file: &str, content: impl Input, flags: &str) {
    s.file("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n");
    s.file(format!("chart/{file}"), content);
    s.helm("install shop ./chart").args(flags).ok();
}

/// Helm 4's way, and Helm 3's.
const HELM_MODES: [&str; 2] = ["--server-side=true", "--server-side=false"];

#[test]
fn a_helm_release_is_adopted_whole() {
    for mode in HELM_MODES {
        let s = Sandbox::new("from-helm");
        let yaml = with_unnamed_key().map(|doc| serde_yaml::to_string(&doc.0).unwrap()).join("---\n");
        install_chart(&s, "templates/all.yaml", yaml, mode);
        check_takeover(&s, "shop");
    }
}

#[test]
fn a_crd_from_a_charts_crds_folder_takes_a_new_schema() {
    const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";
    let schema = json!({"type": "object", "properties": {"spec": {"type": "string"}}});
    for mode in HELM_MODES {
        for is_adopted_first in [true, false] {
            let s = Sandbox::new("from-helm");
            let (old, reference) = (crd(&s.group(), "Widget"), format!("crd/widgets.{}", s.group()));
            install_chart(&s, "crds/widgets.yaml", serde_yaml::to_string(&old.0).unwrap(), mode);
            let before = uid(&s, &reference);
            if is_adopted_first {
                settle(&s, &old, "");
            }
            settle(&s, old.set(SCHEMA, schema.clone()), "");
            assert_eq!((uid(&s, &reference), field(&s, &reference, SCHEMA)), (before, schema.clone()));
        }
    }
}

#[test]
fn an_argo_cd_application_is_adopted_whole() {
    let s = Sandbox::new("from-argo");
    s.kubectl("apply --field-manager=argocd-controller -f -").stdin(first_release().map(|doc| tracked(&s, doc))).ok();
    check_takeover(&s, "shop");

    let s = Sandbox::new("from-argo");
    s.server_apply(with_unnamed_key().map(|doc| tracked(&s, doc)), "argocd-controller");
    check_takeover(&s, "shop");
}

#[test]
fn a_tracking_id_that_names_another_object_is_no_claim() {
    let s = Sandbox::new("from-argo");
    let ns = &s.ns;
    let ids = [
        ("name", format!("shop:/ConfigMap:{ns}/original")),
        ("kind", format!("shop:/Secret:{ns}/kind")),
        ("namespace", "shop:/ConfigMap:elsewhere/namespace".to_owned()),
    ];
    s.create(ids.each_ref().map(|(name, id)| configmap(name).annotate(TRACKING_ID, id)), "copier");
    settle(&s, ids.each_ref().map(|(name, _)| configmap(name)), "");
    assert!(ids.iter().all(|(name, _)| is_labelled(&s, &format!("configmap/{name}"))));
    settle(&s, secret("other"), "");
    assert!(s.names("configmap").is_empty());
}

#[test]
fn a_flux_kustomization_is_adopted_whole() {
    let s = Sandbox::new("from-flux");
    let mark = |doc: Doc| {
        doc.label("kustomize.toolkit.fluxcd.io/name", "shop").label("kustomize.toolkit.fluxcd.io/namespace", "flux")
    };
    s.server_apply(with_unnamed_key().map(mark), "kustomize-controller");
    check_takeover(&s, "shop");
}

#[test]
fn a_kpt_package_is_adopted_whole() {
    let s = Sandbox::new("from-kpt");
    s.kubectl("apply --field-manager=kubectl -f -")
        .stdin(first_release().map(|doc| doc.annotate(INVENTORY, "shop")))
        .ok();
    check_takeover(&s, "shop");
}

#[test]
fn a_kapp_app_is_adopted_whole_with_its_label_left_in_the_selector_and_the_pods() {
    const APP: &str = "1700000000000000000";
    let s = Sandbox::new("from-kapp");
    let [web, settings] = with_unnamed_key().map(|doc| {
        let doc = doc.label(KAPP_APP, APP).label("kapp.k14s.io/association", "v1.abc");
        doc.clone().annotate("kapp.k14s.io/original", &doc.0.to_string())
    });
    let pods = json!({"app": "web", KAPP_APP: APP, "kapp.k14s.io/association": "v1.abc"});
    let web = web.set("/spec/selector/matchLabels/kapp.k14s.io~1app", APP).set("/spec/template/metadata/labels", pods);
    s.create([web, settings], "kapp");
    check_takeover(&s, APP);
}

#[test]
fn adoption_from_kubectl_create_takes_no_field_from_a_controller() {
    let s = Sandbox::new("from-create");
    s.kubectl("create -f -").stdin(configmap("settings")).ok();
    s.patch(SETTINGS, json!({"data": {"key": "theirs"}}), "operator");
    s.apply(configmap("settings")).fails(1).has("operator");
    assert_eq!(field(&s, SETTINGS, "/data/key"), "theirs");
}

#[test]
fn a_users_secret_that_is_named_in_full_becomes_the_parent_with_a_warning() {
    let s = Sandbox::new("namesake");
    let before = s.create(secret("set"), "someone");
    s.plugin("apply secrets/set -f -").stdin(configmap("a")).ok().has("warning: secret/set");
    settle(&s, configmap("a"), "");
    assert_eq!(s.hints("secret/set").0, "ConfigMap");
    assert_eq!(
        (&uid(&s, "secret/set"), &field(&s, "secret/set", "/data")),
        (&before["metadata"]["uid"], &before["data"])
    );
    s.apply(configmap("b")).ok().lacks("warning");
}

#[test]
fn an_object_that_another_set_takes_just_after_our_apply_stays_theirs() {
    let s = Sandbox::new("adoption-taken");
    s.kubectl(&format!("apply --prune --applyset=set -n {} -f -", s.ns)).stdin(configmap("a")).ok();
    s.apply(configmap("a")).ok();
    let theirs = configmap("a").set("/data/key", "theirs");
    let rival = Action::then(|s| s.plugin("apply other -f - --adopt=all").stdin(theirs).ok());
    let proxy = Proxy::once(&s, |seen| seen.is_write() && seen.is("PATCH", "/configmaps/a"), rival);
    s.apply(changed("a")).via(&proxy).run();
    assert!(value(&s, "a") == "theirs" && !is_labelled(&s, "configmap/a"));
}
