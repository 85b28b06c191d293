//! `migrate`: makes a set of the objects that `kubectl apply --prune -l` managed.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Engine,
    run::{Run, lock::Lock, parent::Opened, record::Scribe, relabel::Relabel},
};
use crate::{
    DryRun, Error, ErrorKind, GroupKind, Report, Selector, SetRef,
    cluster::Class,
    object::Live,
    plan::{Prepared, Set, ownership::Claim},
    report::{counted, listed},
    spec::{Hints, Record, keys},
};

/// Options of [`Engine::migrate`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MigrateOptions {
    /// If not empty, the only kinds to take in.
    pub allowlist: Vec<GroupKind>,
    /// Takes objects from every namespace, where the default is the set's own. Cluster-scoped ones count either way.
    pub all_namespaces: bool,
    /// Whether to only say what would happen.
    pub dry_run: DryRun,
}

impl Engine {
    /// Takes into `set` the objects that match `selector` and carry kubectl's last-applied annotation. It creates the
    /// set if need be, and deletes nothing.
    ///
    /// # Errors
    /// Before any write, if nothing matches, or if another set or tool claims one of the objects.
    pub async fn migrate(&self, set: &SetRef, selector: &Selector, options: &MigrateOptions) -> Result<Report, Error> {
        let (run, mut lock, mut written) = (Run::new(self), None, Hints::default());
        let result = migrate(&run, set, selector, options, &mut lock, &mut written).await;
        if let Some(lock) = lock {
            run.release(lock, &written).await;
        }
        run.finish_with_report(result)
    }
}

async fn migrate(
    run: &Run,
    set: &SetRef,
    selector: &Selector,
    options: &MigrateOptions,
    lock: &mut Option<Lock>,
    written: &mut Hints,
) -> Result<(), Error> {
    let (opened, namespace) = (run.open(set).await?, run.namespace_of(set)?);
    let Opened { catalog, target, live } = &opened;
    run.announce(target, options.dry_run);
    live.iter().try_for_each(|parent| run.check_record(parent))?;
    run.check_kind(target, &Prepared::default()).await?;
    if live.is_none() && !target.object.group_kind.is_built_in() {
        return Err(Error::refused(format!("the parent {} does not exist; create it first", target.object)));
    }
    let set = run.set(target, live.as_ref());
    let objects = candidates(run, &opened, &set, namespace, selector, options).await?;

    let mut hints = Hints::empty(&set.parent);
    objects.iter().for_each(|live| hints.cover(&live.reference));
    if live.is_none() && options.dry_run != DryRun::Client && !objects.is_empty() {
        let record = Record { hints: Some(hints.clone()), keep_deprecated: false, tooling: run.engine.tooling.clone() };
        let class = if options.dry_run == DryRun::None { Class::Parent } else { Class::Read };
        run.create_from_record(target, &record, class).await?;
    }
    if options.dry_run == DryRun::None && !objects.is_empty() {
        let taken = run.lock(target, run.read_parent(target).await?).await?;
        let lock =
            lock.insert(taken.ok_or_else(|| {
                Error::refused(format!("the parent {} was deleted meanwhile; run again", target.object))
            })?);
        run.check_record(&lock.taken_on)?;
        let recorded = run.recorded(catalog, &set, Some(&lock.taken_on)).await?;
        Scribe::new(recorded.record, &lock.taken_on).write(lock, &recorded.hints.union(&hints)).await?;
        *written = hints;
    }
    // As if the last client-side apply had set the label, so that the first `apply` takes it over with the rest.
    run.relabel(&objects, Relabel::Set(&set.id, keys::CLIENT_SIDE_MANAGER), options.dry_run).await;
    run.go_on()
}

/// The objects to take in, which are not members yet.
async fn candidates(
    run: &Run,
    opened: &Opened,
    set: &Set,
    namespace: &str,
    selector: &Selector,
    options: &MigrateOptions,
) -> Result<Vec<Arc<Live>>, Error> {
    // Operators copy labels and annotations to their children.
    let was_applied = |live: &Live| {
        live.annotation(keys::LAST_APPLIED).is_some()
            && set.foreign_owner(live).is_none()
            && !live.is_terminating()
            && live.reference != set.parent
            && (options.allowlist.is_empty() || options.allowlist.contains(&live.reference.group_kind))
    };
    let mut scan =
        run.scan_all(&opened.catalog, &selector.to_string(), &[namespace.to_owned()].into(), &was_applied).await?;
    scan.gaps().iter().for_each(|gap| run.recorder.warn(format!("not searched: {gap}")));
    scan.found.sort();
    let is_near = |live: &Arc<Live>| {
        options.all_namespaces || live.reference.namespace.as_deref().is_none_or(|own| own == namespace)
    };
    let (mut objects, far): (Vec<_>, Vec<_>) = scan.found.objects.into_iter().partition(is_near);
    if !far.is_empty() {
        let namespaces: BTreeSet<_> = far.iter().filter_map(|live| live.reference.namespace.as_deref()).collect();
        run.recorder.warn(format!(
            "left out {} in other namespaces ({}); -A takes them too",
            counted(far.len(), "matching object"),
            listed(namespaces)
        ));
    }
    if objects.is_empty() {
        let message = format!(
            "no object matches {selector} and has the annotation {}; check the selector and the namespace",
            keys::LAST_APPLIED
        );
        return Err(Error::new(ErrorKind::Input, message));
    }
    let claimed: Vec<_> = objects
        .iter()
        .filter_map(|live| Some(format!("{} belongs to {}", live.reference, Claim::on(live, set)?)))
        .collect();
    if !claimed.is_empty() {
        return Err(Error::refused(format!("{}; nothing was written; narrow the selector", listed(claimed))));
    }
    objects.retain(|live| !set.has_member(live));
    Ok(objects)
}
