//! `depends-on`, `apply-time-mutation` and kpt packages.

use crate::{
    rig::*,
    waiting::{await_default_account, held, let_go, pod, roll_out, waiting_for},
};

const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";
const MUTATION: &str = "config.kubernetes.io/apply-time-mutation";
const UNSEEN: &str = "not yet seen by its controller";

/// `doc`, depending on `GROUP/KIND/NAME` in the sandbox's namespace.
pub fn after(s: &Sandbox, target: &str, doc: Doc) -> Doc {
    doc.annotate(DEPENDS_ON, &target.replacen('/', &format!("/namespaces/{}/", s.ns), 1))
}

/// `doc`, taking a value from the core object `KIND/NAME`.
fn taking(source: &str, source_path: &str, target_path: &str, doc: Doc) -> Doc {
    let (kind, name) = source.split_once('/').unwrap();
    let source = json!({"kind": kind, "name": name});
    let substitution = json!([{"sourceRef": source, "sourcePath": source_path, "targetPath": target_path}]);
    doc.annotate(MUTATION, &substitution.to_string())
}

#[test]
fn a_dependent_waits_for_readiness_even_after_a_timeout_and_others_do_not() {
    let s = Sandbox::new("order");
    let (second, third) = (configmap("second"), configmap("third"));
    let chain = [after(&s, "/ConfigMap/second", third), after(&s, "apps/Deployment/db", second), deployment("db")];
    let input = [&chain[..], &[configmap("free")]].concat();
    s.apply(&input).args("--timeout=1s").fails(1).has("it needs deployment.apps/db, which is not ready");
    assert_eq!(s.names("configmap"), ["free"]);

    let run = waiting_for(s.apply(&input), UNSEEN);
    assert_eq!(s.names("configmap"), ["free"]);
    roll_out(&s, "db", 1);
    run.wait().exits(0);
    assert_eq!(s.names("configmap"), ["free", "second", "third"]);

    // With nothing to send, order needs no wait.
    roll_out(&s, "db", 0);
    s.apply(&input).args("--timeout=1h").ok().has("4 unchanged");
}

#[test]
fn a_failed_dependency_ends_the_waits_for_the_others() {
    let s = Sandbox::new("order-failed");
    await_default_account(&s);
    let dependents = [after(&s, "/Pod/p", configmap("a")), after(&s, "apps/Deployment/slow", configmap("b"))];
    let input = [dependents, [pod("p"), deployment("slow")]].concat();
    let run = waiting_for(s.apply(input).args("--timeout=1h"), "pending");
    s.patch_status("pod/p", json!({"phase": "Failed", "message": "out of memory"}));
    run.wait().exits(1).has("out of memory");
    assert!(s.names("configmap").is_empty());
}

#[test]
fn wait_none_keeps_the_order_and_waits_only_for_crds() {
    let s = Sandbox::new("order-none");
    let widget = after(&s, "apps/Deployment/db", custom(&s.group(), "Widget", "w"));
    let proxy = Proxy::recording(&s);
    s.apply([widget, deployment("db"), crd(&s.group(), "Widget")]).args("--wait=none --timeout=1h").via(&proxy).ok();
    let place = |end| proxy.writes().iter().position(|write| write.path.ends_with(end)).unwrap();
    assert!(place("/deployments/db") < place("/widgets/w"));
    assert!(s.exists(&format!("widget.{}/w", s.group())));
}

#[test]
fn a_dependency_is_pruned_only_once_its_dependents_are_gone() {
    let s = Sandbox::new("order-prune");
    // By kind alone the Deployment would go first.
    let dependent = held(after(&s, "apps/Deployment/db", configmap("user")));
    s.apply([deployment("db"), dependent]).args("--wait=none").ok();

    s.apply(secret("s")).args("--wait=none").ok().has("configmap/user must go first");
    s.apply(secret("s")).args("--timeout=1s").fails(1).has("is not gone");
    let run = waiting_for(s.apply(secret("s")), "example.com/hold");
    assert!(s.exists("deployment/db"));
    let_go(&s, "configmap/user");
    run.wait().exits(0);
    assert!(!s.exists("deployment/db"));
    assert_eq!(s.hints("secret/set").0, "Secret");
}

#[test]
fn a_kind_that_a_dependency_installs_is_resolved_once_that_is_ready() {
    let s = Sandbox::new("order-late");
    let widget = custom(&s.group(), "Widget", "w");
    s.apply([deployment("operator"), widget.clone()]).fails(1).has("unknown kind Widget");

    let user = after(&s, &format!("{}/Widget/w", s.group()), configmap("user"));
    let input = [deployment("operator"), after(&s, "apps/Deployment/operator", widget), user];
    s.apply(&input).args("--dry-run=server").ok().has("not validated");
    let run = waiting_for(s.apply(&input), UNSEEN);
    roll_out(&s, "operator", 1);
    run.wait_for_output("does not have the kind Widget");
    s.create(crd(&s.group(), "Widget"), "operator");
    run.wait().exits(0);
    assert_eq!(s.hints("secret/set").0, format!("ConfigMap,Deployment.apps,Widget.{}", s.group()));

    s.apply(&input).ok().has("3 unchanged");
    s.apply(deployment("operator")).ok();
    assert!(!s.exists(&format!("widget.{}/w", s.group())));
}

