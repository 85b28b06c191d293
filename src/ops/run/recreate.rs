//! Deletes and creates a member whose immutable field has changed, once it is certain that the create will pass.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::{
    applied::{Applied, Setback},
    execute::Execution,
    send::Parcel,
    waiter::{Unmet, Waiter},
};
use crate::{
    Cascade, DeletionOptions, Outcome,
    cluster::{Apply, Class, Detail, Failure, Precondition, Query},
    object::{Live, items},
    plan::{
        Action, Desired,
        guards::{self, Deletion},
        job_selector,
    },
    spec::keys,
};

/// Kinds whose deletion loses data, and which `--recreate` alone therefore does not cover.
fn holds_data(desired: &Desired) -> bool {
    let kind = &desired.reference.group_kind;
    kind.is_container() || matches!(kind.parts(), ("", "PersistentVolumeClaim" | "PersistentVolume"))
}

/// The body for the new object, without what only fits the old one.
fn as_new(parcel: &Parcel<'_>) -> Value {
    let mut body = parcel.body.clone();
    if parcel.desired.reference.group_kind.parts() == ("batch", "Job") {
        job_selector::drop_generated(&mut body);
    }
    body
}

/// Leaves out the node ports that the old Service holds, which a check would find taken and its deletion frees.
fn without_own_allocations(mut body: Value, live: &Live) -> Value {
    if live.reference.group_kind.parts() == ("", "Service") {
        let old = live.value();
        let ports = items(&old, "/spec/ports").iter().map(|port| &port["nodePort"]);
        let held: Vec<&Value> = ports.chain([&old["spec"]["healthCheckNodePort"]]).collect();
        let ports = (0..items(&body, "/spec/ports").len()).map(|index| format!("/spec/ports/{index}/nodePort"));
        for pointer in ports.chain(["/spec/healthCheckNodePort".into()]) {
            if let Some(port) = body.pointer_mut(&pointer).filter(|port| held.contains(&&**port)) {
                *port = Value::Null;
            }
        }
    }
    body
}

/// The cluster addresses that a Service names.
fn addresses(service: &Value) -> HashSet<String> {
    let all = items(service, "/spec/clusterIPs").iter().chain([&service["spec"]["clusterIP"]]);
    all.filter_map(Value::as_str).filter(|address| !["", "None"].contains(address)).map(str::to_owned).collect()
}

