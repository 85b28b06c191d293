//! One writer at a time, and what happens when kubectl, a signal or `--break-lock` gets in between.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use crate::{
    invariants::{Kind::*, Place::*, *},
    rig::*,
};

/// A run that holds the lock until `configmap/held` is finalized.
fn lock_holder(s: &Sandbox) -> Running {
    s.apply([configmap("a"), held(configmap("held"))]).ok();
    let running = s.apply(configmap("a")).arg("--wait").env("USER", "alice").spawn();
    eventually("the run waits for the finalizer", || !is_alive(s, "configmap/held"));
    running
}

/// A proxy that lets nothing through while `step` runs, at the first write to `path`.
fn interlude(s: &Sandbox, path: &'static str, step: impl FnOnce(&Sandbox) + Send + 'static) -> Proxy {
    let (sandbox, mut step) = (s.clone(), Some(step));
    Proxy::start(s, move |seen| {
        if let Some(step) = step.take_if(|_| seen.is_write() && seen.path.ends_with(path)) {
            step(&sandbox);
        }
        Action::Pass
    })
}

#[test]
fn a_second_run_waits_and_says_for_whom() {
    let s = Sandbox::new("lock-wait");
    let first = lock_holder(&s);
    let second = s.apply(secret("b")).spawn();
    second.wait_for_output("waiting for the lock, which alice@");
    let taken = lock_of(&s);
    eventually("the lock is renewed", || lock_of(&s) != taken);
    assert!(!s.exists("secret/b"));

    finalize(&s, "configmap/held");
    first.wait().exits(0);
    second.wait().exits(0).has("secret/b created").has("configmap/a pruned");
    assert_eq!((s.hints("secret/set").0, lock_of(&s)), ("Secret".into(), None));
}

#[test]
fn every_command_that_writes_takes_the_lock_and_readers_do_not() {
    let s = Sandbox::new("lock-verbs");
    let _holder = lock_holder(&s);
    // Work for `fsck --fix` and for `migrate`.
    s.server_apply(secret("leaked").label(PART_OF, &set_id(&s)), "applyset");
    let legacy = configmap("legacy").label("app", &s.ns);
    s.create(legacy.annotate("kubectl.kubernetes.io/last-applied-configuration", "{}"), "kubectl-client-side-apply");
    s.file("in.yaml", configmap("b"));

    let proxy = Proxy::recording(&s);
    let migrate = format!("migrate set -l app={}", s.ns);
    for command in [
        "apply set -f in.yaml",
        "delete set --yes",
        "disband set --yes",
        "release set configmap/a",
        "fsck set --fix",
        &migrate,
    ] {
        let output = s.plugin(command).arg("--lock-timeout=100ms").via(&proxy).run();
        assert_ne!(output.has("is locked by alice@").has("--break-lock").code, 0);
    }
    s.plugin("diff set -f in.yaml").via(&proxy).fails(1).lacks("lock,");
    s.plugin("view set").via(&proxy).ok();
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
}

#[test]
fn a_killed_runs_lock_expires_whatever_its_date_and_a_live_runs_does_not() {
    let busy = Sandbox::new("lock-live");
    let _holder = lock_holder(&busy);
    let patient = busy.apply(configmap("b")).spawn();
    patient.wait_for_output("waiting for the lock");

    let s = Sandbox::new("lock-expiry");
    s.apply(secret("a")).via(&Proxy::once(&s, |seen| seen.is("PATCH", "/secrets/a"), Action::KillBefore)).fails(137);
    let mut lock: Value = serde_json::from_str(&lock_of(&s).unwrap()).unwrap();
    lock["since"] = "2999-01-01T00:00:00Z".into();
    s.patch("secret/set", json!({"metadata": {"annotations": {LOCK: lock.to_string()}}}), "clock");
    s.apply(configmap("b")).arg("--lock-timeout=20s").ok().has("took over the expired lock");
    assert!(s.exists("configmap/b") && lock_of(&s).is_none());

    assert!(patient.is_running() && !busy.exists("configmap/b"));
}

