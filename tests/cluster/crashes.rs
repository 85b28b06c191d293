//! A run is killed before and after each of its writes, and then a different input is applied.

use crate::{
    invariants::{Kind::*, Place::*, *},
    rig::*,
};

const KEPT: Slot = Slot(ConfigMap, Home, 'a');
const OLD: [Slot; 3] = [KEPT, Slot(Secret, Home, 'a'), Slot(Role, Home, 'a')];
const NEW: [Slot; 3] = [KEPT, Slot(Service, Away, 'a'), Slot(ClusterRole, Home, 'a')];

/// Calls `attempt` with a proxy for each point of death, until a run gets to its end, which must be `code`.
/// Returns how many died.
pub fn at_each_write(s: &Sandbox, code: i32, mut attempt: impl FnMut(&Proxy, &str) -> Output) -> usize {
    let mut deaths = 0;
    loop {
        let (side, kill) = if deaths % 2 == 0 { ("before", Action::KillBefore) } else { ("after", Action::KillAfter) };
        let output = attempt(&killer(s, deaths / 2, kill), &format!("killed {side} write {}", deaths / 2));
        if output.code != 137 {
            output.exits(code);
            return deaths;
        }
        deaths += 1;
    }
}

/// Runs `victim` to its death, and then applies [`OLD`], which names none of what the victim may have added.
fn die_and_recover(world: &World, victim: Cmd, wanted: &[Slot], proxy: &Proxy, when: &str) -> Output {
    let before = world.members();
    let output = victim.arg("--concurrency=1").via(proxy).run();
    proxy.settle();
    let wreck = world.check(when);
    check_spared(wanted, &before, &wreck, when);

    world.s.apply(world.input(&OLD, 1)).arg("--break-lock").ok();
    check_spared(&OLD, &wreck, &world.check_converged(&OLD, 1, when), when);
    world.check_tidy(&OLD, when);
    output
}

#[test]
fn an_update_killed_at_any_write_leaks_nothing() {
    let world = World::new("kill-update");
    world.s.apply(world.input(&OLD, 1)).ok();
    let deaths = at_each_write(&world.s, 0, |proxy, when| {
        die_and_recover(&world, world.s.apply(world.input(&NEW, 2)), &NEW, proxy, when)
    });
    // The lock, wider hints, three applies, two deletes, narrower hints and the unlock.
    assert!(deaths >= 2 * 9, "{deaths}");
}

#[test]
fn a_first_apply_killed_at_any_write_leaks_nothing() {
    let world = World::new("kill-first");
    let deaths = at_each_write(&world.s, 0, |proxy, when| {
        let output = die_and_recover(&world, world.s.apply(world.input(&NEW, 2)), &NEW, proxy, when);
        world.s.plugin("delete set --yes").ok();
        output
    });
    assert!(deaths >= 2 * 6, "{deaths}");
}

#[test]
fn a_delete_killed_at_any_write_leaks_nothing() {
    let world = World::new("kill-delete");
    world.s.apply(world.input(&OLD, 1)).ok();
    let deaths = at_each_write(&world.s, 0, |proxy, when| {
        die_and_recover(&world, world.s.plugin("delete set --yes"), &[], proxy, when)
    });
    assert!(deaths >= 2 * 5, "{deaths}");
}

#[test]
fn a_run_killed_while_it_makes_the_parents_namespace_can_be_repeated() {
    let s = Sandbox::new("kill-home");
    let mut count = 0;
    let deaths = at_each_write(&s, 0, |proxy, when| {
        count += 1;
        let home = s.unique(&count.to_string());
        let apply = |member| s.apply([namespace(&home), member]).args(&format!("-n {home} --adopt=none"));
        let output = apply(secret("first")).via(proxy).run();
        proxy.settle();
        apply(configmap("second")).arg("--break-lock").ok();
        assert_eq!(s.hints(&format!("{home}/secret/set")).0, "ConfigMap,Namespace", "{when}");
        assert!(!s.exists(&format!("{home}/secret/first")), "{when}");
        assert!(s.object(&format!("namespace/{home}"))["metadata"]["labels"][PART_OF].is_string(), "{when}");
        output
    });
    assert!(deaths >= 2 * 6, "{deaths}");
}

#[test]
fn an_atomic_run_killed_at_any_write_of_its_own_or_of_its_undo_leaks_nothing() {
    let world = World::new("kill-undo");
    world.s.apply(world.input(&OLD, 1)).ok();
    let deaths = at_each_write(&world.s, 1, |proxy, when| {
        let victim = world.s.apply([world.input(&NEW, 2), vec![crate::undo::failing()]].concat()).arg("--atomic");
        // Nothing is pruned before the failure, and the undo takes nothing that was there.
        let output = die_and_recover(&world, victim, &OLD, proxy, when);
        assert!(!world.s.exists("configmap/faulty"), "{when}");
        output
    });
    // Beside the lock, the hints and four applies: a restoration in two writes, and three deletes.
    assert!(deaths >= 2 * 12, "{deaths}");
}
