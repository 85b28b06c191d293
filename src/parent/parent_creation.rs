//! The writes that come before there is a lock to take. Each only creates, and none makes a member.

use std::sync::Arc;

use super::edit::apply_record;
use crate::{
    cluster::{Apply, Class, Cluster, Detail, Writes},
    model::{Intent, Precondition},
    object::{Failure, Live, Sign, Target},
    report::{Error, ErrorKind},
    schedule::parent_creation::Creation,
    spec::Record,
};

/// `None` if somebody else was faster.
pub(crate) async fn create(
    cluster: &Cluster,
    creation: &Creation,
    intent: &Intent,
) -> Result<Option<Arc<Live>>, Error> {
    let Creation { target, body, manager, .. } = creation;
    let (validation, precondition, reply) = (intent.options.validation, Precondition::Absent, Detail::Whole);
    let apply = Apply { target, body, manager, force: false, validation, precondition, reply, secrets: &[] };
    created(Writes::stored(cluster, Class::Write).apply(apply).await, target)
}

/// Creates a Secret or ConfigMap that holds nothing but `record`, or in a dry run has the server check that.
pub(crate) async fn create_plain(
    cluster: &Cluster,
    record: &Record,
    intent: &Intent,
    is_dry_run: bool,
) -> Result<Option<Arc<Live>>, Error> {
    let writes = if is_dry_run { Writes::dry_run(cluster) } else { Writes::stored(cluster, Class::Parent) };
    let target = &intent.parent;
    match apply_record(writes, target, &record.body(&target.resource, &target.object, None), Precondition::Absent).await
    {
        // There is no manifest to correct.
        Err(failure) if failure.is_invalid() && failure.shows(Sign::BadName) => {
            let name = &target.object.name;
            let message =
                format!("{name:?} cannot be the name of a set; use lower-case letters, digits, hyphens and dots");
            Err(Error::new(ErrorKind::Input, message).caused_by(&failure))
        }
        result => created(result, target),
    }
}

fn created(result: Result<Arc<Live>, Failure>, target: &Target) -> Result<Option<Arc<Live>>, Error> {
    match result {
        Err(failure) if failure.is_stale() => Ok(None),
        result => result.map(Some).map_err(|failure| failure.while_trying_to(format_args!("create {}", target.object))),
    }
}