#[test]
fn a_run_whose_lock_is_broken_prunes_nothing_and_leaks_nothing() {
    let s = Sandbox::new("lock-lost");
    s.apply([configmap("a"), configmap("b")]).ok();
    let proxy = interlude(&s, "/services/web", |s| {
        s.apply([configmap("a"), configmap("b")]).arg("--break-lock").ok().has("broke the lock of");
        assert_eq!(s.hints("secret/set").0, "ConfigMap");
    });
    s.apply([configmap("a"), service("web")]).via(&proxy).fails(1).has("stopped writing");
    assert_eq!(s.names("configmap"), ["a", "b"]);
    // The write that was on its way landed after the other run had narrowed the hints.
    assert!(s.exists("service/web"));
    assert_eq!((s.hints("secret/set").0, lock_of(&s)), ("ConfigMap,Service".into(), None));
}

#[test]
fn a_run_that_cannot_renew_its_lock_stops() {
    let s = Sandbox::new("lock-renew");
    s.apply(configmap("old")).ok();
    let mut is_cut_off = false;
    let proxy = Proxy::start(&s, move |seen| {
        is_cut_off |= seen.is("PATCH", "/deployments/web");
        if is_cut_off && seen.is("PATCH", "/secrets/set") { Action::status(403, "no more") } else { Action::Pass }
    });
    s.apply(deployment("web")).arg("--wait").via(&proxy).fails(1).has("could not be renewed").has("stopped writing");
    assert!(s.exists("configmap/old"));
}

#[test]
fn a_kubectl_run_in_the_middle_of_ours_costs_neither_its_hints() {
    let s = Sandbox::new("lock-kubectl");
    s.kubectl_apply_set([configmap("a"), secret("old")]).ok();
    let proxy = interlude(&s, "/deployments/ours", |s| {
        s.kubectl_apply_set([configmap("a"), service("theirs")]).arg("--validate=false").ok();
    });
    s.apply([configmap("a"), deployment("ours")]).via(&proxy).ok();
    assert_eq!(s.hints("secret/set").0, "ConfigMap,Deployment.apps,Service");
    s.apply(configmap("a")).ok().has("service/theirs pruned").has("deployment.apps/ours pruned");
}

#[test]
fn a_signal_stops_the_run_releases_the_lock_and_prints_what_was_done() {
    for signal in ["INT", "TERM"] {
        let s = Sandbox::new("signal");
        s.apply(configmap("old")).ok();
        // No controller will ever make it ready.
        let running = s.apply(deployment("web")).arg("--wait").spawn();
        running.wait_for_output("deployment.apps/web created").signal(signal);
        running.wait().exits(1).has("1 created").has("interrupted; run the command again");
        assert!(s.exists("configmap/old"));
        assert_eq!((s.hints("secret/set").0, lock_of(&s)), ("ConfigMap,Deployment.apps".into(), None));
    }
}

#[test]
fn overlapping_runs_end_in_one_of_the_two_inputs() {
    let world = World::new("overlap");
    let inputs = [
        [Slot(ConfigMap, Home, 'a'), Slot(Role, Home, 'a'), Slot(ClusterRole, Home, 'a')],
        [Slot(Secret, Home, 'a'), Slot(Service, Away, 'a'), Slot(Secret, Away, 'b')],
    ];
    for pair in 0..rounds(10, 50) {
        // Neither run writes until both have made their plans, so that they overlap on any machine.
        let arrived = Arc::new(AtomicUsize::new(0));
        let runs = inputs.map(|slots| {
            let arrived = Arc::clone(&arrived);
            let meet = Action::before(move |_| {
                arrived.fetch_add(1, Ordering::SeqCst);
                eventually("both runs are about to write", || arrived.load(Ordering::SeqCst) == 2);
            });
            let proxy = Proxy::once(&world.s, Seen::is_write, meet);
            (world.s.apply(world.input(&slots, pair)).via(&proxy).spawn(), proxy)
        });
        for (running, proxy) in runs {
            running.wait().exits(0);
            proxy.settle();
        }
        let (members, when) = (world.members(), format!("pair {pair}"));
        let winner = &inputs[usize::from(!members.contains_key(&inputs[0][0]))];
        world.check_converged(winner, pair, &when);
        world.check_tidy(winner, &when);
        // The next pair starts from neither input, so that no plan has seen the rival's members. Some have no parent.
        if pair % 5 == 4 {
            world.s.plugin("delete set --yes").ok();
        } else {
            world.s.apply(world.input(&[Slot(ConfigMap, Home, 'z')], pair)).ok();
        }
    }
}
