//! What the caller wants, as every decision needs to know it.

use std::{collections::HashMap, sync::Arc};

use super::{input::Prepared, membership::Set, saved::Reviewed, undo::Undo};
use crate::{
    model::OptionNames,
    object::{Live, Target},
    options::{ApplyOptions, DryRun},
    report::{Outcome, Report},
    spec::Note,
};

pub(crate) struct Rules {
    pub set: Set,
    pub parent: Target,
    pub goal: Goal,
    pub prepared: Arc<Prepared>,
    pub options: ApplyOptions,
    /// For objects that name none.
    pub namespace: String,
    /// Whether results are to carry diffs.
    pub diffs: bool,
    pub shown: Option<Shown>,
    /// Present if the run undoes another.
    pub undo: Option<Undo>,
    /// Present if the run is held to a saved plan.
    pub reviewed: Option<Arc<Reviewed>>,
    pub note: Option<Note>,
    pub names: OptionNames,
}

impl Rules {
    /// For a run with no input and the default options.
    pub fn new(set: Set, parent: &Target, dry_run: DryRun) -> Self {
        Self {
            namespace: set.parent.namespace.clone().unwrap_or_default(),
            set,
            parent: parent.clone(),
            goal: Goal::Apply,
            prepared: Arc::default(),
            options: ApplyOptions { dry_run, ..ApplyOptions::default() },
            diffs: false,
            shown: None,
            undo: None,
            reviewed: None,
            note: None,
            names: OptionNames::default(),
        }
    }

    pub fn is_dry(&self) -> bool {
        self.options.dry_run != DryRun::None
    }

    /// Whether the user either saw no preview, or saw `live` in it with one of `outcomes`.
    pub fn agreed_to(&self, live: &Live, outcomes: &[Outcome]) -> bool {
        self.shown.as_ref().is_none_or(|shown| shown.0.get(&live.meta.uid).is_some_and(|seen| outcomes.contains(seen)))
    }
}

/// What is to become of the set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    Apply,
    /// Its members and its parent are deleted.
    Delete,
    /// Its members are deleted. Its parent is more than the record of the set, and stays.
    DeleteMembers,
}

/// What a preview said would become of each object, by uid.
#[derive(Clone)]
pub(crate) struct Shown(Arc<HashMap<String, Outcome>>);

impl Shown {
    pub fn of(preview: &Report) -> Self {
        Self(Arc::new(
            preview.objects.iter().filter_map(|result| Some((result.uid.clone()?, result.outcome))).collect(),
        ))
    }
}
