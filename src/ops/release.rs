//! `release`: takes objects out of a set and leaves them running.

use std::sync::Arc;

use super::{
    Engine,
    run::{Run, holding::Holding, lock::Lock, parent::Opened, relabel::Relabel},
};
use crate::{
    DryRun, Error, ErrorKind, ObjectName, Report, SetRef,
    cluster::{Class, Target},
    object::Live,
    report::listed,
    spec::Hints,
};

impl Engine {
    /// Removes the set's label from `objects`, and nothing else.
    ///
    /// # Errors
    /// Before any write, if a name fits no object or several members.
    pub async fn release(&self, set: &SetRef, objects: &[ObjectName], dry_run: DryRun) -> Result<Report, Error> {
        let (run, mut lock) = (Run::new(self), None);
        let result = release(&run, set, objects, dry_run, &mut lock).await;
        run.let_go(lock).await;
        run.finish_with_report(result)
    }
}

async fn release(
    run: &Run,
    set: &SetRef,
    names: &[ObjectName],
    dry_run: DryRun,
    lock: &mut Option<Lock>,
) -> Result<(), Error> {
    let opened = run.open(set).await?;
    let holding = run.hold(&opened, dry_run, lock).await?;
    let mut objects = Vec::new();
    for name in names {
        let member = find(run, &opened, &holding, name, run.namespace_of(set)?).await?;
        objects.extend(member.filter(|member| !objects.iter().any(|other| Arc::ptr_eq(other, member))));
    }
    run.relabel(&objects, Relabel::Remove, dry_run).await;
    run.go_on()?;
    if let Some(lock) = lock {
        let mut needed = Hints::empty(&holding.set.parent);
        let staying =
            holding.found.objects.iter().filter(|live| !objects.iter().any(|released| Arc::ptr_eq(released, live)));
        staying.for_each(|live| needed.cover(&live.reference));
        holding
            .scribe()
            .write(lock, &run.narrowed(&opened.catalog, &holding.set, &holding.recorded.hints, &needed).await?)
            .await?;
    }
    Ok(())
}

/// The member that `name` means. `None` if the object exists and is not one, as when a release is repeated.
async fn find(
    run: &Run,
    opened: &Opened,
    holding: &Holding,
    name: &ObjectName,
    namespace: &str,
) -> Result<Option<Arc<Live>>, Error> {
    let wrong = |cause: String| Error::new(ErrorKind::Input, format!("{name}: {cause}; nothing was released"));
    let resource = opened
        .catalog
        .find(&name.kind)
        .ok_or_else(|| wrong("the server has no such kind; check its spelling".into()))?;
    let members: Vec<_> =
        holding.found.objects.iter().filter(|live| name.matches(&resource.group_kind, &live.reference)).collect();
    match members[..] {
        [member] => return Ok(Some(member.clone())),
        [] => {}
        _ => {
            return Err(wrong(format!(
                "it could be {}; write NAMESPACE/KIND/NAME",
                listed(members.iter().map(|live| &live.reference))
            )));
        }
    }
    if let Some(blind) = holding.found.blind.iter().find(|blind| blind.kind == resource.group_kind) {
        return Err(Error::new(ErrorKind::Cluster, blind.to_string()));
    }
    let namespace = name.namespace.as_deref().or(Some(namespace));
    let target = Target::named(resource.clone(), namespace, &name.name);
    let check = format!("kubectl applyset view {}", holding.set.parent.arguments());
    match run.cluster.get(&target, Class::Read).await {
        // The hints have lost sight of it.
        Ok(Some(live)) if holding.set.has_member(&live) => Ok(Some(live)),
        Ok(Some(live)) => {
            run.recorder.warn(format!("{} is not a member, so there is nothing to release", live.reference));
            Ok(None)
        }
        _ => Err(wrong(format!("the set has no such member; `{check}` lists them"))),
    }
}
