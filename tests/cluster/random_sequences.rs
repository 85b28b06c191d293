//! Seeded random sequences of all that can happen to a set, with the promises checked after every step.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::{history::revisions, invariants::*, rig::*};

#[derive(Clone, Copy, Debug)]
enum Step {
    Apply,
    ApplyWithoutPrune,
    KilledApply,
    /// An atomic run that fails.
    Undone,
    KilledUndo,
    Delete,
    KilledDelete,
    Fsck,
    Kubectl,
    Bystander,
    /// An operator's child, with its owner's labels.
    Child,
    /// The label on an object that no apply made.
    Backup,
    /// Somebody deletes a member by hand.
    Loss,
    /// An apply that a guard refuses, by a slip of one kind or another.
    Slip,
    /// To any revision that is kept.
    Rollback,
    KilledRollback,
}

/// Each sequence is a shuffle of these, so that even a quick run has every kind of step.
const DECK: [Step; 23] = {
    use Step::*;
    [
        Apply,
        Apply,
        Apply,
        ApplyWithoutPrune,
        KilledApply,
        KilledApply,
        KilledApply,
        Undone,
        KilledUndo,
        Delete,
        KilledDelete,
        Fsck,
        Kubectl,
        Kubectl,
        Bystander,
        Child,
        Backup,
        Loss,
        Slip,
        Slip,
        Rollback,
        Rollback,
        KilledRollback,
    ]
};

struct Model {
    world: World,
    rng: Rng,
    /// An object outside the set that can own others.
    operator: Value,
    /// The input of each revision that an apply has made, with its version.
    inputs: BTreeMap<u64, (Vec<Slot>, u64)>,
    has_killed_an_undo: bool,
}

impl Model {
    fn new(seed: u64) -> Self {
        let world = World::new("model");
        let operator = world.s.create(Doc::new("v1", "Namespace", &world.s.unique("operator")), "rig");
        Self { world, rng: Rng::with_seed(seed), operator, inputs: BTreeMap::new(), has_killed_an_undo: false }
    }

    fn kill(&mut self, victim: Cmd, writes: usize) -> Output {
        let kill = if self.rng.bool() { Action::KillBefore } else { Action::KillAfter };
        let proxy = killer(&self.world.s, self.rng.usize(..writes), kill);
        let output = victim.via(&proxy).run();
        proxy.settle();
        output
    }

    /// Applies one new object in place of all `members`, in a way that a guard must refuse without a write.
    fn slip(&mut self, members: &BTreeMap<Slot, Value>, revision: u64, when: &str) {
        let (s, name) = (&self.world.s, format!("slip{revision}"));
        s.file("empty.yaml", "");
        let (command, guard) = match self.rng.usize(..3) {
            0 if members.len() >= 5 => (s.apply(configmap(&name)), "mass guard"),
            1 if !members.is_empty() => (s.apply(configmap(&name)).args("-f empty.yaml"), "input guard"),
            _ => {
                s.create(secret(&name), "kubectl-create");
                (s.apply(secret(&name).set("/data/password", "eA==")), "adopt guard")
            }
        };
        let output = command.args("--tooling=kubectl --break-lock").run();
        assert!(output.code == 1 && output.stderr.contains(guard), "{when}: {output}");
        assert!(!s.exists(&format!("configmap/{name}")), "{when}");
    }

