//! What a run prints: snapshots, colour, the order of lines, and pipes.

use insta::assert_snapshot;

use crate::rig::*;

/// A command and all that it printed, without what differs between runs.
fn shown(s: &Sandbox, args: &str) -> String {
    let output = s.plugin(args).run();
    // How long a wait or a retry takes depends on the machine.
    let is_timely = |line: &&str| !line.starts_with("waiting for") && !line.starts_with("retrying");
    let stderr: String = output.stderr.lines().filter(is_timely).map(|line| format!("! {line}\n")).collect();
    format!("$ kubectl applyset {args}\n{}{stderr}[exit {}]\n\n", output.stdout, output.code).replace(&s.ns, "prod")
}

fn pin(name: &str, text: &str) {
    let filters = vec![
        (r"applyset-[\w-]{43}-v1", "ID"),
        (r"https://127\.0\.0\.1:\d+", "SERVER"),
        (r"\b\d+[sm](\n|  )", "AGE$1"),
        (r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "TIME"),
        (r"v\d+\.\d+\.\d+", "VERSION"),
        (r"(\w)  +", "$1  "),
    ];
    insta::with_settings!({filters => filters, omit_expression => true}, { assert_snapshot!(name, text) });
}

pub fn shop(s: &Sandbox) {
    s.file("v1.yaml", &[configmap("settings"), secret("token"), deployment("web"), configmap("old")]);
    let token = secret("token").set("/stringData/key", "rotated");
    s.file("v2.yaml", &[configmap("settings").set("/data/key", "yes"), token, deployment("web"), configmap("new")]);
}

#[test]
fn the_life_of_a_set_reads_as_pinned() {
    let s = Sandbox::new("snap");
    shop(&s);
    let commands = [
        "apply shop -f v1.yaml",
        "diff shop -f v2.yaml",
        "diff shop -f v2.yaml -o markdown",
        "apply shop -f v2.yaml --dry-run=server",
        "apply shop -f v2.yaml -o json",
        "apply shop -f v2.yaml --quiet",
        "diff shop -f v2.yaml",
        "list",
        "view shop",
        "status shop",
        "release shop cm/new",
        "delete shop --yes",
        "view shop",
    ];
    let mut text = commands.map(|args| shown(&s, args)).concat();
    // An older server cannot say who the user is.
    if s.plane.minor_version() < 28 {
        text = text.replace(&format!("by {} (unverified)", gethostname::gethostname().display()), "by admin");
    }
    pin("life", &text);
}

#[test]
fn errors_read_as_pinned() {
    let s = Sandbox::new("snap");
    shop(&s);
    s.file(
        "bad.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {}\n---\napiVersion: v1\nkind: Deployment\nmetadata: {name: a}\n",
    );
    s.plugin("apply shop -f v1.yaml").ok();
    s.patch("configmap/settings", json!({"data": {"key": "edited"}}), "someone");
    let commands = [
        "apply shop -f bad.yaml -f missing.yaml",
        "apply shop -f v2.yaml --max-prune=0",
        "apply shop -f v2.yaml",
        "apply other -f v2.yaml --skip cm/settings --skip cm/new --skip deploy/web",
        "apply -f v1.yaml",
        "apply shop -f v1.yaml --force",
        "apply shop -f v1.yaml --server-side=false",
        "delete shop",
    ];
    pin("errors", &commands.map(|args| shown(&s, args)).concat());
}

#[test]
fn colour_is_off_in_a_pipe_and_under_no_color() {
    let s = Sandbox::new("colour");
    s.apply(configmap("a")).ok().lacks("\u{1b}");
    s.apply(configmap("a")).env("CLICOLOR_FORCE", "1").ok().has("\u{1b}[");
    s.apply(configmap("a")).env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1").ok().lacks("\u{1b}");
}

#[test]
fn lines_keep_their_order_when_replies_do_not() {
    let s = Sandbox::new("stable");
    let first_is_last = |seen: &Seen| seen.is("PATCH", "/configmaps/a");
    let wait_for_the_rest = Action::before(|s| eventually("the others exist", || s.names("configmap").len() == 2));
    let proxy = Proxy::once(&s, first_is_last, wait_for_the_rest);
    let output = s.apply(&[configmap("a"), configmap("c"), configmap("b")]).via(&proxy).ok();
    assert_eq!(output.stdout, "configmap/a created\nconfigmap/c created\nconfigmap/b created\n3 created\n");
}

#[test]
fn unchanged_objects_keep_their_place_and_are_shown_before_the_run_ends() {
    let s = Sandbox::new("held");
    s.apply([configmap("a"), configmap("c")]).ok();
    let input = [configmap("a"), configmap("b"), configmap("c"), configmap("d").set("/data/no key", "x")];
    let together = s.program("bash", "-c").arg("kubectl applyset apply set -f - --preflight=false 2>&1");
    let output = together.stdin(input).fails(1).stdout;
    let starts = Vec::from_iter(output.lines().skip(1).filter_map(|line| line.split(' ').next()));
    assert_eq!(starts, ["configmap/a", "configmap/b", "configmap/c", "configmap/d", "error:", "1"], "{output}");

    // Nothing here makes a Deployment ready.
    let input = [configmap("a"), configmap("b"), configmap("c"), deployment("web")];
    s.apply(&input).ok();
    let waiting = s.apply(&input).arg("--wait").spawn();
    assert!(waiting.wait_for_output("deployment.apps/web unchanged").is_running());
    waiting.signal("INT");
    waiting.wait().exits(1).has("configmap/a unchanged");
}

#[test]
fn a_closed_pipe_does_not_stop_a_run_and_a_full_disk_fails_it() {
    let s = Sandbox::new("pipe");
    shop(&s);
    let script = |line: &str| s.program("bash", "-o pipefail -c").arg(line);
    script("kubectl applyset apply shop -f v1.yaml 2>&1 | true").ok();
    assert_eq!(s.names("configmap"), ["old", "settings"]);
    script("kubectl applyset view shop -o yaml | true").ok().lacks("panic");
    script("kubectl applyset view shop -o yaml > /dev/full").fails(1).has("cannot write the output");
}
