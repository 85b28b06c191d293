//! `status`: the health of each member.

use std::{sync::Arc, time::Duration};

use serde::Serialize;

use super::{call::Call, view};
use crate::{
    Error, HandEdit, Health, ObjectRef, SetRef,
    exec::Waiter,
    object::{Live, secret},
    plan::apply::hand_edits,
    spec::keys,
};

/// One member's health.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MemberStatus {
    /// The member.
    pub object: ObjectRef,
    /// Its health.
    #[serde(flatten)]
    pub health: Health,
    /// It is marked never to be waited for, so its health does not count.
    pub skip_waiting: bool,
    /// The fields that people have changed or added. They do not count for its health.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hand_edits: Vec<HandEdit>,
}

/// The result of [`Engine::status`](crate::Engine::status).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Whether every member was seen, and all that count are ready.
    pub ready: bool,
    /// The members, sorted.
    pub members: Vec<MemberStatus>,
    /// The kinds that may have members and could not be read, and why.
    pub unseen: Vec<String>,
}

pub(super) async fn status(call: &Call<'_>, set: &SetRef, wait: Option<Duration>) -> Result<Status, Error> {
    let waiter = Waiter::new(&call.cluster, wait.unwrap_or_default());
    let (mut lives, mut unseen) = view::members(call, set).await?;
    if wait.is_some() {
        let awaited = lives.iter().filter(|live| !live.is_marked(keys::SKIP_WAITING, "true"));
        let secrets = secrets_of(&lives);
        let awaited = awaited.map(|live| (live.clone(), secrets(live))).collect();
        waiter.all_ready(awaited).await;
        call.cluster.go_on()?;
        (lives, unseen) = view::members(call, set).await?;
    }
    let (mut members, secrets) = (Vec::new(), secrets_of(&lives));
    for live in &lives {
        let skip_waiting = live.is_marked(keys::SKIP_WAITING, "true");
        let mut health = waiter.health(live).await;
        if let Health::Progressing(reason) | Health::Failed(reason) = &mut health {
            *reason = secret::redact(reason, &secrets(live));
        }
        let hand_edits = hand_edits::on(live, &call.engine.field_manager);
        members.push(MemberStatus { object: live.reference.clone(), health, skip_waiting, hand_edits });
    }
    let all_ready = members.iter().all(|member| member.skip_waiting || member.health == Health::Ready);
    Ok(Status {
        ready: all_ready && unseen.is_empty() && !call.cluster.recorder().finish().has_failures(),
        members,
        unseen,
    })
}

/// For each member, the values that it may have taken from the set's Secrets, and that its controller may repeat.
fn secrets_of(lives: &[Arc<Live>]) -> impl Fn(&Live) -> Vec<String> + use<> {
    let secrets = lives.iter().filter(|live| live.reference.group_kind.is_secret());
    let values: Vec<String> = secrets.flat_map(|live| secret::values(&live.value())).collect();
    move |live| live.annotation(keys::APPLY_TIME_MUTATION).map(|_| values.clone()).unwrap_or_default()
}
