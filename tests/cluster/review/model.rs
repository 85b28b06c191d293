//! Seeded rounds of plan, other writers, apply. The audit log must hold the plan's writes, or none.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::KEY;
use crate::{invariants::rounds, rig::*};

const OBJECTS: [(&str, &str); 7] = [
    ("configmap", "a"),
    ("configmap", "b"),
    ("configmap", "c"),
    ("configmap", "d"),
    ("secret", "e"),
    ("secret", "f"),
    ("deployment", "g"),
];

fn manifest((kind, name): (&str, &str), value: &str) -> Doc {
    match kind {
        "configmap" => configmap(name).set("/data/key", value),
        "secret" => Doc::new("v1", "Secret", name).set("/stringData/key", value),
        _ => deployment(name).set("/spec/template/spec/containers/0/image", value),
    }
}

fn input(rng: &mut Rng) -> Vec<Doc> {
    let mut input = vec![configmap("anchor")];
    for object in OBJECTS {
        let doc = manifest(object, rng.choice(["x", "y"]).unwrap());
        let doc = if rng.u8(..4) == 0 { doc.label("extra", "yes") } else { doc };
        input.extend((rng.u8(..4) > 0).then_some(doc));
    }
    input
}

/// Does something between the plan and its apply. Returns whether that must leave the plan good.
fn meddle(s: &Sandbox, rng: &mut Rng) -> bool {
    let object @ (kind, name) = rng.choice(OBJECTS).unwrap();
    let (reference, token) = (format!("{kind}/{name}"), format!("t{}", rng.u32(..)));
    match (rng.u8(..10), s.exists(&reference)) {
        (0..=3, true) => {
            drop(s.patch(&reference, json!({"metadata": {"annotations": {"theirs": token}}}), "controller"))
        }
        (4, true) if kind == "deployment" => drop(s.patch_status(&reference, json!({"replicas": rng.u8(..)}))),
        (0..=4, _) => drop(s.apply(configmap(&token)).args("--prune=false").ok()),
        (choice, exists) => {
            match (choice, exists) {
                (5 | 6, true) => drop(s.server_apply(manifest(object, &token), "kubectl-edit")),
                (7, true) => s.delete(&reference),
                (5..=7, false) => drop(s.create(manifest(object, &token), "kubectl-create")),
                _ => drop(s.apply(input(rng)).arg("--force-conflicts").ok()),
            }
            return false;
        }
    }
    true
}

/// Each write that the file promises, as the audit log words it.
fn promised(s: &Sandbox) -> BTreeSet<String> {
    let plan: Value = serde_json::from_slice(&std::fs::read(s.dir().join("set.plan")).unwrap()).unwrap();
    let write = |operation: &Value| {
        let verb = match operation["action"].as_str()? {
            "create" | "update" | "adopt" => "patch",
            "prune" => "delete",
            _ => return None,
        };
        Some(format!(
            "{verb} {}s/{}",
            operation["object"]["kind"].as_str()?.to_lowercase(),
            operation["object"]["name"].as_str()?
        ))
    };
    plan["operations"].as_array().unwrap().iter().filter_map(write).collect()
}

#[test]
fn the_writes_are_always_those_of_the_plan_or_none() {
    let (s, mut rng, mut tally) = (Sandbox::new("plan-model"), Rng::with_seed(14), BTreeMap::new());
    let user = s.audited_user();
    s.apply(input(&mut rng)).ok();
    for round in 0..rounds(30, 500) {
        let wanted = input(&mut rng);
        s.plugin("plan set -f - --out set.plan --force-conflicts --allow=adopt,data,mass")
            .stdin(&wanted)
            .env(KEY, "key")
            .ok();
        let is_harmless =
            Vec::from_iter((0..rng.usize(..3)).map(|_| meddle(&s, &mut rng))).iter().all(|harmless| *harmless);
        let mut output = None;
        let writes = s.audit(|| output = Some(s.plugin("apply set --plan set.plan").env(KEY, "key").user(&user).run()));
        let output = output.unwrap();
        if output.code == 0 {
            let members = BTreeSet::from_iter(writes.into_iter().filter(|write| {
                write != "patch secrets/set" && write != "create secrets/" && !write.contains("applyset-history")
            }));
            assert_eq!(members, promised(&s), "round {round}: {output}");
            if is_harmless {
                s.plugin("diff set -f - --prune=false --force-conflicts").stdin(&wanted).ok();
            }
        } else {
            assert!(writes.is_empty() && !is_harmless, "round {round}: {writes:?}\n{output}");
            output.clone().exits(1).has("stale");
        }
        *tally.entry((output.code, is_harmless)).or_insert(0) += 1;
    }
    eprintln!("by exit code and whether the other writers were harmless: {tally:?}");
    assert!(tally.contains_key(&(0, true)) && tally.contains_key(&(1, false)), "{tally:?}");
}
