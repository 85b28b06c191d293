//! Finds out what an apply would do without doing it, by server dry runs.

use std::sync::Arc;

use serde_json::Value;

use super::{
    applied::{Applied, Setback},
    execute::Execution,
    send::{Parcel, outcome_for},
};
use crate::{
    Diff, DryRun, Outcome,
    cluster::{Apply, Class, Detail, Failure, Precondition},
    object::{Live, ObjectRef, Resource, remove, secret, yaml},
    plan::{
        Step, body, migration,
        ownership::{self, Standing},
        unchanged,
    },
    spec::keys,
};

impl Execution<'_> {
    /// The outcome by the plan alone, for an object that the server cannot check.
    pub(super) fn unchecked(&self, step: &Step, body: &Value) -> Applied {
        Applied { foreseen: Some(body.clone()), validated: false, ..Applied::new(outcome_for(&step.standing), None) }
    }

    pub(super) async fn preview(&self, step: &Step, parcel: &Parcel<'_>) -> Result<Applied, Setback> {
        let (needs, live) = (parcel.needs, step.live.as_ref());
        if needs.container_is_new {
            return Ok(Applied { outcome: Outcome::Created, ..self.unchecked(step, parcel.body) });
        }
        let has_new_source = !parcel.desired.substitutions.is_empty() && needs.sources.values().any(Applied::is_new);
        if self.rules.options.dry_run == DryRun::Client
            || has_new_source
            || live.is_some_and(|live| live.is_terminating())
        {
            return Ok(self.unchecked(step, parcel.body));
        }
        let (after, mut foreseen) = match (self.rehearse(step, parcel).await, live) {
            (Ok(rehearsed), _) => rehearsed,
            (Err(failure), Some(live))
                if failure.is_immutable() && parcel.desired.may_be_recreated(self.rules.options) =>
            {
                self.check_recreation(parcel, live).await?;
                return Ok(Applied { foreseen: Some(parcel.body.clone()), ..Applied::new(Outcome::Recreated, None) });
            }
            // The server lacks something that the run would have written by now.
            (Err(failure), _) if needs.crd_changed && (failure.is_not_found() || failure.is_invalid()) => {
                return Ok(self.unchecked(step, parcel.body));
            }
            (Err(failure), _)
                if needs.any_is_new && matches!(failure.code(), Some(403 | 404)) && failure.says("not found") =>
            {
                return Ok(self.unchecked(step, parcel.body));
            }
            (Err(failure), _) => return Err(failure.into()),
        };
        let manager = self.rules.set.manager_of(parcel.desired);
        if let Some(live) = live
            && step.standing == Standing::Member
            && migration::pending(live, manager).is_none()
            && unchanged::is_same(live, &after, manager)
        {
            return Ok(Applied::new(Outcome::Unchanged, Some(live.clone())));
        }
        for (section, key) in
            step.standing.claim().map(|_| ownership::leftover_marks(&after, parcel.desired)).unwrap_or_default()
        {
            remove(&mut foreseen["metadata"], &format!("/{}", section.name()), key);
        }
        Ok(Applied { foreseen: Some(foreseen), ..Applied::new(outcome_for(&step.standing), None) })
    }

    /// The server's answer to a dry run, and the object as the real run would leave it. The two differ where that run
    /// migrates the object first, which can make a valid apply invalid and an invalid one valid.
    async fn rehearse(&self, step: &Step, parcel: &Parcel<'_>) -> Result<(Arc<Live>, Value), Failure> {
        let (manager, answer) = (self.rules.set.manager_of(parcel.desired), self.dry_run(step, parcel).await);
        let with_content = |after: Arc<Live>| (after.clone(), after.value());
        let Some(live) = step.live.as_ref().filter(|live| migration::pending(live, manager).is_some()) else {
            return answer.map(with_content);
        };
        let migrated = match &answer {
            Ok(after) => migration::foresee(live, after, manager),
            Err(failure) if failure.code() == Some(422) => migration::estimate(live, parcel.body, manager),
            Err(_) => return answer.map(with_content),
        };
        if answer.as_ref().is_ok_and(|after| after.value() == migrated) {
            return answer.map(with_content);
        }
        match self.run.cluster.try_replace(live, &migrated, manager, parcel.secrets).await {
            Ok(defaulted) => Ok((answer.unwrap_or_else(|_| defaulted.clone()), defaulted.value())),
            Err(failure) if failure.code() == Some(422) => Err(failure),
            Err(_) => Ok((answer?, migrated)),
        }
    }

    async fn dry_run(&self, step: &Step, parcel: &Parcel<'_>) -> Result<Arc<Live>, Failure> {
        // A real run folds the client-side managers into ours first, so it has no conflict with them.
        let folded = step.live.iter().flat_map(|live| migration::client_side_managers(live));
        let claimed = step.live.iter().filter(|_| step.standing.claim().is_some());
        let claimants = claimed.flat_map(|live| ownership::claimants(live, self.rules.set));
        let yielding: Vec<_> = folded.chain(claimants).cloned().collect();
        let apply = Apply { reply: Detail::Whole, ..self.request(parcel, Precondition::None, Class::Read) };
        self.run.cluster.apply_over(apply, &yielding).await
    }

    /// The change from `before` to `after`, if results are to carry diffs.
    pub(super) fn diff(
        &self,
        object: &ObjectRef,
        resource: Option<&Resource>,
        before: Option<&Arc<Live>>,
        after: impl FnOnce() -> Option<Value>,
    ) -> Option<Diff> {
        let secrecy = self.diffs.as_ref()?;
        let [before, after] = [before.map(|live| live.value()), after()].map(|content| {
            let mut content = body::essence(content?, resource.is_some_and(|resource| resource.has_status));
            remove(&mut content, "/metadata/annotations", keys::LAST_APPLIED);
            body::drop_empty_maps(&mut content);
            Some(content)
        });
        let paths = [&before, &after].into_iter().filter_map(|content| secrecy.paths(object, content.as_ref()?));
        let paths = paths.reduce(|a, b| [a, b].concat()).filter(|_| !self.rules.options.show_secrets);
        let text = |content: &Option<Value>, other: &Option<Value>, side| match (content, &paths) {
            (Some(content), Some(paths)) => {
                yaml::to_yaml(&secret::mask(content, paths, other.as_ref().map(|other| (other, side))))
            }
            (Some(content), None) => yaml::to_yaml(content),
            (None, _) => String::new(),
        };
        Some(Diff { before: text(&before, &after, "before"), after: text(&after, &before, "after") })
    }
}
