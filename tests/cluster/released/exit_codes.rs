//! What 0, 1 and 2 mean for each command.

use crate::{
    fsck::damage::{KINDS, annotate, fully_visible},
    rig::*,
};

/// Each command that needs a cluster, and its exit code when the cluster turns it away.
const COMMANDS: [(&str, i32); 10] = [
    ("apply set -f a.yaml", 1),
    ("diff set -f a.yaml", 2),
    ("fsck set", 2),
    ("list", 1),
    ("view set", 1),
    ("status set", 1),
    ("delete set --yes", 1),
    ("release set configmap/a", 1),
    ("disband set --yes", 1),
    ("migrate set -l app=old", 1),
];

#[test]
fn wrong_usage_is_two() {
    let s = Sandbox::new("released-usage");
    for (command, _) in COMMANDS {
        s.plugin(command).arg("--no-such-flag").fails(2).has("--no-such-flag");
    }
    for line in ["", "no-such-command", "apply set", "view", "release set", "completion no-such-shell", "delete set"] {
        s.plugin(line).fails(2);
    }
}

#[test]
fn failure_is_one_except_where_one_means_a_finding() {
    let s = Sandbox::new("released-failure");
    s.file("a.yaml", configmap("a"));
    s.apply(configmap("a")).ok();
    let proxy = Proxy::start(&s, |_| Action::status(403, "not you"));
    for (command, code) in COMMANDS {
        s.plugin(command).via(&proxy).fails(code);
    }
    s.apply("kind: [").fails(1);
    s.plugin("diff set -f -").stdin("kind: [").fails(2);
    for command in ["view other", "status other", "delete other --yes", "disband other --yes"] {
        s.plugin(command).fails(1);
    }
}

#[test]
fn success_is_zero() {
    let s = fully_visible("released-success");
    s.kubectl("apply -f -").stdin(configmap("a").label("app", "old")).ok();
    s.file("in.yaml", [configmap("a"), configmap("b")]);
    for command in [
        "migrate set -l app=old",
        "apply set -f in.yaml",
        "list",
        "view set",
        "status set",
        "release set configmap/a",
        "disband set --yes",
        "apply set -f in.yaml",
        "delete set --yes",
        "delete set --yes --ignore-not-found",
    ] {
        s.plugin(command).ok();
    }
}

#[test]
fn diff_fsck_and_status_say_one_when_they_find_something() {
    let s = fully_visible("released-found");
    let input = [configmap("a"), deployment("web")];
    s.plugin("diff set -f -").stdin(&input).fails(1);
    s.apply(&input).ok();
    s.plugin("diff set -f -").stdin(&input).ok();
    s.plugin("diff set -f -").stdin(configmap("a")).fails(1);
    s.plugin("status set").fails(1);

    s.plugin("fsck set").ok();
    annotate(&s, "secret/set", KINDS, "ConfigMap");
    s.plugin("fsck set").fails(1);
    s.plugin("fsck set --fix --dry-run").fails(1);
    s.plugin("fsck set --fix").ok();
}
