//! Whether one change lies within the one that was approved. It may do less, since part of that may be done already.

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    fields::roles::Role,
    model::{
        Action, Change, Decision, FieldChange, Intent, OnImmutable, SavedChange, Stale, Step, UNKNOWN, Verdict,
        WriteFailure,
    },
    object::{Live, Path, brief, listed},
    options::{Guard, HandEdits},
    spec::keys,
};

/// How the change of `step` goes beyond the approved one, if it does. `now` is that change.
pub(super) fn of_step(step: &Step, now: Change<'_>, intent: &Intent) -> Option<String> {
    let Some(approved) = &step.approved else { return Some("the plan does not have it".into()) };
    // This run has made it, or an earlier run of the same hook.
    let is_ours = match now.hook {
        Some(_) => now.before.is_some_and(|live| intent.set.has_member(live)),
        None => now.action == Action::Create,
    };
    let may_be_new = matches!(approved.action, Action::Create | Action::Recreate);
    let is_another = now.before.map(|live| &live.meta.uid) != approved.uid.as_ref();
    let taken = now.before.map(|live| taken_over(approved, live, intent)).unwrap_or_default();
    let why = match (&step.decision, now.before) {
        (Decision::Leave(WriteFailure::Failed(why, _)), _) => why,
        // A finished Job may go by itself.
        (_, None) if is_another && !may_be_new && now.hook.is_none() => "it has been deleted since",
        // An earlier run of the plan may have made it.
        (_, Some(_)) if is_another && !is_ours => {
            if may_be_new && is_done(step, now, intent) {
                return None;
            }
            if approved.uid.is_none() { "it has been created since" } else { "it has been replaced since" }
        }
        _ if approved.action == Action::Unchanged && now.hook.is_none() => return None,
        _ if !taken.is_empty() => return Some(format!("{taken} has been edited since, and would stay")),
        // It goes with the Namespace or the CRD that is recreated before it.
        (_, Some(_)) if approved.action == Action::Create && now.hook.is_none() && !is_another => return None,
        (Decision::Leave(WriteFailure::Skipped(why)), _) => return Some(format!("it would be skipped: {why}")),
        (Decision::Refuse(_), _) => "somebody else has taken it since",
        _ if now.action == Action::Adopt && approved.action != Action::Adopt => "it has left the set since",
        _ if now.action == Action::Recreate && approved.action != Action::Recreate => "it would be recreated",
        (Decision::Apply(patch), _) if approved.action == Action::Recreate => match &patch.on_immutable {
            OnImmutable::Fail(why) | OnImmutable::Unsure(why) => return Some(format!("it cannot be recreated: {why}")),
            _ => return of_fields(approved, &now.fields(intent), intent),
        },
        _ => return of_fields(approved, &now.fields(intent), intent),
    };
    Some(why.into())
}

/// The fields that an update was to remove, and that a person or a controller has made its own since.
fn taken_over(approved: &SavedChange, live: &Live, intent: &Intent) -> String {
    let fields = approved.fields.iter().flatten().filter(|_| approved.action == Action::Update);
    let removed = HashSet::<_>::from_iter(fields.filter(|it| it.after.is_none() && !it.unknown).map(|it| &it.path));
    if removed.is_empty() || intent.options.hand_edits == HandEdits::Revert {
        return String::new();
    }
    let others = [Role::Person, Role::Controller].into_iter().flat_map(|role| role.among(live, &intent.set.manager));
    let theirs = others.flat_map(|entry| Path::all_in(&entry.fields(), &|_| false)).map(|path| path.to_string());
    listed(theirs.filter(|path| removed.contains(path)))
}

/// Whether an object that was to be created is there as its manifest says. The parent's Namespace and CRD are created
/// before the parent, and get the member label afterwards.
fn is_done(step: &Step, now: Change<'_>, intent: &Intent) -> bool {
    let is_label = |field: &FieldChange| [keys::PART_OF, keys::CREATED_FOR].iter().any(|key| field.path.ends_with(key));
    match now.action {
        Action::Unchanged => true,
        Action::Update => now.fields(intent).iter().all(is_label),
        _ => step.desired.is_create_only && now.before.is_some_and(|live| intent.set.has_member(live)),
    }
}