impl Execution<'_> {
    /// Leave to delete `live`, if it may be recreated from `parcel`.
    pub(super) async fn check_recreation(&self, parcel: &Parcel<'_>, live: &Arc<Live>) -> Result<Deletion, Setback> {
        let explain = |why: &str| format!("an immutable field changed, and it is not recreated: {why}");
        let refuse = |why: &str| Setback::Invalid(explain(why));
        if parcel.desired.is_parent {
            return Err(refuse("it is the set's parent, without which the members would leak; undo the change"));
        }
        let loss = holds_data(parcel.desired).then(|| "that would lose its data".into());
        let loss = loss.or_else(|| guards::keep_key(live).map(|key| format!("it is marked {key}")));
        if let Some(loss) = loss.filter(|_| !parcel.desired.is_marked(keys::RECREATE, "true")) {
            return Err(refuse(&format!(
                "{loss}; if you mean it, annotate the manifest with {}: \"true\"",
                keys::RECREATE
            )));
        }
        let deletion = Deletion::to_recreate(live, self.rules.set)
            .ok_or_else(|| refuse("it is not a member; delete it yourself, or undo the change"))?;
        if guards::is_needed_parent(live) {
            let disband = format!("kubectl applyset disband {}", live.reference.arguments());
            return Err(refuse(&format!("it is the parent of another set; run `{disband}` first")));
        }
        if let Some(owned) =
            self.plan.owners.get(&live.meta.uid).filter(|_| self.rules.options.deletion.cascade != Cascade::Orphan)
        {
            return Err(refuse(&format!("it owns {owned}, which would go with it; use --cascade=orphan")));
        }
        if let Some(why) = self.address_in_the_way(parcel.body, live).await? {
            return Err(refuse(&why));
        }
        if live.reference.group_kind.is_container() {
            let applied = self.plan.steps.iter().filter(|step| matches!(step.action, Action::Send | Action::Unchanged));
            let sent_again: HashSet<String> =
                applied.filter_map(|step| Some(step.live.as_ref()?.meta.uid.clone())).collect();
            if parcel.desired.holds_parent {
                return Err(refuse("it holds the set's parent"));
            } else if let Some(reason) = self.guard_container(live, &sent_again).await? {
                return Err(refuse(&reason.why));
            }
        }
        let body = without_own_allocations(as_new(parcel), live);
        let create = Apply { body: &body, ..self.request(parcel, Precondition::None, Class::Read) };
        match self.run.cluster.check_create(create).await.map_err(Setback::from) {
            Err(Setback::Invalid(why)) => Err(refuse(&format!("the new object would be refused: {why}"))),
            Err(Setback::Failed(why)) => Err(Setback::Failed(explain(&format!("it could not be created: {why}")))),
            checked => checked.map(|()| deletion),
        }
    }

    /// Why a Service could not get the address that `body` names. A dry run does not find that out.
    async fn address_in_the_way(&self, body: &Value, live: &Live) -> Result<Option<String>, Setback> {
        if live.reference.group_kind.parts() != ("", "Service") {
            return Ok(None);
        }
        let wanted = &addresses(body) - &addresses(&live.value());
        if wanted.is_empty() {
            return Ok(None);
        }
        let mut others = self.plan.steps.iter().filter(|step| step.action == Action::Send).map(|step| &step.desired);
        if let Some(other) = others.find(|other| {
            other.reference.group_kind == live.reference.group_kind
                && other.reference != live.reference
                && !wanted.is_disjoint(&addresses(&other.body))
        }) {
            return Ok(Some(format!(
                "{} at {} names the same clusterIP; choose another",
                other.reference, other.origin
            )));
        }
        let has_it = |other: &Live| !wanted.is_disjoint(&addresses(&other.value()));
        match self.run.cluster.list_some(&Query::new(&live.resource, None, "", Detail::Whole), usize::MAX, has_it).await
        {
            Ok(found) => {
                Ok(found.objects.first().map(|other| format!("{} has its clusterIP; choose another", other.reference)))
            }
            Err(Failure::Stopped) => Err(Setback::Stopped),
            Err(failure) => Ok(Some(format!("its clusterIP may be taken: {}", failure.explain()))),
        }
    }

    /// `None` if the object changed meanwhile, and must be looked at again.
    pub(super) async fn recreate(&self, parcel: &Parcel<'_>, live: &Arc<Live>) -> Result<Option<Applied>, Setback> {
        let deletion = self.check_recreation(parcel, live).await?;
        let cascade =
            if self.rules.options.deletion.cascade == Cascade::Orphan { Cascade::Orphan } else { Cascade::Background };
        let options = DeletionOptions { cascade, ..self.rules.options.deletion };
        let lingering = match self.run.cluster.delete(&deletion, options, Class::Write).await {
            Err(failure) if failure.is_stale() => return Ok(None),
            deleted => deleted?,
        };
        // From here the create is owed, even if the run is cancelled.
        if let Some(lingering) = lingering {
            let waiter = Waiter::new(&self.run.unstoppable(), self.rules.options.timeout);
            let patience = async {
                self.run.cluster.stop().cancelled().await;
                tokio::time::sleep(std::time::Duration::from_secs(10)).await;
                Err(Unmet::TimedOut(lingering.why_terminating()))
            };
            let gone = tokio::select! {
                gone = waiter.gone(&lingering, self.waiter.deadline()) => gone,
                late = patience => late,
            };
            if let Err(Unmet::Failed(why) | Unmet::TimedOut(why)) = gone {
                return Err(Setback::Failed(format!(
                    "it was deleted to be recreated, but is still {why}; run again to create it"
                )));
            }
        }
        let create = Apply { body: &as_new(parcel), ..self.request(parcel, Precondition::Absent, Class::Owed) };
        match self.run.cluster.apply(create).await {
            Ok(created) => Ok(Some(Applied::new(Outcome::Recreated, Some(created)))),
            Err(failure) if failure.is_stale() => Ok(None),
            Err(failure) => {
                Err(Setback::Failed(format!("it was deleted, but could not be created again: {}", failure.explain())))
            }
        }
    }
}