    fn take(&mut self, step: Step, revision: u64, when: &str) {
        let s = self.world.s.clone();
        let (before, had_parent) = (self.world.members(), s.exists("secret/set"));
        let mut slots = random_slots(&mut self.rng, "ab");
        // With -n, which its ApplySets require, kubectl takes no object of another namespace.
        slots.retain(|slot| slot.1 == Place::Home || !matches!(step, Step::Kubectl));
        let input = self.world.input(&slots, revision);
        // One random input may have nothing in common with the next.
        let apply = s.apply(&input).args("--tooling=kubectl --break-lock --allow=mass");
        let undone = s.apply([input.clone(), vec![crate::undo::failing()]].concat());
        let undone = undone.args("--tooling=kubectl --break-lock --allow=mass --atomic");
        let delete = s.plugin("delete set --yes --break-lock");
        let (kind, place) = self.rng.choice(Vec::from_iter(scopes())).unwrap();
        if !had_parent {
            self.inputs.clear();
        }
        let everything = Vec::from_iter(before.keys().copied());

        let spared = match step {
            Step::Apply => {
                apply.ok();
                self.world.check_converged(&slots, revision, when);
                assert_eq!(lock_of(&s), None, "{when}");
                if let Some(last) = revisions(&s).last() {
                    assert_eq!(last["outcome"], "applied", "{when}");
                    self.inputs.insert(last["revision"].as_u64().unwrap(), (slots.clone(), revision));
                }
                slots
            }
            Step::ApplyWithoutPrune => {
                apply.arg("--prune=false").ok();
                everything
            }
            Step::KilledApply => {
                let output = self.kill(apply, slots.len() + before.len() + 3);
                assert!(matches!(output.code, 0 | 137), "{when}: {output}");
                slots
            }
            Step::Undone => {
                undone.fails(1).has("faulty");
                let marks = |members: &BTreeMap<Slot, Value>| {
                    Vec::from_iter(members.iter().map(|(slot, meta)| (*slot, meta["annotations"].clone())))
                };
                assert_eq!(marks(&self.world.members()), marks(&before), "{when}");
                everything
            }
            Step::KilledUndo => {
                self.has_killed_an_undo = true;
                let output = self.kill(undone, slots.len() * 2 + 4);
                assert!(matches!(output.code, 1 | 137), "{when}: {output}");
                everything
            }
            Step::Delete => {
                delete.fails(i32::from(!had_parent));
                assert!(self.world.members().is_empty() && !s.exists("secret/set"), "{when}");
                Vec::new()
            }
            Step::KilledDelete => {
                let output = self.kill(delete, before.len() + 2);
                assert!([137, i32::from(!had_parent)].contains(&output.code), "{when}: {output}");
                Vec::new()
            }
            // Its verdict depends on the whole cluster, which other tests share.
            Step::Fsck => {
                let output = s.plugin("fsck set --fix --break-lock --tooling=kubectl").run().lacks("Usage:");
                assert!(output.code <= 2, "{when}: {output}");
                everything
            }
            Step::Kubectl => {
                // An undo that is killed between its two writes to an object leaves fields under our merge's name.
                let force = format!("--force-conflicts={}", self.has_killed_an_undo);
                s.kubectl_apply_set(&input).args("--validate=false").arg(force).ok();
                self.world.forget_strangers_that_kubectl_pruned();
                self.world.check_converged(&slots, revision, when);
                slots
            }
            Step::Bystander => {
                self.world.add_stranger(kind, place, &format!("bystander{revision}"), |doc| doc);
                everything
            }
            Step::Child | Step::Backup => {
                let owners = if matches!(step, Step::Child) { owner_references(&self.operator) } else { json!([]) };
                let copy = |doc: Doc| doc.label(PART_OF, &set_id(&s)).set("/metadata/ownerReferences", owners);
                self.world.add_stranger(kind, place, &format!("copy{revision}"), copy);
                everything
            }
            Step::Slip => {
                self.slip(&before, revision, when);
                everything
            }
            Step::Rollback | Step::KilledRollback => {
                let kept = if had_parent { revisions(&s) } else { Vec::new() };
                let kept = kept.iter().filter(|it| it["stored"] == true).filter_map(|it| it["revision"].as_u64());
                match self.rng.choice(Vec::from_iter(kept.filter(|number| self.inputs.contains_key(number)))) {
                    None => everything,
                    Some(number) => {
                        let (slots, version) = self.inputs[&number].clone();
                        let mut rollback =
                            s.plugin(&format!("rollback set {number} --yes --tooling=kubectl --break-lock"));
                        for Slot(_, _, name) in
                            slots.iter().filter(|slot| is_foreign_secret(slot) && !before.contains_key(slot))
                        {
                            rollback = rollback.arg(format!(
                                "--skip={}/secret/{}",
                                self.world.away,
                                s.unique(&name.to_string())
                            ));
                        }
                        if matches!(step, Step::Rollback) {
                            rollback.ok();
                            let members = self.world.members();
                            let version = json!(version.to_string());
                            // The values of a Secret in another namespace are not kept.
                            for slot in slots.iter().filter(|slot| !is_foreign_secret(slot)) {
                                let annotations = members[slot]["annotations"].as_object().unwrap();
                                assert!(annotations.values().any(|it| *it == version), "{when}: {slot:?}");
                            }
                            assert!(members.keys().all(|it| slots.contains(it) || is_foreign_secret(it)), "{when}");
                        } else {
                            let output = self.kill(rollback, slots.len() + before.len() + 3);
                            assert!(matches!(output.code, 0 | 137), "{when}: {output}");
                        }
                        slots
                    }
                }
            }
            Step::Loss => {
                let lost = Slot(Kind::ConfigMap, Place::Home, 'z');
                if before.contains_key(&lost) {
                    s.delete(&format!("configmap/{}", s.unique("z")));
                }
                everything.into_iter().filter(|slot| *slot != lost).collect()
            }
        };
        check_spared(&spared, &before, &self.world.check(when), when);
    }
}

#[test]
fn the_promises_hold_after_every_step_of_random_sequences() {
    for seed in 0..rounds(2, 25) {
        let (mut model, mut steps) = (Model::new(seed), DECK.to_vec());
        model.rng.shuffle(&mut steps);
        // Whatever came before, one more run converges.
        steps.push(Step::Apply);
        for (index, &step) in steps.iter().enumerate() {
            model.take(step, index as u64, &format!("seed {seed}, after {:?}", &steps[..=index]));
        }
    }
}

fn is_foreign_secret(slot: &Slot) -> bool {
    (slot.0, slot.1) == (Kind::Secret, Place::Away)
}