#[test]
fn bad_dependencies_are_input_errors_that_show_the_path() {
    let s = Sandbox::new("order-bad");
    s.create(configmap("outside"), "someone");
    let proxy = Proxy::recording(&s);
    let refused = |input: &[Doc]| {
        s.file("in.yaml", input);
        s.plugin("apply set -f in.yaml").via(&proxy).fails(1).has("in.yaml:")
    };
    let needs = |name, target| after(&s, &format!("/ConfigMap/{target}"), configmap(name));

    let through_mutation = taking("ConfigMap/a", "$.data.key", "$.data.key", configmap("c"));
    refused(&[needs("a", "b"), needs("b", "c"), through_mutation])
        .has("configmap/a -> configmap/b -> configmap/c -> configmap/a");
    refused(&[needs("a", "a")]).has("configmap/a -> configmap/a");
    refused(&[needs("a", "outside")]).has("configmap/outside").has("not in the input");
    refused(&[configmap("a").annotate(DEPENDS_ON, "a/b/c/d")]).has("\"a/b/c/d\"").has("GROUP/KIND/NAME");
    refused(&[configmap("a").annotate(MUTATION, "sourceRef: 1")]).has(MUTATION);

    let mutated = |from, to| [configmap("a"), taking("ConfigMap/a", from, to, configmap("b"))];
    refused(&mutated("$.data[", "$.data.key")).has("$.data[");
    refused(&mutated("$.data.key", "$.data.absent")).has("$.data.absent");
    refused(&mutated("$.data.key", "$.metadata.name")).has("$.metadata.name");
    s.apply(mutated("$.data.key", "$.data.key")).args("--wait=none").via(&proxy).fails(1).has("--wait=none");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
}

const PACKAGE: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: client
  annotations:
    config.kubernetes.io/apply-time-mutation: |
      - sourceRef: {apiVersion: v1, kind: Service, name: db}
        sourcePath: $.status.loadBalancer.ingress[0].ip
        targetPath: $.spec.template.spec.containers[?(@.name=="app")].env[?(@.name=="DB")].value
        token: ${ip}
      - sourceRef: {kind: Service, name: db}
        sourcePath: $.spec.ports[?(@.name=="sql")].port
        targetPath: $.spec.template.spec.containers[?(@.name=="app")].env[?(@.name=="DB")].value
        token: ${port}
      - sourceRef: {kind: Service, name: db}
        sourcePath: $.spec.ports[0].port
        targetPath: $.spec.revisionHistoryLimit
spec:
  revisionHistoryLimit: 0
  selector: {matchLabels: {app: client}}
  template:
    metadata: {labels: {app: client}}
    spec:
      containers:
        - {name: app, image: example.com/app:1, env: [{name: DB, value: "${ip}:${port}"}]}
---
apiVersion: v1
kind: Service
metadata:
  name: db
  annotations: {config.kubernetes.io/local-config: "false"}
spec: {type: LoadBalancer, ports: [{name: sql, port: 5432}]}
"#;

#[test]
fn a_kpt_package_applies_unchanged_and_follows_its_sources() {
    let s = Sandbox::new("kpt");
    let local = |doc: Doc| doc.annotate("config.kubernetes.io/local-config", "true");
    let inventory = Doc::new("kpt.dev/v1alpha1", "ResourceGroup", "inventory");
    s.file("pkg/Kptfile", "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata:\n  name: pkg\n");
    s.file("pkg/resourcegroup.yaml", inventory.label("cli-utils.sigs.k8s.io/inventory-id", "1234"));
    s.file("pkg/setters.yaml", [local(configmap("setters")), local(Doc::new("fn.kpt.dev/v1alpha1", "Starlark", "f"))]);
    s.file("pkg/app.yaml", PACKAGE);
    let assign = |ip| s.patch_status("service/db", json!({"loadBalancer": {"ingress": [{"ip": ip}]}}));
    let spec = || s.object("deployment/client")["spec"].clone();
    let address = || spec()["template"]["spec"]["containers"][0]["env"][0]["value"].clone();

    s.plugin("diff set -f pkg").fails(1).has("client");
    let run = waiting_for(s.plugin("apply set -f pkg"), "no address");
    assign("192.0.2.1");
    run.wait().exits(0);
    assert_eq!((address(), &spec()["revisionHistoryLimit"]), (json!("192.0.2.1:5432"), &json!(5432)));
    assert_eq!(s.hints("secret/set").0, "Deployment.apps,Service");

    let proxy = Proxy::recording(&s);
    s.plugin("apply set -f pkg").via(&proxy).ok().has("2 unchanged").lacks("Kptfile");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());

    assign("192.0.2.2");
    s.plugin("diff set -f pkg").fails(1).has("192.0.2.2:5432");
    s.plugin("apply set -f pkg").ok().has("deployment.apps/client configured");
    assert_eq!(address(), "192.0.2.2:5432");
}

