//! Namespaces and CRDs, which take other objects with them, and kinds that cannot be seen.

use crate::{invariants::*, rig::*};

#[test]
fn a_namespace_with_foreign_objects_is_refused_until_forced() {
    let s = Sandbox::new("ns-foreign");
    let (shared, own) = (s.unique("shared"), s.unique("own"));
    let input = [namespace(&shared), namespace(&own), service("web").ns(&own), configmap("a")];
    s.apply(input).ok();
    s.create(secret("theirs").ns(&shared), "someone");
    s.create(Doc::new("coordination.k8s.io/v1", "Lease", "leader").ns(&own), "operator");
    eventually("Kubernetes has added its own objects", || {
        ["serviceaccount/default", "endpoints/web"].iter().all(|object| s.exists(&format!("{own}/{object}")))
    });

    let output = s.apply(configmap("a")).fails(1).has("namespace guard").has("secret/theirs").has("--force-prune");
    output.has("1 failed");
    s.apply(configmap("a")).args(&format!("--skip ns/{shared}")).ok().has(format!("namespace/{own} pruned"));
    assert!(is_alive(&s, &format!("namespace/{shared}")) && !is_alive(&s, &format!("namespace/{own}")));
    assert!(s.hints("secret/set").0.contains("Namespace"));
    s.apply(configmap("a")).arg("--force-prune").ok();
    assert!(!is_alive(&s, &format!("namespace/{shared}")));
}

#[test]
fn a_namespace_that_holds_the_parent_or_what_stays_is_refused_even_when_forced() {
    let s = Sandbox::new("ns-needed");
    let [used, skipped, kept] = ["used", "skipped", "kept"].map(|name| s.unique(name));
    let members = [
        configmap("a").ns(&used),
        configmap("b").ns(&skipped),
        configmap("c").ns(&kept).annotate("kubectl-applyset/keep", "true"),
    ];
    let namespaces = [&s.ns, &used, &skipped, &kept];
    s.apply([&namespaces.map(|name| namespace(name))[..], &members].concat()).ok();

    let output = s.apply(&members[0]).args(&format!("--force-prune --skip {skipped}/configmap/b")).fails(1);
    output.has("4 failed").has("holds the set's parent").has("configmap/a, which stays");
    assert!(namespaces.iter().all(|name| is_alive(&s, &format!("namespace/{name}"))));
}

#[test]
fn a_namespace_whose_contents_cannot_be_listed_is_refused() {
    let s = Sandbox::new("ns-blind");
    let dark = s.unique("dark");
    s.apply([namespace(&dark), configmap("a")]).ok();
    let claims = format!("/{dark}/persistentvolumeclaims");
    let proxy =
        Proxy::start(&s, move |seen| if seen.is("GET", &claims) { Action::status(403, "no") } else { Action::Pass });
    s.apply(configmap("a")).via(&proxy).fails(1).has("cannot be seen").has("PersistentVolumeClaim");
    assert!(is_alive(&s, &format!("namespace/{dark}")));
}

#[test]
fn a_crd_with_instances_outside_the_prune_is_refused() {
    let s = Sandbox::new("crd-foreign");
    let (group, elsewhere) = (s.group(), Sandbox::new("crd-user"));
    let (definition, ours) = (format!("crd/widgets.{group}"), custom(&group, "Widget", "ours"));
    s.apply([crd(&group, "Widget"), ours.clone()]).ok();
    s.apply(&ours).arg("--force-prune").fails(1).has("crd guard").has("which stays");
    assert!(is_alive(&s, &definition));

    elsewhere.create(custom(&group, "Widget", "theirs"), "someone");
    s.apply(configmap("a")).fails(1).has("crd guard").has("theirs").has(&elsewhere.ns).has("1 failed");
    assert!(is_alive(&s, &definition) && is_labelled(&s, &definition));
    s.apply(configmap("a")).args("--force-prune --wait").ok();
    assert!(!s.exists(&definition));
    assert_eq!(s.hints("secret/set").0, "ConfigMap");
}

