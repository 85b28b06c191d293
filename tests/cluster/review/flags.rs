//! A flag given to `apply --plan` wins over the saved one, even if it has the default value.

use super::{apply, plan, roll_out};
use crate::rig::*;

/// A plan of a new Deployment, which is not ready until the test says so.
fn planned_with(flags: &str) -> Sandbox {
    let s = Sandbox::new("plan-flags");
    plan(&s, deployment("web")).args(flags).ok();
    s
}

#[track_caller]
fn waiting(s: &Sandbox, flags: &str) -> Running {
    let run = apply(s).args(flags).arg("-ojson").spawn();
    run.wait_for_output(r#""event":"waiting""#);
    run
}

#[test]
fn saved_flags_hold_if_none_is_given() {
    apply(&planned_with("--wait --timeout=1s")).fails(1).has("after 1s");
}

#[test]
fn the_default_timeout_wins_if_it_is_given() {
    let s = planned_with("--wait --stable-for=0 --timeout=1s");
    let run = waiting(&s, "--timeout=5m");
    // The lock is renewed only after the saved timeout has passed.
    let lock = || s.object("secret/set")["metadata"]["annotations"]["kubectl-applyset/lock"].clone();
    let taken = lock();
    eventually("the lock is renewed or released", || lock() != taken || !run.is_running());
    roll_out(&s, "web", 1);
    run.wait().exits(0);
}

#[test]
fn the_default_wait_wins_if_it_is_given() {
    apply(&planned_with("--wait --timeout=1s")).arg("--wait=dependencies").ok();
}

#[test]
fn the_default_time_of_stability_wins_if_it_is_given() {
    let s = planned_with("--wait --stable-for=0");
    let run = waiting(&s, "--stable-for=5s");
    roll_out(&s, "web", 1);
    run.wait_for_output("must stay so for 5s");
}
