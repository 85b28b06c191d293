//! Runs a scene once cleanly, and then once for each request of that run and each way for it to fail.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use super::scene::{Scene, Stage};
use crate::{invariants::rounds, rig::*};

/// Picks the trials of a quick run.
const SEED: u64 = 1;
const QUICK_TRIALS: u64 = 10;

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// From that request on, because a retry would hide a single one.
    Status(u16),
    /// Twice, before and then after the server has seen it. A lasting one would be retried for half a minute.
    Cut,
}

const FAULTS: [Fault; 4] = [Fault::Status(403), Fault::Status(404), Fault::Status(500), Fault::Cut];

/// A request, in terms that hold from run to run and from sandbox to sandbox.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    line: String,
    /// How many with the same line came before it.
    occurrence: usize,
}

fn line(seen: &Seen, namespace: &str) -> String {
    let is_stable =
        |pair: &&str| !["resourceVersion=", "timeout", "labelSelector="].iter().any(|key| pair.starts_with(key));
    let mut query = Vec::from_iter(seen.query.split('&').filter(is_stable));
    query.extend(seen.param("labelSelector").map(|_| "labelSelector"));
    format!("{} {}?{}", seen.method, seen.path, query.join("&")).replace(namespace, "SANDBOX")
}

/// The requests of a run in which nothing fails, which must delete just what the scene says.
fn clean_run(stage: &mut Stage) -> Vec<Request> {
    let (proxy, scene) = (Proxy::recording(&stage.s), stage.scene());
    let output = scene.command.via(&proxy).run();
    let now = stage.look();
    let wrong = [stage.harm(&now), stage.leftovers(&now)].concat();
    assert!(wrong.is_empty(), "with no fault: {wrong:#?}\n{output}");
    output.exits(scene.code);
    stage.reset(&now);

    let mut counts = HashMap::new();
    let mut requests = Vec::new();
    for line in proxy.seen().iter().map(|seen| line(seen, &stage.s.ns)) {
        // A scan also meets the kinds of other tests, which come and go.
        if !line.contains(".example.com") || line.contains("SANDBOX.example.com") {
            let count = counts.entry(line.clone()).or_insert(0);
            requests.push(Request { line, occurrence: *count });
            *count += 1;
        }
    }
    requests.sort();
    requests
}

/// Runs the scene with `request` failing. Also returns whether the run sent it at all.
fn faulted_run(stage: &Stage, request: &Request, fault: Fault) -> (Output, bool) {
    let was_met = Arc::new(AtomicBool::new(false));
    let (namespace, request, met, mut count) = (stage.s.ns.clone(), request.clone(), Arc::clone(&was_met), 0usize);
    let proxy = Proxy::start(&stage.s, move |seen| {
        if line(seen, &namespace) != request.line {
            return Action::Pass;
        }
        count += 1;
        let Some(retries) = count.checked_sub(request.occurrence + 1) else { return Action::Pass };
        met.store(true, Ordering::Relaxed);
        match (fault, retries) {
            (Fault::Status(code), _) => Action::status(code, "injected"),
            (Fault::Cut, 0) => Action::Reset,
            (Fault::Cut, 1) => Action::LoseReply,
            (Fault::Cut, _) => Action::Pass,
        }
    });
    let output = stage.scene().command.arg("--timeout=10s").via(&proxy).run();
    proxy.settle();
    (output, was_met.load(Ordering::Relaxed))
}

/// Asserts that no single failed request makes the scene's command delete what it would spare, or leak a member.
pub fn sweep(name: &str, scene: fn(&Sandbox) -> Scene) {
    let mut stage = Stage::new(scene);
    let requests = clean_run(&mut stage);
    let mut trials = Vec::from_iter(requests.iter().flat_map(|request| FAULTS.map(|fault| (request, fault))));
    fastrand::Rng::with_seed(SEED).shuffle(&mut trials);
    // Most lists of a scan are empty anyway, and would use up the sample.
    trials.sort_by_key(|(request, _)| {
        let path = request.line.split('?').next().unwrap();
        path.matches('/').count() > 1 && !stage.has_kind_of(path)
    });
    trials.truncate(rounds(QUICK_TRIALS, u32::MAX.into()) as usize);

    let (mut failures, mut first_output, mut met) = (Vec::new(), None, 0);
    for &(request, fault) in &trials {
        let (output, was_met) = faulted_run(&stage, request, fault);
        met += usize::from(was_met);
        let now = stage.look();
        let mut harm = stage.harm(&now);
        harm.extend((!matches!(output.code, 0 | 1)).then(|| format!("the exit code is {}", output.code)));
        if harm.is_empty() {
            stage.reset(&now);
        } else {
            failures.push(format!(
                "{fault:?} on {} (occurrence {}): {}",
                request.line,
                request.occurrence,
                harm.join("; ")
            ));
            first_output.get_or_insert(output);
            // The garbage collector may still be at work in the old one.
            stage = Stage::new(scene);
        }
    }
    if let Some(output) = first_output {
        panic!("seed {SEED}, scene {name}:\n{}\nThe first of these runs:\n{output}", failures.join("\n"));
    }
    assert!(met * 2 > trials.len(), "seed {SEED}, scene {name}: only {met} of {} runs met their fault", trials.len());
}
