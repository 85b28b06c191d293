//! The shape of an apply's plan: the applies and the hooks, then the prune, then the hints.

use std::collections::BTreeSet;

use super::{
    apply::{self, Step},
    ending,
    hooks::HookRun,
    operation::{Edge, Graph, Id, Narrowing, Need, Task},
    prune::{
        Removal, Stale,
        guards::{self, Verdict},
        in_use, waves,
    },
    rules::{Goal, Rules},
};
use crate::{
    model::Hint,
    object::{Unread, listed},
    options::HandEdits,
    spec::Recorded,
};

/// `narrow` is given if the run holds the lock. Returns the operation after which the prune begins.
pub(super) fn add(
    graph: &mut Graph,
    (steps, runs): (Vec<Step>, Vec<HookRun>),
    stale: &[Stale],
    mut waves: Vec<Vec<Removal>>,
    narrow: Option<Narrowing>,
    unread: &[Unread],
    rules: &Rules,
) -> Id {
    let at_risk = in_use::at_risk(stale, &Vec::from_iter(&steps), rules);
    let applies = !runs.is_empty() || steps.iter().any(|step| step.patch().is_some());
    let prunes = waves.iter().flatten().any(|removal| removal.stale.verdict.leaves_the_set());
    let replaced =
        waves.iter_mut().flat_map(|wave| wave.extract_if(.., |removal| removal.successor.is_some())).collect();
    waves.retain(|wave| !wave.is_empty());
    apply::graph::add(graph, steps, replaced, runs, rules);
    // The applies take time, in which the lock may be broken.
    let gate = if narrow.is_some() && applies && prunes { Task::ConfirmLock } else { Task::Join };
    // An undo does as much as it can. What a failed object needs is spared by the first review.
    let need = if rules.undo.is_some() { Need::After } else { Need::Success };
    let gate = graph.add(gate, need.of(0..graph.next_id()));
    let mut after_every_apply = Edge { to: gate, need: Need::Success };
    if !at_risk.is_empty() && in_use::is_deferred(rules) && !rules.is_dry() {
        after_every_apply.to = graph.add(Task::AwaitUnused(at_risk), [after_every_apply]);
    }
    let unawaited = waves::add(graph, waves, after_every_apply, narrow.clone().map(Task::Narrow), rules);
    let mut last = waves::finish(graph, gate, unawaited, rules);
    if let Some(narrow) = narrow {
        last = graph.add(Task::Narrow(narrow), Need::After.of([last]).chain([after_every_apply]));
    }
    for message in ending::unread_errors(unread) {
        last = graph.add(Task::Fail(message), Need::After.of([last]));
    }
    gate
}

pub(super) fn warnings(
    steps: &[Step],
    stale: &[Stale],
    unread: &[Unread],
    recorded: &Recorded,
    rules: &Rules,
) -> Vec<String> {
    let unproven = stale.iter().filter(|stale| matches!(stale.verdict, Verdict::Unproven));
    let mut warnings: Vec<_> =
        unproven.map(|stale| guards::explain_unproven(&stale.live, &rules.set, &rules.names)).collect();
    for (name, kind) in &rules.prepared.skipped {
        let judged = stale.iter().filter(|stale| !matches!(stale.verdict, Verdict::Ignore));
        let input = steps.iter().map(|step| &step.desired.reference);
        if !input.chain(judged.map(|stale| &stale.live.reference)).any(|object| name.matches(kind, object)) {
            warnings.push(format!(
                "{skip} matches no object of the input and no stale member",
                skip = rules.names.with(Hint::Skip, name)
            ));
        }
    }
    for step in steps.iter().filter(|_| rules.options.hand_edits == HandEdits::Keep) {
        let kept = listed(step.hand_edits().iter().filter(|edit| edit.overrides).map(|edit| edit.report()));
        let object = &step.desired.reference;
        warnings.extend((!kept.is_empty()).then(|| format!("{object} keeps what its manifest does not say: {kept}")));
    }
    let claims =
        steps.iter().filter_map(Step::patch).filter_map(|patch| Some((patch.ownership.claim()?, patch.live.as_ref()?)));
    warnings.extend(BTreeSet::from_iter(claims.filter_map(|(claim, live)| claim.takeover_warning(live))));
    warnings.extend(rules.prepared.warnings.iter().cloned());
    warnings.extend(ending::unread_warnings(unread));
    if rules.goal == Goal::Apply && !recorded.gaps.is_empty() {
        warnings.push(format!(
            "members may be hidden in {}, so the hints stay as wide as they were; `fsck --fix` writes them from \
                 what can be seen",
            listed(&recorded.gaps)
        ));
    }
    warnings
}
