//! `list` and `view`, on the sets of any tool.

use crate::{fsck::damage::*, rig::*};

fn lines(command: Cmd) -> Vec<String> {
    let mut lines: Vec<_> = command.ok().stdout.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn list_shows_the_sets_of_every_tool_in_every_form() {
    let (s, other) = (fully_visible("list"), fully_visible("list"));
    assert_eq!(s.plugin("list").ok().has("No sets found").stdout, "");
    s.apply([configmap("a"), service("far").ns(&other.ns)]).ok();
    let foreign = |parent: Doc, id: &str| parent.label(ID, &s.unique(id)).annotate(TOOLING, "rival/v1");
    let parents = [
        foreign(configmap("old"), "old").annotate(RESOURCES, "deployments.apps"),
        foreign(custom(GROUP, "Stack", "bare"), "bare"),
        foreign(secret("listed"), "listed").annotate("applyset.kubernetes.io/inventory", "Job.batch/j.jobs"),
        foreign(custom(GROUP, "Rival", &s.ns), "wide"),
        secret("no-parent"),
    ];
    s.create(parents, "rival");

    let table = s.plugin("list").ok().stdout;
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    let bare = format!("stack.{GROUP}/bare");
    let ours = concat!("kubectl-applyset/v", env!("CARGO_PKG_VERSION"));
    assert_eq!(rows[0], ["PARENT", "TOOLING", "KINDS", "NAMESPACES", "AGE", "REVISION"]);
    assert_eq!(rows[1][..4], [&bare, "rival/v1", "<unknown>", &s.ns]);
    assert_eq!(rows[2][..4], ["secret/listed", "rival/v1", "Job", &format!("jobs,{}", s.ns)]);
    assert_eq!(rows[3][..4], ["configmap/old", "rival/v1", "Deployment", &s.ns]);
    assert_eq!(rows[4][..4], ["secret/set", ours, "ConfigMap,Service", &format!("{},{}", s.ns, other.ns)]);
    assert_eq!(lines(s.plugin("list -o name")), ["configmap/old", "secret/listed", "secret/set", &bare]);

    let listing = report(s.plugin("list"), 0);
    assert_eq!(listing["sets"][2]["kinds"], json!(["Deployment.apps"]));
    assert_eq!(listing["sets"][3]["id"], id_of(&s, "secret/set"));
    assert_eq!(serde_yaml::from_str::<Value>(&s.plugin("list -o yaml").ok().stdout).unwrap(), listing);
    other.plugin("list -A").ok().has("NAMESPACE ").has("configmap/old").has(format!("rival.{GROUP}/{}", s.ns));
}

#[test]
fn list_and_view_say_what_the_user_may_not_see() {
    let s = Sandbox::new("partial");
    s.plugin("apply cm/set -f -").stdin([configmap("a"), secret("b")]).ok();
    let user = s.user_with(json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]}]));

    s.plugin("list").user(&user).ok().has("configmap/set").has("not searched").has("Secret");
    s.plugin("list -A").user(&user).fails(1).has("cannot list");
    s.plugin("view cm/set").user(&user).fails(1).has("configmap/a").has("cannot list Secret");
    s.plugin("view cm/a").fails(1).has("there is no set configmap/a");
}

#[test]
fn view_shows_the_members_whatever_the_tool_and_the_hints() {
    let s = fully_visible("view");
    s.kubectl_apply_set(shop()).ok();
    s.create(configmap("outsider"), "rig");
    eventually("the Endpoints have the label", || s.exists("endpoints/web"));
    let members = ["configmap/a", "deployment.apps/web", "service/web"];
    assert_eq!(lines(s.plugin("view set -o name")), members);
    s.plugin("view set").ok().has("NAMESPACE").has(&s.ns).has("deployment.apps/web");

    let inventory = ["ConfigMap/a", "Deployment.apps/web", "Service/web"].map(|name| format!("{name}.{}", s.ns));
    for (tooling, kinds, resources, inventory) in [
        ("kubectl/v1.27.0", None, Some("configmaps,deployments.apps,services"), None),
        ("rival/v1", None, None, Some(inventory.join(","))),
        ("rival/v1", None, None, None),
        ("kro/v0.4.0", Some("f3a91c07be"), None, None),
    ] {
        let hints = json!({TOOLING: tooling, KINDS: kinds, RESOURCES: resources, "applyset.kubernetes.io/inventory": inventory});
        s.patch("secret/set", json!({"metadata": {"annotations": hints}}), "rival");
        assert_eq!(lines(s.plugin("view set -o name")), members, "with {hints}");
    }
}

