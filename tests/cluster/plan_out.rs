//! What `plan --out` does to its path.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use crate::rig::*;

fn plan(s: &Sandbox, out: &str) -> Cmd {
    s.plugin(&format!("plan set -f - --out {out}")).stdin(configmap("a"))
}

#[test]
fn no_plan_is_left_after_any_failure() {
    let s = Sandbox::new("out-failure");
    s.file("broken", "{");
    for (failing, code) in [
        (plan(&s, "set.plan").stdin("kind: ["), 1),
        (plan(&s, "set.plan").args("-f absent.yaml"), 1),
        (plan(&s, "set.plan").env("KUBECONFIG", "broken"), 1),
        (plan(&s, "set.plan").stdin(secret("needs-a-key")), 1),
        (plan(&s, "set.plan").env("KUBECTL_EXTERNAL_DIFF", "absent"), 1),
        (plan(&s, "set.plan").args("--max-bytes 1000"), 2),
    ] {
        plan(&s, "set.plan").ok();
        let output = failing.fails(code);
        assert!(!s.dir().join("set.plan").exists(), "{}", output.stderr);
    }
}

#[test]
fn no_plan_is_left_after_ctrl_c() {
    let s = Sandbox::new("out-interrupt");
    plan(&s, "set.plan").ok();
    // Nothing ever writes to this pipe.
    s.program("mkfifo", "pipe").ok();
    let running = plan(&s, "set.plan").args("-f pipe -v").spawn();
    running.wait_for_output("GET").signal("INT");
    running.wait().exits(1);
    assert!(!s.dir().join("set.plan").exists());
}

#[test]
fn what_is_not_a_plan_is_refused_before_any_request_and_left_as_it_is() {
    let s = Sandbox::new("out-foreign");
    let (proxy, mention) = (Proxy::recording(&s), configmap("a").set("/data/format", "kubectl-applyset/plan"));
    for content in [
        vec![0xff, 0, 0x80],
        mention.0.to_string().into_bytes(),
        b"format: kubectl-applyset/plan".to_vec(),
        br#"["kubectl-applyset/plan"]"#.to_vec(),
    ] {
        let file = s.file("other", content.clone());
        plan(&s, "other").via(&proxy).fails(1).has("not a plan");
        assert_eq!(fs::read(file).unwrap(), content);
    }
    symlink("loop", s.dir().join("loop")).unwrap();
    for out in [".", "absent/set.plan", "loop"] {
        plan(&s, out).via(&proxy).fails(1).has("check --out");
    }
    assert!(proxy.seen().is_empty(), "{:#?}", proxy.seen());
}

#[test]
fn a_plan_is_private_and_goes_through_links_and_descriptors() {
    let s = Sandbox::new("out-targets");
    let file = s.file("plans/set.plan", "");
    symlink("plans/set.plan", s.dir().join("link")).unwrap();
    plan(&s, "link").ok();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    plan(&s, "link").stdin("kind: [").fails(1);
    assert_eq!(fs::read_dir(s.dir().join("plans")).unwrap().count(), 0);
    plan(&s, "link").ok();
    assert!(s.dir().join("link").is_symlink() && file.exists());

    assert!(plan(&s, "/dev/stdout").ok().stdout.contains("kubectl-applyset/plan"));
    plan(&s, "/dev/null").ok();
    s.program("sh", "-c 'kubectl-applyset plan set -f - --out /dev/fd/3 3>third'").stdin(configmap("a")).ok();
    s.plugin("apply set --plan third").ok().has("configmap/a created");
}
