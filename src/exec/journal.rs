//! What has become of each operation so far.

use std::{collections::BTreeMap, sync::Arc};

use super::waiter::Unmet;
use crate::{
    ObjectResult,
    object::Live,
    plan::{Id, Plan, State, prune::review::News},
    spec::Hints,
};

pub(super) struct Journal {
    /// By operation. One that has not ended counts as failed.
    pub states: Vec<State>,
    pub news: News,
    /// The hints, once the run has narrowed them.
    pub narrowed: Option<Hints>,
    /// The members that are deleted and still there. Each is reported once it is known whether it went.
    pub lingering: BTreeMap<Id, (Arc<Live>, ObjectResult)>,
    /// The objects that did not become ready. They are reported together, so that their order is stable.
    pub laggards: Vec<(Arc<Live>, Unmet)>,
}

impl Journal {
    pub fn new(plan: &Plan) -> Self {
        let states = vec![State::Failed; plan.operations.len()];
        Self { states, news: News::default(), narrowed: None, lingering: BTreeMap::new(), laggards: Vec::new() }
    }

    pub fn take_laggards(&mut self) -> Vec<(Arc<Live>, Unmet)> {
        std::mem::take(&mut self.laggards)
    }
}