#[test]
fn view_leaves_out_unproven_objects_with_a_warning() {
    let s = Sandbox::new("view-unproven");
    s.apply(configmap("a")).ok();
    s.create(configmap("backup").label(PART_OF, &id_of(&s, "secret/set")), "backup-tool");
    assert_eq!(s.plugin("view set -o name").ok().has("configmap/backup").stdout, "configmap/a\n");
}

#[test]
fn an_export_reads_back_unchanged_through_kubectl_and_through_apply() {
    let s = Sandbox::new("export");
    let words = "yes No on y ~ null 0644 0x1f 0o7 1e3 1_000 1:30 .5 .inf 2024-01-01 = << - ? @a *a #a a:".split(' ');
    let texts = ["", " lead", "trail ", "two\nlines\n", "\n\n  indented\n\n", "a\r\nb", "tab\t", "---\n...", "é😀"];
    let values = words.chain(texts).enumerate().map(|(index, value)| (index.to_string(), json!(value)));
    let tricky = configmap("a").set("/data", Value::Object(values.collect())).set("/data/on", "key");
    s.apply([tricky, deployment("web"), service("web"), secret("s")]).ok();
    let live = s.patch("configmap/a", json!({"data": {"odd": "\u{7f}\u{85}\u{2028}\u{feff}\u{1b}"}}), "rig");

    let yaml = s.plugin("view set -o yaml --show-secrets").ok().lacks("managedFields").stdout;
    let read = s.kubectl("patch --local --type merge -p {} -o json -f -").stdin(&yaml).ok().stdout;
    let read: Vec<Value> = serde_json::Deserializer::from_str(&read).into_iter().map(Result::unwrap).collect();
    assert_eq!(json!(read), report(s.plugin("view set --show-secrets"), 0)["items"]);
    assert_eq!(read[0]["data"], live["data"]);

    s.apply(&yaml).ok().lacks("created").lacks("pruned");
    assert_eq!(s.object("configmap/a")["data"], live["data"]);
}

#[test]
fn secrets_are_masked_and_a_masked_export_is_refused() {
    let s = Sandbox::new("masked");
    // A client-side apply repeats the values in an annotation.
    s.kubectl(&format!("apply --prune --applyset=set -n {} -f -", s.ns)).stdin([secret("s"), configmap("a")]).ok();
    s.plugin("view set -o json").ok().has("password").lacks("aHVudGVyMg");
    s.plugin("view set -o json --show-secrets").ok().has("aHVudGVyMg==");
    let masked = s.plugin("view set -o yaml").ok().has("password").lacks("aHVudGVyMg").stdout;

    let proxy = Proxy::recording(&s);
    s.apply(&masked).via(&proxy).fails(1).has("--show-secrets").lacks("base64");
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
}

#[test]
fn a_search_for_members_that_was_not_allowed_everywhere_is_not_taken_for_complete() {
    let s = Sandbox::new("view-gaps");
    s.apply([configmap("a"), service("web")]).ok();
    annotate(&s, "secret/set", KINDS, Value::Null);
    let user = s.user_with(json!([{"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]}]));
    s.plugin("view set").user(&user).fails(1).has("configmap/a").has("may be missing");
    let status = report(s.plugin("status set").user(&user), 1);
    assert!(status["ready"] == false && status["unseen"] != json!([]), "{status}");
}
