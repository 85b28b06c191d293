//! Endless and oversize input is refused with a message that names the limit, within 2 GiB of memory.

use std::os::unix::fs::PermissionsExt;

use crate::rig::*;

/// Runs a shell command line with capped memory, and with the scripts of `bin/` first on the `PATH`.
fn capped(s: &Sandbox, line: &str) -> Cmd {
    let cap = if cfg!(target_os = "linux") { "ulimit -v 2097152;" } else { "" };
    s.program("sh", "-c").arg(format!("{cap} PATH=$PWD/bin:$PATH; {line}"))
}

fn script(s: &Sandbox, name: &str, body: &str) {
    let file = s.file(format!("bin/{name}"), format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_plan_file_is_bounded() {
    let s = Sandbox::new("limit-plan");
    s.file("heavy.json", format!("[{}0]", r#"{"a":1},"#.repeat(7_000_000)));
    capped(&s, "kubectl-applyset apply set --plan heavy.json").fails(1).has("limit of 768 MiB");
    capped(&s, "kubectl-applyset apply set --plan /dev/zero").fails(1).has("limit of 256 MiB");
    capped(&s, "yes | kubectl-applyset apply set --plan /dev/stdin").fails(1).has("limit of 256 MiB");
}

#[test]
fn values_are_bounded() {
    let s = Sandbox::new("limit-values");
    script(&s, "helm", "echo v4.0.0");
    s.file("large.yaml", "#".repeat(17 << 20));
    for flag in ["--values -", "--values /dev/zero", "--values large.yaml", "--set-file a=-", "--set-file a=large.yaml"]
    {
        capped(&s, &format!("yes | kubectl-applyset apply set --chart . {flag}")).fails(1).has("limit of 16 MiB");
    }
}

#[test]
fn the_output_of_helm_and_kustomize_is_bounded() {
    let s = Sandbox::new("limit-output");
    for (program, body, flag, limit) in [
        ("helm", "exec yes", "--chart", "limit of 256 MiB on stdout"),
        ("helm", "exec yes >&2", "--chart", "limit of 1 MiB on stderr"),
        ("kubectl", "exec yes", "-k", "larger than 512 MiB"),
        ("kubectl", "exec yes >&2", "-k", "limit of 1 MiB on stderr"),
    ] {
        script(&s, program, body);
        capped(&s, &format!("kubectl-applyset apply set {flag} .")).fails(1).has(limit);
    }
}