#[test]
fn custom_resources_are_gone_before_what_their_finalizers_need() {
    let s = Sandbox::new("finalizers");
    let (group, home) = (s.group(), s.unique("operator"));
    let widget = format!("widget.{group}/w");
    let needed = [format!("crd/widgets.{group}"), format!("namespace/{home}"), format!("{home}/deployment/operator")];
    let operator = [crd(&group, "Widget"), namespace(&home), deployment("operator").ns(&home)];
    s.apply([&operator[..], &[held(custom(&group, "Widget", "w"))]].concat()).ok();

    s.apply(configmap("a")).arg("--timeout=1s").fails(1).has("example.com/hold").has("must go first");
    assert!(!is_alive(&s, &widget) && needed.iter().all(|object| is_alive(&s, object)));
    assert!(s.hints("secret/set").0.contains("Widget"));

    let still_needed = needed.clone();
    let operator_acts = Action::before(move |s| {
        assert!(still_needed.iter().all(|object| is_alive(s, object)));
        finalize(s, &widget);
    });
    s.apply(configmap("a")).via(&Proxy::once(&s, Seen::is_watch, operator_acts)).ok();
    assert!(!needed.iter().any(|object| is_alive(&s, object)));
}

#[test]
fn an_unserved_crd_or_a_dead_api_group_is_never_read_as_empty() {
    // Both would make every scan of a shared cluster incomplete.
    let s = Sandbox::on(&ControlPlane::fresh(), "unserved");
    let (group, spare) = (s.group(), s.unique("spare"));
    let (definition, kinds) = (crd(&group, "Widget"), format!("ConfigMap,Namespace,Widget.{group}"));
    let is_listed = || s.plane.request("GET", &format!("/apis/{group}/v1/widgets"), &Value::Null).0;
    s.server_apply(&definition, "rig");
    let rest = [configmap("a"), namespace(&spare)];
    s.apply([&rest[..], &[custom(&group, "Widget", "w")]].concat()).ok();
    let check_blind = || {
        s.apply(&rest).fails(1).has(format!("cannot list Widget.{group}")).has("stays in the hints");
        assert_eq!(s.hints("secret/set").0, kinds);
    };

    s.server_apply(definition.clone().set("/spec/versions/0/served", false), "rig");
    eventually("the kind is not served", || is_listed() == 404);
    check_blind();
    s.server_apply(&definition, "rig");
    eventually("the kind is served", || is_listed() == 200);

    // The hints are all that knows of this group's objects, whose backend does not exist.
    let spec = json!({
        "group": "dead.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": s.ns, "name": "absent"}, "insecureSkipTLSVerify": true,
    });
    s.create(Doc::new("apiregistration.k8s.io/v1", "APIService", "v1.dead.example.com").set("/spec", spec), "rig");
    let hint = json!({"applyset.kubernetes.io/contains-group-kinds": format!("{kinds},Zombie.dead.example.com")});
    s.patch("secret/set", json!({"metadata": {"annotations": hint}}), "rig");
    let preview = || s.apply(&rest).arg("--dry-run").run();
    eventually("discovery has the dead group", || preview().stderr.contains("dead.example.com does not answer"));
    s.apply(configmap("a")).fails(1).has("namespace guard");
    s.apply(&rest).fails(1).has("cannot list Zombie.dead.example.com").has("/w pruned");
    assert_eq!(s.hints("secret/set").0, "ConfigMap,Namespace,Zombie.dead.example.com");

    s.plugin("apply unrelated -f -").stdin(configmap("b")).ok();
}

#[test]
fn a_namespace_that_the_user_may_delete_but_not_look_into_is_refused() {
    let s = Sandbox::new("opaque");
    let name = s.unique("opaque");
    let user = s.user_with(json!([{"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]}]));
    s.grant_cluster_wide(&user, json!([{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["*"]}]));
    s.apply(&[configmap("a"), namespace(&name)]).user(&user).ok();
    s.apply(configmap("a")).user(&user).fails(1).has("cannot be seen").has("--force-prune");
    assert!(s.object(&format!("namespace/{name}"))["metadata"]["deletionTimestamp"].is_null());
}
