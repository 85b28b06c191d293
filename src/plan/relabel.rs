//! The plans that move live objects into and out of a set by their label alone, and that mend a parent.

use std::{collections::HashSet, sync::Arc};

use super::{
    Plan, ending,
    operation::{Graph, Narrowing, Need, Task},
    parent::ParentCreation,
    prune::guards,
    rules::Rules,
};
use crate::{
    object::{ListResult, Live},
    report::{ObjectResult, Outcome},
    spec::{Hints, Record, Recorded, SetId, keys},
};

/// One change of the member label.
pub(crate) struct Relabel {
    pub live: Arc<Live>,
    /// `None` removes the label.
    pub id: Option<SetId>,
    pub manager: &'static str,
    /// Its place among the results.
    pub position: usize,
}

impl Relabel {
    pub fn done(&self) -> ObjectResult {
        ObjectResult::about(self.position, &self.live, if self.id.is_some() { Outcome::Adopted } else { Outcome::Kept })
    }

    /// The object to write to after a write found it changed to `now`, or the result if none is to be written to. One
    /// whose label somebody else has changed is left alone.
    pub fn again(&self, now: Option<Arc<Live>>) -> Result<Arc<Live>, Box<ObjectResult>> {
        match now.filter(|now| now.meta.uid == self.live.meta.uid) {
            Some(now) if now.label(keys::PART_OF) == self.live.label(keys::PART_OF) => Ok(now),
            Some(now) if now.label(keys::PART_OF) == self.id.as_ref().map(SetId::as_str) => Err(Box::new(self.done())),
            _ => {
                let skipped = ObjectResult::about(self.position, &self.live, Outcome::Skipped);
                Err(Box::new(skipped.because("it was deleted or relabelled during this run")))
            }
        }
    }
}

fn relabelling(objects: &[Arc<Live>], id: Option<&SetId>, manager: &'static str, rules: &Rules) -> Graph {
    let mut graph = Graph::default();
    for (position, live) in objects.iter().enumerate() {
        let task = if id.is_some() || rules.agreed_to(live, &[Outcome::Kept]) {
            Task::Relabel(Relabel { live: live.clone(), id: id.cloned(), manager, position })
        } else {
            let reason = guards::not_shown();
            let refused = ObjectResult::about(position, live, Outcome::Failed).because(reason.why);
            Task::Report(Box::new(ObjectResult { guard: Some(reason.guard), ..refused }))
        };
        graph.add(task, []);
    }
    graph
}

/// Takes `objects` out of a set that has `members`.
pub(crate) fn release(objects: &[Arc<Live>], members: &ListResult, recorded: Recorded, rules: Rules) -> Plan {
    let mut graph = relabelling(objects, None, keys::LABEL_MANAGER, &rules);
    let mut needed = Hints::empty(&rules.set.parent);
    let released: HashSet<&String> = objects.iter().map(|live| &live.meta.uid).collect();
    for live in members.objects.iter().filter(|live| !released.contains(&live.meta.uid)) {
        needed.cover(&live.reference);
    }
    if !rules.is_dry() {
        let narrow = Task::Narrow(Narrowing { record: recorded.record, wide: recorded.hints, needed });
        graph.add(narrow, Need::After.of(0..objects.len()));
    }
    Plan::new(rules, graph)
}

/// Takes all `members` out of a set, and removes its parent.
pub(crate) fn disband(members: &ListResult, parent: &Arc<Live>, recorded: &Recorded, rules: Rules) -> Plan {
    let mut graph = relabelling(&members.objects, None, keys::LABEL_MANAGER, &rules);
    let empty = ending::add_emptiness(&mut graph, ending::unread_errors(&members.unread), parent, recorded, &rules);
    ending::add_parent(&mut graph, empty, parent, recorded, members.objects.len());
    Plan { warnings: ending::unread_warnings(&members.unread), ..Plan::new(rules, graph) }
}

/// Takes `objects` into a set, which need not exist.
pub(crate) fn migrate(objects: &[Arc<Live>], recorded: &Recorded, rules: Rules) -> Plan {
    let mut written = Hints::empty(&rules.set.parent);
    objects.iter().for_each(|live| written.cover(&live.reference));
    let widened = recorded.record.with(recorded.hints.union(&written));
    let is_new = rules.set.parent_uid.is_none() && !objects.is_empty();
    // As if the last client-side apply had set the label, so that the first `apply` takes it over with the rest.
    let graph = relabelling(objects, Some(&rules.set.id), keys::CLIENT_SIDE_MANAGER, &rules);
    Plan {
        parent_creation: is_new.then(|| ParentCreation::from_record(widened.clone())),
        needs_lock: !objects.is_empty(),
        widened: Some(widened),
        written,
        ..Plan::new(rules, graph)
    }
}

/// Gives a parent `record`, and its `strays` the true id.
pub(crate) fn repair(parent: Arc<Live>, strays: &[Arc<Live>], record: Record, rules: Rules) -> Plan {
    // The members first: the parent's wrong id is what shows that they are its own, should this be interrupted.
    let mut graph = relabelling(strays, Some(&rules.set.id), keys::LABEL_MANAGER, &rules);
    graph.add(Task::Repair { parent, record }, Need::Success.of(0..strays.len()));
    Plan::new(rules, graph)
}

/// Creates a lost parent.
pub(crate) fn rebuild(record: Record, rules: Rules) -> Plan {
    Plan {
        parent_creation: Some(ParentCreation::from_record(record)),
        needs_lock: false,
        ..Plan::new(rules, Graph::default())
    }
}
