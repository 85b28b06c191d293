//! Finds out what an apply would do without doing it, by server dry runs.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    cluster::{Apply, Cluster, Detail, Query, Writes},
    object::{Failure, Live},
    plan::{
        Change, Rules,
        apply::{
            migration,
            recreation::{Checks, Recreation},
        },
    },
};

/// The server's answer to a dry run, and the object as the real run would leave it. The two differ where that run
/// migrates the object first, which can make a valid apply invalid and an invalid one valid.
pub(crate) async fn rehearse(cluster: &Cluster, change: &Change, rules: &Rules) -> Result<(Arc<Live>, Value), Failure> {
    let (writes, target) = (Writes::dry_run(cluster), change.target().ok_or_else(Change::no_kind)?);
    let apply = Apply::of(change, &target, rules);
    // A real run folds the client-side managers into ours first, so it has no conflict with them.
    let folded = change.live.iter().flat_map(|live| migration::client_side_managers(live));
    let yielding: Vec<_> = folded.chain(&change.claimants).cloned().collect();
    let answer = writes.apply_over(apply, &yielding).await;

    let with_content = |after: Arc<Live>| (after.clone(), after.value());
    let Some(live) = change.live.as_ref().filter(|_| change.migration.is_some()) else {
        return answer.map(with_content);
    };
    let migrated = match &answer {
        Ok(after) => migration::foresee(live, after, apply.manager),
        Err(failure) if failure.code() == Some(422) => migration::estimate(live, apply.body, apply.manager),
        Err(_) => return answer.map(with_content),
    };
    if answer.as_ref().is_ok_and(|after| after.value() == migrated) {
        return answer.map(with_content);
    }
    match writes.replace(live, &migrated, apply.manager, apply.secrets).await {
        Ok(defaulted) => Ok((answer.unwrap_or_else(|_| defaulted.clone()), defaulted.value())),
        Err(failure) if failure.code() == Some(422) => Err(failure),
        Err(_) => Ok((answer?, migrated)),
    }
}

/// Finds out whether the create of `recreation` would pass, and what its deletion would take along.
pub(crate) async fn check_recreation(
    cluster: &Cluster,
    change: &Change,
    recreation: &Recreation,
    rules: &Rules,
) -> Checks {
    let live = recreation.deletion.object();
    let mut address_holder = Ok(None);
    if !recreation.addresses.is_empty() {
        let services = Query::new(&live.resource, None, "", Detail::Whole);
        let holders = cluster.list_some(&services, usize::MAX, |other| recreation.takes_address_of(other)).await;
        address_holder = holders.map(|holders| holders.objects.into_iter().next());
    }
    let mut contents = None;
    if recreation.inspect {
        contents = super::contents::contents(cluster, std::slice::from_ref(live), &[]).await.into_values().next();
    }
    let creation = match change.target() {
        Some(target) => {
            let trial = Apply { body: &recreation.trial_body(change), ..Apply::of(change, &target, rules) };
            Writes::dry_run(cluster).create(trial).await
        }
        None => Err(Change::no_kind()),
    };
    Checks { address_holder, contents, creation }
}
