//! What the cluster says is printed as it is, even if it looks like the names of our options.

use crate::rig::*;

const WORDS: &str = "`timeout` must be below 60, unless `skip` or `wait = All` is set";

#[track_caller]
fn assert_quoted(command: impl Fn() -> Cmd, code: i32) {
    for flags in ["", "-o json"] {
        let output = command().args(flags).fails(code).has(WORDS);
        // A message may be printed several times, and each must be whole.
        let count = |text| output.stdout.matches(text).count() + output.stderr.matches(text).count();
        assert_eq!(count(WORDS), count("must be below 60"), "{output}");
    }
}

#[test]
fn a_refusal_is_printed_as_it_is() {
    let s = Sandbox::new("words-refusal");
    let spec = json!({
        "type": "object",
        "properties": {"size": {"type": "integer"}},
        "x-kubernetes-validations": [{"rule": "self.size > 1", "message": WORDS}],
    });
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    s.create(crd(&s.group(), "Widget").set("/spec/versions/0/schema/openAPIV3Schema", schema), "admin");
    let widget = custom(&s.group(), "Widget", "w");
    assert_quoted(|| s.apply(&widget), 1);
    assert_quoted(|| s.apply(&widget).arg("--preflight"), 1);
    assert_quoted(|| super::plan(&s, &widget), 1);
}

#[test]
fn a_warning_is_printed_as_it_is() {
    let s = Sandbox::new("words-warning");
    let deprecated = crd(&s.group(), "Widget").set("/spec/versions/0/deprecated", true);
    s.create(deprecated.set("/spec/versions/0/deprecationWarning", WORDS), "admin");
    assert_quoted(|| s.apply(custom(&s.group(), "Widget", "w")).arg("--dry-run=server"), 0);
}

#[test]
fn the_message_of_a_condition_is_printed_as_it_is() {
    let s = Sandbox::new("words-condition");
    let input = [crd(&s.group(), "Widget"), custom(&s.group(), "Widget", "w")];
    s.apply(&input).ok();
    let stalled = json!({"type": "Stalled", "status": "True", "reason": "Invalid", "message": WORDS});
    s.patch_status(&format!("widget.{}/w", s.group()), json!({"conditions": [stalled]}));
    assert_quoted(|| s.plugin("status set"), 1);
    assert_quoted(|| s.apply(&input).arg("--wait"), 1);
}

#[test]
fn the_message_of_a_pod_is_printed_as_it_is() {
    let s = Sandbox::new("words-pod");
    eventually("the namespace has its account", || s.exists("serviceaccount/default"));
    let pod = Doc::new("v1", "Pod", "app").set("/spec", deployment("app").0["spec"]["template"]["spec"].clone());
    s.apply(&pod).ok();
    let container = json!({
        "name": "app", "image": "example.com/app:1", "imageID": "", "ready": false, "restartCount": 0,
        "state": {"waiting": {"reason": "InvalidImageName", "message": WORDS}},
    });
    s.patch_status("pod/app", json!({"containerStatuses": [container]}));
    assert_quoted(|| s.plugin("status set"), 1);
    assert_quoted(|| s.apply(&pod).args("--wait --fail-fast"), 1);
}
