//! A chart's `crds/`.

use crate::rig::*;

fn versions(s: &Sandbox, crd: &str) -> Vec<String> {
    s.object(crd)["spec"]["versions"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into()).collect()
}

#[test]
fn they_are_released_when_the_chart_drops_them_or_the_set_ends() {
    let s = Sandbox::new("crds-released");
    let (group, app) = (s.group(), configmap("app").to_string());
    let [widget, gadget, gizmo] = ["Widget", "Gadget", "Gizmo"].map(|kind| crd(&group, kind).to_string());
    s.chart("one", &[("crds/a.yaml", &format!("{widget}{gadget}")), ("templates/a.yaml", &format!("{app}{gizmo}"))]);
    s.chart("two", &[("crds/a.yaml", &widget), ("crds/README.md", "Not: [a manifest"), ("templates/a.yaml", &app)]);
    s.with_helm("apply set --chart one").ok();
    s.with_helm("apply set --chart two --force-prune").ok().has(format!("gadgets.{group} kept"));
    assert!(s.exists(&format!("crd/gadgets.{group}")));
    eventually("the templated one is gone", || !s.exists(&format!("crd/gizmos.{group}")));

    s.create(custom(&group, "Widget", "mine"), "rig");
    s.plugin("delete set --yes").ok().has(format!("widgets.{group} kept"));
    assert!(s.exists(&format!("widgets.{group}/mine")) && s.names("secret").is_empty());
}

#[test]
fn one_from_before_the_mark_is_released_too() {
    for last in ["apply set --chart shop", "delete set --yes"] {
        let s = Sandbox::new("crds-unmarked");
        let app = configmap("app").label("app.kubernetes.io/managed-by", "Helm");
        s.chart("shop", &[("templates/a.yaml", &app.to_string())]);
        s.apply([app, crd(&s.group(), "Widget")]).ok();
        s.patch("secret/set", json!({"metadata": {"annotations": {crate::history::INDEX: null}}}), "rig");
        s.with_helm(last).ok().has("kept");
        assert!(s.exists(&format!("crd/widgets.{}", s.group())), "{last}");
    }
}

#[test]
fn one_that_exists_is_left_alone_unless_it_is_adopted_and_never_loses_a_version() {
    let s = Sandbox::new("crds-shared");
    let (own, name) = (crd(&s.group(), "Widget"), format!("crd/widgets.{}", s.group()));
    let old = own.0["spec"]["versions"][0].clone();
    let new = Doc(old.clone()).set("/name", "v2").set("/storage", false).0;
    s.create(own.clone().set("/spec/versions", json!([old, new])), "rig");
    s.chart(
        "shop",
        &[("crds/a.yaml", &own.to_string()), ("templates/a.yaml", &custom(&s.group(), "Widget", "w").to_string())],
    );
    let before = s.object(&name)["spec"].clone();
    s.with_helm("apply set --chart shop").ok().has("skipped (it is from crds/, and exists outside the set)");
    s.with_helm("status set --chart shop").ok();

    let helms = |name: Value| json!({"metadata": {"annotations": {"meta.helm.sh/release-name": name}}});
    s.patch(&name, helms("other".into()), "helm");
    s.with_helm("apply set --chart shop --adopt=unowned").ok().has("belongs to the Helm release other");
    assert!(s.object(&name)["spec"] == before && s.object(&name)["metadata"]["labels"].is_null());

    s.with_helm("apply set --chart shop --adopt=all").ok().has("1 adopted");
    s.with_helm("apply set --chart shop").ok().has("2 unchanged");
    assert_eq!(versions(&s, &name), ["v1", "v2"]);
}

#[test]
fn of_two_copies_the_first_counts_and_a_flag_leaves_all_out() {
    let s = Sandbox::new("crds-copies");
    let (copy, name) =
        (|from: &str| crd(&s.group(), "Widget").label("from", from).to_string(), format!("crd/widgets.{}", s.group()));
    let has = super::data(&format!(r#"has: "{{{{ .Capabilities.APIVersions.Has "{}/v1" }}}}""#, s.group()));
    s.chart("shop", &[("crds/a.yaml", &copy("shop")), ("templates/a.yaml", &has)]);
    s.chart("shop/charts/db", &[("crds/a.yaml", &copy("db"))]);
    s.with_helm("apply set --chart shop --skip-crds").ok();
    assert!(!s.exists(&name) && s.object("configmap/facts")["data"]["has"] == "false");
    s.with_helm("apply set --chart shop").ok();
    assert!(
        s.object(&name)["metadata"]["labels"]["from"] == "shop" && s.object("configmap/facts")["data"]["has"] == "true"
    );
}

#[test]
fn lookup_finds_them_at_the_install() {
    let s = Sandbox::new("crds-lookup");
    let lookup = r#"lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" """#;
    let name = format!("widgets.{}", s.group());
    let facts = format!(
        r#"one: "{{{{ ({lookup} "{name}").kind }}}}", all: "{{{{ {lookup} "" | toJson | contains "{name}" }}}}""#
    );
    s.chart(
        "shop",
        &[("crds/a.yaml", &crd(&s.group(), "Widget").to_string()), ("templates/a.yaml", &super::data(&facts))],
    );
    s.with_helm("apply set --chart shop").ok();
    assert_eq!(s.object("configmap/facts")["data"], json!({"one": "CustomResourceDefinition", "all": "true"}));
}

#[test]
fn the_mark_alone_is_no_change_and_is_never_taken_off() {
    let s = Sandbox::new("crds-mark");
    let [old, new] = ["Widget", "Gadget"].map(|kind| crd(&s.group(), kind));
    s.apply([old.clone(), configmap("app")]).ok();
    s.chart("shop", &[("crds/a.yaml", &format!("{old}{new}")), ("templates/a.yaml", &configmap("app").to_string())]);
    s.with_helm("apply set --chart shop --history=1").ok().has("1 created, 2 unchanged");
    s.apply([old, new, configmap("app")]).ok().has("3 unchanged");
    s.apply(configmap("app")).ok().has("kept (it is from a chart's crds/)");
}
