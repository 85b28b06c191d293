//! Storage, load balancers and extensions of the API.

use serde_json::Value;

use super::{
    conditions::{Condition, explain},
    status::{Health, entries},
};

pub(super) fn claim(object: &Value) -> Health {
    match object["status"]["phase"].as_str() {
        Some("Bound") => Health::Ready,
        Some("Lost") => Health::Failed("its volume is lost".into()),
        _ => Health::Progressing("not bound to a volume".into()),
    }
}

pub(super) fn volume(object: &Value) -> Health {
    match object["status"]["phase"].as_str() {
        Some("Available" | "Bound" | "Released") => Health::Ready,
        Some("Failed") => Health::Failed(explain("failed", &object["status"])),
        _ => Health::Progressing("not available yet".into()),
    }
}

pub(super) fn service(object: &Value) -> Health {
    let spec = &object["spec"];
    // External IPs are addresses too, and some bare-metal clusters never assign another.
    let has_address =
        !entries(&object["status"]["loadBalancer"]["ingress"]).is_empty() || !entries(&spec["externalIPs"]).is_empty();
    if spec["type"] == "LoadBalancer" && !has_address {
        Health::Progressing("the load balancer has no address".into())
    } else {
        Health::Ready
    }
}

pub(super) fn definition(object: &Value) -> Health {
    if let Some(names) = Condition::failing(object, "NamesAccepted") {
        Health::Failed(names.explain("names not accepted"))
    } else if Condition::holding(object, "Established").is_some() {
        Health::Ready
    } else {
        Health::Progressing("not established".into())
    }
}

pub(super) fn api_service(object: &Value) -> Health {
    match Condition::find(object, "Available") {
        Some(available) if available.is_true() => Health::Ready,
        Some(available) => Health::Progressing(available.explain("not available")),
        None => Health::Progressing("not available".into()),
    }
}