#[test]
fn a_source_path_that_matches_nothing_fails_its_object_and_stops_the_prune() {
    let s = Sandbox::new("mutation-path");
    s.apply(configmap("old")).ok();
    let input = [configmap("a"), taking("ConfigMap/a", "$.data.typo", "$.data.key", configmap("b"))];
    s.apply(input).fails(1).has("$.data.typo").has("configmap/a");
    assert_eq!(s.names("configmap"), ["a", "old"]);
}

#[test]
fn a_value_from_a_secret_stays_masked_however_far_it_travels() {
    const VALUES: [&str; 2] = ["aHVudGVyMg==", "c3dvcmRmaXNo"];
    let s = Sandbox::new("mutation-secret");
    let masked = |output: Output| VALUES.iter().fold(output, Output::lacks);
    let input = |password: &str| {
        let first = taking("Secret/s", "$.data.password", "$.data.key", configmap("first"));
        let second = taking("ConfigMap/first", "$.data.key", "$.data.key", configmap("second"));
        vec![secret("s").set("/data/password", password), first, second]
    };
    let diff = |input: &[Doc]| masked(s.plugin("diff set -f -").stdin(input).fails(1)).has("***");

    diff(&input(VALUES[0]));
    masked(s.apply(input(VALUES[0])).args("-o json").ok());
    assert_eq!(s.object("configmap/second")["data"]["key"], VALUES[0]);
    diff(&input(VALUES[1]));
    diff(&[configmap("only")]);
    masked(s.plugin("view set -o yaml").ok());

    // The server quotes the value when it refuses it as a label.
    let bad = taking("ConfigMap/second", "$.data.key", "$.metadata.labels.x", configmap("bad").label("x", "x"));
    let with_bad = [input(VALUES[0]), vec![bad]].concat();
    for flags in ["", "--skip configmap/second", "--dry-run=server"] {
        masked(s.apply(&with_bad).args(flags).fails(1)).has("configmap/bad");
    }
}

#[test]
fn the_old_value_from_a_secret_is_masked_when_the_server_quotes_it_after_a_rotation() {
    let s = Sandbox::new("mutation-old");
    let container = json!({"name": "a", "image": "a", "env": [{"name": "PW", "value": "x"}]});
    let pod = Doc::new("v1", "Pod", "p").set("/spec", json!({"containers": [container], "serviceAccountName": "sa"}));
    let taker = taking("Secret/s", "$.data.password", "$.spec.containers[0].env[0].value", pod.clone());
    let account = Doc::new("v1", "ServiceAccount", "sa");
    s.apply([secret("s"), account.clone(), taker.clone()]).ok();

    let rotated = secret("s").set("/data/password", "c3dvcmRmaXNo");
    for pod in [taker, pod] {
        let output = s.apply([rotated.clone(), account.clone(), pod]).fails(1);
        output.has("pod/p failed").has("may not change fields").lacks("aHVudGVy").lacks("c3dvcmRm");
    }
}

#[test]
fn a_value_from_a_secret_is_masked_where_a_controller_repeats_it() {
    let s = Sandbox::new("mutation-echo");
    s.create(crd(&s.group(), "Widget"), "admin");
    let input = [secret("s"), taking("Secret/s", "$.data.password", "$.spec.size", custom(&s.group(), "Widget", "w"))];
    s.apply(&input).ok();
    let stalled = json!({"type": "Stalled", "status": "True", "message": "cannot log in with hunter2"});
    s.patch_status(&format!("widget.{}/w", s.group()), json!({"conditions": [stalled]}));
    for command in [s.apply(&input).args("--wait"), s.plugin("status set"), s.plugin("status set --wait")] {
        command.fails(1).has("cannot log in with ***").lacks("hunter2");
    }
}

#[test]
fn a_value_from_a_secret_stays_masked_where_its_path_no_longer_leads() {
    let s = Sandbox::new("mutation-moved");
    let web = |name, item| {
        let web = deployment(name).set("/spec/template/spec/containers/0/env", json!([{"name": "PW", "value": "x"}]));
        taking("Secret/s", "$.data.password", &format!("$.spec.template.spec.containers[0].env[{item}].value"), web)
    };
    let (filtered, indexed) = (web("filtered", "?(@.value=='x')"), web("indexed", "0"));
    s.apply([secret("s"), filtered.clone(), indexed.clone()]).ok();
    let first =
        json!([{"op": "add", "path": "/spec/template/spec/containers/0/env/0", "value": {"name": "A", "value": "1"}}]);
    s.kubectl("patch deployment indexed --type=json -p").arg(first.to_string()).ok();

    let rotated = [secret("s").set("/data/password", "c3dvcmRmaXNo"), filtered, indexed];
    for input in [&rotated[..], &[configmap("only")]] {
        s.plugin("diff set -f -").stdin(input).fails(1).has("***").lacks("aHVudGVy").lacks("c3dvcmRm");
    }
    let export = s.plugin("view set -o json").ok().lacks("aHVudGVy").stdout;
    s.apply(&export).args("--invalid=skip").ok().has("deployment.apps/indexed skipped").has("masked");
    assert!(!s.object("deployment/indexed").to_string().contains("***"));
}