/// How what is to become of the member `stale` differs from the approved removal, if it does.
pub(super) fn of_stale(stale: &Stale, approved: &SavedChange, intent: &Intent) -> Option<String> {
    let why = match (&stale.verdict, approved.action) {
        _ if approved.uid.as_ref() != Some(&stale.live.meta.uid) => "it has been replaced since",
        (Verdict::Terminating, _) | (Verdict::Release(_), Action::Release) => return None,
        (Verdict::Delete(_), Action::Delete) => {
            let now = Change::of_stale(stale).fields(intent);
            let Some(then) = &approved.fields else {
                let is_same = approved.resource_version.as_ref() == Some(&stale.live.meta.resource_version);
                return (!is_same).then(|| "it has changed since".into());
            };
            // A field that somebody has edited is no longer the set's.
            let edited =
                listed(then.iter().filter(|then| !now.iter().any(|it| it.path == then.path)).map(|it| &it.path));
            return of_fields(approved, &now, intent)
                .or((!edited.is_empty()).then(|| format!("{edited} has been edited since")));
        }
        (Verdict::Delete(_) | Verdict::Release(_), _) => "whether it is to be kept has changed since",
        (Verdict::Leave(reason), _) if reason.guard == Guard::InUse && approved.condition.is_some() => return None,
        (Verdict::Leave(reason) | Verdict::Refuse(reason), _) => {
            return Some(format!("it can no longer go: {}", reason.why));
        }
        (Verdict::Unproven | Verdict::Ignore, _) => "it is no longer a member",
    };
    Some(why.into())
}

/// Those of the fields that would change `now` which `approved` does not cover.
fn of_fields(approved: &SavedChange, now: &[FieldChange], intent: &Intent) -> Option<String> {
    let shown = |value: &Option<Value>| value.as_ref().map_or("unset".into(), |it| brief(&intent.masker.object(it)));
    let then = approved.fields.as_deref().filter(|then| *then != now)?;
    let describe = |now: &FieldChange| {
        let path = &now.path;
        match then.iter().find(|then| then.path == *path) {
            _ if approved.secret => format!("{path} has changed"),
            Some(then) if then.before != now.before => {
                format!("{path} was {} and is now {}", shown(&then.before), shown(&now.before))
            }
            Some(_) if now.unknown => format!("{path} can no longer be known"),
            Some(then) if then.after != now.after => {
                format!("{path} would become {}, not {}", shown(&now.after), shown(&then.after))
            }
            Some(_) => format!("{path} is now owned by {}", listed(&now.held_by)),
            None => format!("{path} is now {}", shown(&now.before)),
        }
    };
    let beyond = listed(now.iter().filter(|now| !then.iter().any(|then| covers(then, now))).map(describe));
    (!beyond.is_empty()).then_some(beyond)
}

fn covers(approved: &FieldChange, now: &FieldChange) -> bool {
    // Where the key of an item is unknown, so is all of its list.
    let unknown_list = approved.path.split_once(UNKNOWN).and_then(|(start, _)| Some(start.rsplit_once('[')?.0));
    if approved.path != now.path {
        let whole = unknown_list.or(approved.unknown.then_some(&approved.path));
        return whole.and_then(|whole| now.path.strip_prefix(whole)).is_some_and(|rest| rest.starts_with(['.', '[']));
    }
    // An ownership transfer that was cut off leaves these.
    let is_ours = |name: &str| [keys::MERGE_MANAGER, keys::UNKNOWN_MANAGER, keys::LAST_APPLIED_MANAGER].contains(&name);
    approved.before == now.before
        && (approved.unknown || (approved.after == now.after && !now.unknown))
        && now.held_by.iter().all(|holder| approved.held_by.contains(holder) || is_ours(holder))
}
