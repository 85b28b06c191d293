//! A renamed object that needs what its stale predecessor still holds.

mod claims;
mod removal;

use crate::{
    convergence::*,
    invariants::{is_alive, uid},
    recreate::frozen,
    rig::*,
};

const NODE_PORT: &str = "/spec/ports/0/nodePort";
const CLUSTER_IP: &str = "/spec/clusterIP";

/// Applies `service/old`, pinned to what the server allocated at `pointer`. Returns its manifest and its successor's.
fn renamed_service(s: &Sandbox, pointer: &str) -> (Doc, Doc) {
    let old = if pointer == NODE_PORT { service("old").set("/spec/type", "NodePort") } else { service("old") };
    s.apply(&old).ok();
    let old = old.set(pointer, field(s, "service/old", pointer));
    s.apply(&old).ok();
    (old.clone(), old.set("/metadata/name", "new"))
}

/// Asserts that the run fails and deletes nothing.
#[track_caller]
fn check_not_replaced(s: &Sandbox, run: Cmd) -> Output {
    let before = uid(s, "service/old");
    let output = run.fails(1);
    assert_eq!(s.names("service"), ["old"], "{output}");
    assert_eq!(uid(s, "service/old"), before, "{output}");
    output
}

#[track_caller]
fn check_replaced(pointer: &str) {
    let s = Sandbox::new("renamed");
    let (_, new) = renamed_service(&s, pointer);
    s.plugin("diff set -f -").stdin(&new).fails(1).has("service/old").has("service/new");
    s.apply(&new).arg("--dry-run=server").ok();
    assert_eq!(s.names("service"), ["old"]);

    settle(&s, &new, "");
    assert_eq!(s.names("service"), ["new"]);
    assert_eq!(Some(&field(&s, "service/new", pointer)), new.0.pointer(pointer));
}

#[test]
fn a_renamed_service_takes_over_its_node_port() {
    check_replaced(NODE_PORT);
}

#[test]
fn a_renamed_service_takes_over_its_cluster_ip() {
    check_replaced(CLUSTER_IP);
}

#[test]
fn a_replaced_service_counts_once_for_max_prune() {
    let s = Sandbox::new("renamed");
    let (_, new) = renamed_service(&s, NODE_PORT);
    check_not_replaced(&s, s.apply(&new).arg("--max-prune=0")).has("--max-prune");
    settle(&s, &new, "--max-prune=1");
    assert_eq!(s.names("service"), ["new"]);
}

#[test]
fn a_service_with_a_keep_or_skip_key_is_not_replaced() {
    for key in ["kubectl-applyset/keep", "kubectl-applyset/skip"] {
        let s = Sandbox::new("renamed");
        let (_, new) = renamed_service(&s, NODE_PORT);
        s.kubectl(&format!("annotate service/old {key}=true")).ok();
        check_not_replaced(&s, s.apply(&new));
    }
}

#[test]
fn a_service_that_the_run_would_not_prune_is_not_replaced() {
    let s = Sandbox::new("renamed");
    let (old, new) = renamed_service(&s, NODE_PORT);
    check_not_replaced(&s, s.apply(&new).arg("--prune=false"));
    check_not_replaced(&s, s.apply(&new).args("--skip service/old"));
    check_not_replaced(&s, s.apply([old, new.clone()]));
    check_not_replaced(&s, s.plugin("apply other -f -").stdin(&new));
}

#[test]
fn a_service_stays_if_its_successor_is_invalid() {
    for pointer in [NODE_PORT, CLUSTER_IP] {
        let s = Sandbox::new("renamed");
        let (_, new) = renamed_service(&s, pointer);
        check_not_replaced(&s, s.apply(new.set("/spec/sessionAffinity", "Nonesuch")));
    }
}

#[test]
fn a_service_stays_if_its_successor_also_needs_a_strangers_port() {
    let (s, other) = (Sandbox::new("renamed"), Sandbox::new("renamed"));
    let (_, new) = renamed_service(&s, NODE_PORT);
    let theirs = other.create(service("theirs").set("/spec/type", "NodePort"), "someone");
    let ports = json!([
        {"name": "a", "port": 80, "nodePort": new.0.pointer(NODE_PORT)},
        {"name": "b", "port": 81, "nodePort": theirs.pointer(NODE_PORT)},
    ]);
    check_not_replaced(&s, s.apply(new.set("/spec/ports", ports)));
}

