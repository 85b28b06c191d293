//! The Gateway API, whose kinds have no condition `Ready`.

use serde_json::Value;

use super::{
    conditions::Condition,
    status::{Health, entries},
};

pub(super) fn assess(kind: &str, object: &Value) -> Health {
    let unmet = match kind {
        "GatewayClass" => unmet_condition(object, &object["status"], &["Accepted"]),
        "Gateway" | "ListenerSet" => unmet_condition(object, &object["status"], &["Programmed"]),
        _ if kind.ends_with("Route") => route(object),
        _ => None,
    };
    unmet.map_or(Health::Ready, Health::Progressing)
}

/// Each Gateway that a route attaches to reports on it by itself.
fn route(object: &Value) -> Option<String> {
    let reports = entries(&object["status"]["parents"]);
    entries(&object["spec"]["parentRefs"]).iter().find_map(|parent| {
        let is_for_parent =
            |report: &&Value| ["name", "sectionName"].iter().all(|key| report["parentRef"][key] == parent[key]);
        let report = reports.iter().find(is_for_parent).unwrap_or(&Value::Null);
        let resolves = Condition::among(report, "ResolvedRefs").is_some();
        let needed: &[&str] = if resolves { &["Accepted", "ResolvedRefs"] } else { &["Accepted"] };
        let unmet = unmet_condition(object, report, needed)?;
        Some(format!("{unmet} by {}", parent["name"].as_str().unwrap_or("its parent")))
    })
}

/// The first of the conditions `needed` that `status` does not have as true, for this generation.
fn unmet_condition(object: &Value, status: &Value, needed: &[&str]) -> Option<String> {
    needed.iter().find_map(|name| match Condition::among(status, name) {
        Some(condition) if condition.outdated(object).is_some() => Some(format!("not yet {name} in this generation")),
        Some(condition) if condition.is_true() => None,
        Some(condition) => Some(condition.explain(&format!("not {name}"))),
        None => Some(format!("not yet {name}")),
    })
}
