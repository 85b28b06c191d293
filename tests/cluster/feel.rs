//! What a person sees: pinned output, help, colour, pipes and completion.

use std::path::Path;

use insta::assert_snapshot;

use crate::rig::*;

const COMMANDS: [&str; 13] = [
    "apply",
    "diff",
    "plan",
    "fsck",
    "list",
    "view",
    "status",
    "owner",
    "delete",
    "release",
    "disband",
    "migrate",
    "completion",
];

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
        (r"\d+[sm]\n", "AGE\n"),
        (r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "TIME"),
        (r"v\d+\.\d+\.\d+", "VERSION"),
        (r"(\w)  +", "$1  "),
    ];
    insta::with_settings!({filters => filters, omit_expression => true}, { assert_snapshot!(name, text) });
}

fn shop(s: &Sandbox) {
    s.file("v1.yaml", &[configmap("settings"), secret("token"), deployment("web"), configmap("old")]);
    let token = secret("token").set("/stringData/key", "rotated");
    s.file("v2.yaml", &[configmap("settings").set("/data/key", "yes"), token, deployment("web"), configmap("new")]);
}

#[test]
fn the_life_of_a_set_reads_as_pinned() {
    let s = Sandbox::new("feel");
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
    pin("life", &commands.map(|args| shown(&s, args)).concat());
}

#[test]
fn errors_read_as_pinned() {
    let s = Sandbox::new("feel");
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
fn the_page_of_commands_is_the_help() {
    let s = Sandbox::new("help");
    let help = |command: &str| {
        s.kubectl(&format!("applyset {command} -h")).ok().has("Usage: kubectl applyset").has("Examples:").stdout
    };
    let mut sections = format!("## Every command\n\n```text\n{}```\n", help(""));
    for command in COMMANDS {
        assert!(sections.contains(&format!("\n  {command} ")), "{command} is not a command");
        let help = help(command);
        let own: Vec<_> = help.split("\n\n").filter(|part| !part.starts_with("Connection:")).collect();
        sections += &format!("\n## {command}\n\n```text\n{}```\n", own.join("\n\n"));
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/commands.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let expected = format!("{}{sections}", page.split("## Every command").next().unwrap());
    if std::env::var("INSTA_UPDATE").as_deref() == Ok("always") {
        std::fs::write(&path, &expected).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).unwrap() == expected,
        "docs/commands.md is out of date: run with INSTA_UPDATE=always"
    );
}

#[test]
fn a_line_of_kubectl_needs_only_one_more_word() {
    let s = Sandbox::new("word");
    shop(&s);
    let flags =
        format!("apply --server-side --prune --applyset=secrets/shop -n {} --validate=true --wait=false -v 0", s.ns);
    s.kubectl(&format!("{flags} -f v1.yaml")).ok();
    s.kubectl(&format!("applyset {flags} -f v2.yaml")).ok();
    assert_eq!(s.names("configmap"), ["new", "settings"]);
}

#[test]
fn a_switch_takes_true_and_false_as_in_kubectl() {
    let s = Sandbox::new("switches");
    s.plugin("delete set --yes=true --ignore-not-found=true").ok();
    s.plugin("delete set --yes --ignore-not-found --ignore-not-found=false").fails(1).has("no set");
    s.plugin("delete set --yes=maybe").fails(2).has("maybe");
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
fn a_closed_pipe_does_not_stop_a_run_and_a_full_disk_fails_it() {
    let s = Sandbox::new("pipe");
    shop(&s);
    let script = |line: &str| s.program("bash", "-o pipefail -c").arg(line);
    script("kubectl applyset apply shop -f v1.yaml 2>&1 | true").ok();
    assert_eq!(s.names("configmap"), ["old", "settings"]);
    script("kubectl applyset view shop -o yaml | true").ok().lacks("panic");
    script("kubectl applyset view shop -o yaml > /dev/full").fails(1).has("cannot write the output");
}

#[test]
fn completion_offers_commands_values_and_the_sets_that_exist() {
    let (s, elsewhere) = (Sandbox::new("complete"), Sandbox::new("complete"));
    s.plugin("apply shop -f -").stdin(configmap("a")).ok();
    elsewhere.plugin("apply cm/far -f -").stdin(configmap("a")).ok();
    let helper = s.file("kubectl_complete-applyset", s.plugin("completion kubectl").ok().stdout.as_str());
    s.program("chmod", "+x").arg(&helper).ok();
    let through_kubectl = |words: &str| {
        s.program("bash", "-c").arg(format!("PATH=$PATH:$PWD kubectl __complete applyset {words}")).ok().stdout
    };
    assert_eq!(through_kubectl("di"), "diff\ndisband\n:4\n");
    assert_eq!(through_kubectl("view ''"), "shop\n:4\n");
    assert_eq!(through_kubectl(&format!("delete -n {} ''", elsewhere.ns)), "configmap/far\n:4\n");
    assert_eq!(through_kubectl("apply shop --adopt=u"), "unowned\n:4\n");

    let in_bash = "source <(kubectl applyset completion bash); COMP_WORDS=(kubectl-applyset status s); COMP_CWORD=2; \
                   $(complete -p kubectl-applyset | sed 's/.*-F //; s/ .*//') kubectl-applyset s status; echo ${COMPREPLY[*]}";
    assert_eq!(s.program("bash", "-c").arg(in_bash).ok().stdout, "shop\n");
    for shell in ["zsh", "fish", "powershell"] {
        s.plugin(&format!("completion {shell}")).ok().has("KUBECTL_APPLYSET_COMPLETE");
    }
}
