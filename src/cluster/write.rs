//! Writes. Each names the state that it expects, so that it cannot hit an object that has changed hands.

use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use super::{
    Class, Cluster, Detail, Failure, Target, parse,
    request::{JSON, Request},
};
use crate::{
    DeletionOptions, Validation,
    object::{Live, fields::Manager, yaml},
    plan::guards::Deletion,
};

/// What must hold for an apply to go through.
#[derive(Clone, Copy)]
pub(crate) enum Precondition<'a> {
    /// The object does not exist. No object has the resourceVersion `1`, and a create ignores it.
    Absent,
    /// The object is exactly as it was seen. Without the uid, the apply would recreate a deleted one.
    Exactly(&'a Live),
    /// It is the same object, changed or not.
    Same(&'a Live),
    None,
}

/// One server-side apply. The class [`Class::Read`] makes it a dry run.
#[derive(Clone, Copy)]
pub(crate) struct Apply<'a> {
    pub target: &'a Target,
    pub body: &'a Value,
    pub manager: &'a str,
    pub force: bool,
    pub validation: Validation,
    pub precondition: Precondition<'a>,
    pub class: Class,
    pub reply: Detail,
    /// Values in the body that came from Secrets.
    pub secrets: &'a [String],
}

fn of_class(mut request: Request, class: Class) -> Request {
    request.class = class;
    request.with("dryRun", if class == Class::Read { "All" } else { "" })
}

impl Apply<'_> {
    fn request(&self, method: Method, content_type: &'static str, body: &Value) -> Request {
        let mut request = Request::write(method, "apply", self.target, content_type, yaml::to_json(body));
        request.secrets = self.secrets.to_vec();
        let request =
            request.with("fieldManager", self.manager).with("fieldValidation", format!("{:?}", self.validation));
        of_class(request.replying(self.reply), self.class)
    }
}

impl Cluster {
    pub async fn apply(&self, apply: Apply<'_>) -> Result<Arc<Live>, Failure> {
        let mut body = apply.body.clone();
        let (uid, version) = match apply.precondition {
            Precondition::Absent => (None, Some("1")),
            Precondition::Exactly(live) => (Some(&*live.meta.uid), Some(&*live.meta.resource_version)),
            Precondition::Same(live) => (Some(&*live.meta.uid), None),
            Precondition::None => (None, None),
        };
        for (key, value) in [("uid", uid), ("resourceVersion", version)] {
            value.into_iter().for_each(|value| body["metadata"][key] = value.into());
        }
        let request = apply.request(Method::PATCH, "application/apply-patch+yaml", &body);
        drop(body);
        let reply = self.send(&request.with("force", if apply.force { "true" } else { "" })).await?;
        parse(apply.target, &reply.body)
    }

    /// Applies, and takes fields by force if only the `yielding` managers own them.
    pub async fn apply_over(&self, apply: Apply<'_>, yielding: &[Manager]) -> Result<Arc<Live>, Failure> {
        let yields =
            |(_, owner): &(&str, &str)| yielding.iter().any(|entry| owner.starts_with(&format!("{:?}", entry.name)));
        match self.apply(apply).await {
            Err(failure) if !failure.conflicts().is_empty() && failure.conflicts().iter().all(yields) => {
                self.apply(Apply { force: true, ..apply }).await
            }
            result => result,
        }
    }

    /// Has the server check the body as a new object. That the name is taken is the last thing it finds out.
    pub async fn check_create(&self, apply: Apply<'_>) -> Result<(), Failure> {
        match self.send(&Apply { class: Class::Read, ..apply }.request(Method::POST, JSON, apply.body)).await {
            Err(failure) if failure.code() != Some(409) => Err(failure),
            _ => Ok(()),
        }
    }

    /// Merges `metadata` into an object that is still exactly as it was seen. A null removes a key.
    pub async fn patch_metadata(
        &self,
        live: &Live,
        mut metadata: Value,
        manager: &str,
        class: Class,
    ) -> Result<Arc<Live>, Failure> {
        metadata["resourceVersion"] = live.meta.resource_version.as_str().into();
        let (target, body) = (Target::of(live), json!({"metadata": metadata}).to_string());
        let request = Request::write(Method::PATCH, "update", &target, "application/merge-patch+json", body);
        parse(&target, &self.send(&of_class(request.with("fieldManager", manager), class)).await?.body)
    }

    /// What the server would make of `object` in place of `live`, with its defaults.
    pub async fn try_replace(
        &self,
        live: &Live,
        object: &Value,
        manager: &str,
        secrets: &[String],
    ) -> Result<Arc<Live>, Failure> {
        let (target, patch) = (Target::of(live), json!([{"op": "replace", "path": "", "value": object}]));
        let mut request =
            Request::write(Method::PATCH, "check", &target, "application/json-patch+json", patch.to_string());
        request.secrets =
            if target.object.group_kind.is_secret() { crate::object::secret::values(object) } else { Vec::new() };
        request.secrets.extend_from_slice(secrets);
        parse(&target, &self.send(&of_class(request.with("fieldManager", manager), Class::Read)).await?.body)
    }

    /// Deletes an object that is still exactly as the guards saw it, and returns it if it lingers. The uid alone
    /// would not do: it survives a move to another set.
    pub async fn delete(
        &self,
        deletion: &Deletion,
        options: DeletionOptions,
        class: Class,
    ) -> Result<Option<Arc<Live>>, Failure> {
        let live = deletion.object();
        let body = json!({
            "preconditions": {"uid": live.meta.uid, "resourceVersion": live.meta.resource_version},
            "propagationPolicy": options.cascade,
            "gracePeriodSeconds": options.grace_period,
            // With a body, the server ignores the options in the URL.
            "dryRun": (class == Class::Read).then_some(["All"]),
        });
        let target = Target::of(live);
        let request = Request::write(Method::DELETE, "delete", &target, JSON, body.to_string());
        let left = match self.send(&of_class(request.replying(Detail::Metadata), class)).await {
            Ok(reply) => parse(&target, &reply.body).ok(),
            Err(failure) if failure.is_not_found() && !failure.is_unserved() => None,
            Err(failure) => return Err(failure),
        };
        Ok(left.filter(|left| {
            let is_held = !left.meta.finalizers.is_empty()
                || left.meta.deletion_grace_period_seconds.is_some_and(|seconds| seconds > 0);
            left.is_terminating() && (is_held || left.reference.group_kind.is_namespace())
        }))
    }
}