fn ingress(name: &str) -> Doc {
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
    let rules = json!([{"host": "shop.example.com", "http": {"paths": paths}}]);
    Doc::new("networking.k8s.io/v1", "Ingress", name).set("/spec/rules", rules)
}

/// A set of `ingress/old`, and a webhook that denies a second Ingress. `word` makes the reason from the first.
fn guarded_ingress(word: fn(&str) -> String) -> (Sandbox, Webhook) {
    let s = Sandbox::new("renamed");
    s.apply(ingress("old")).ok();
    let sandbox = s.clone();
    let webhook = Webhook::start(&s, "networking.k8s.io", "ingresses", move |object| {
        let first = sandbox.names("ingress").into_iter().find(|name| object["metadata"]["name"] != **name)?;
        Some(word(&format!("{}/{first}", sandbox.ns)))
    });
    eventually("the server calls the webhook", || {
        s.kubectl("create --dry-run=server -f -").stdin(ingress("probe")).run().stderr.contains("denied the request")
    });
    (s, webhook)
}

/// As ingress-nginx words it.
fn duplicate_host(first: &str) -> String {
    format!(r#"host "shop.example.com" and path "/" is already defined in ingress {first}"#)
}

#[test]
fn a_renamed_ingress_is_replaced_if_a_webhook_names_the_old_one_as_the_obstacle() {
    let (s, _webhook) = guarded_ingress(duplicate_host);
    settle(&s, ingress("new"), "");
    assert_eq!(s.names("ingress"), ["new"]);
}

#[test]
fn an_ingress_stays_if_the_denial_of_its_successor_does_not_name_it() {
    let reasons: [fn(&str) -> String; 2] =
        [|_| "an Ingress must have TLS".to_owned(), |first| duplicate_host(&format!("{first}-shop"))];
    for reason in reasons {
        let (s, _webhook) = guarded_ingress(reason);
        s.apply(ingress("new")).fails(1).has("denied the request");
        assert_eq!(s.names("ingress"), ["old"]);
    }
}

#[test]
fn a_renamed_ingress_that_nothing_denies_is_created_before_the_old_one_goes() {
    let s = Sandbox::new("renamed");
    s.apply(ingress("old")).ok();
    let proxy = Proxy::recording(&s);
    settle_with(&s, ingress("new"), |command| command.via(&proxy));
    let writes = proxy.writes().into_iter().filter(|write| write.path.contains("/ingresses"));
    assert_eq!(Vec::from_iter(writes.map(|write| write.method)), ["PATCH", "DELETE"]);
    assert!(is_alive(&s, "ingress/new") && !s.exists("ingress/old"));
}

/// Refuses every write to a resource once one of its objects has been deleted.
fn refusing_after_a_delete(s: &Sandbox, resource: &'static str) -> Proxy {
    let mut is_deleted = false;
    Proxy::failing(s, 403, move |seen| {
        let is_write = seen.is_write() && seen.path.contains(resource);
        let is_refused = is_deleted && is_write;
        is_deleted |= is_write && seen.method == "DELETE";
        is_refused
    })
}

#[test]
fn a_recreation_whose_create_fails_says_that_the_object_was_deleted() {
    let s = Sandbox::new("half-recreated");
    s.apply(frozen(configmap("a"))).ok();
    let (next, proxy) = (frozen(configmap("a").set("/data/key", "new")), refusing_after_a_delete(&s, "/configmaps"));
    let output = s.apply(&next).arg("--recreate").via(&proxy).fails(1);
    assert!(!s.exists("configmap/a"), "{output}");
    output.has("configmap/a").has("deleted");
    settle(&s, &next, "").reports("configmap/a", "created");
}

#[test]
fn a_replacement_whose_create_fails_names_the_service_that_is_gone() {
    let s = Sandbox::new("half-replaced");
    let (_, new) = renamed_service(&s, NODE_PORT);
    let output = s.apply(&new).via(&refusing_after_a_delete(&s, "/services")).fails(1);
    assert!(s.names("service").is_empty(), "{output}");
    output.has("service/old");
    settle(&s, &new, "").reports("service/new", "created");
}
