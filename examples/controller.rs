//! A controller whose custom resource, a `Site`, is the parent of what it deploys.
//!
//! It only says which objects a Site should have now. The set remembers the rest, so removing `spec.port` prunes the
//! Service, and deleting the Site deletes everything.
//!
//! ```sh
//! kubectl apply -f examples/site-crd.yaml
//! cargo run --example controller
//! ```

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Client, Config, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
    runtime::{
        Controller,
        controller::{self, Action},
        finalizer, watcher,
    },
};
use kubectl_applyset::{
    ApplyOptions, CancellationToken, DeleteOptions, Engine, ErrorKind, GroupKind, ObjectRef, Report, SetRef, Tooling,
    manifest::Input,
};
use serde_json::json;

const NAME: &str = "site-controller";
const FINALIZER: &str = "example.com/site-members";
/// How soon drift is mended. A run that finds none writes nothing.
const RESYNC: Duration = Duration::from_secs(300);
/// A run that writes locks the Site, which is a change to it. One that fails would otherwise repeat without a pause.
const DEBOUNCE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Set(#[from] kubectl_applyset::Error),
    #[error("cannot write the status: {0}")]
    Status(#[from] kube::Error),
}

struct Context {
    sites: Api<DynamicObject>,
    engine: Engine,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = Config::infer().await?;
    // The engine retries by itself, and reports that it does.
    config.default_retry = false;
    let stop = CancellationToken::new();
    let running = tokio::spawn(run(Client::try_from(config)?, stop.clone()));
    tokio::signal::ctrl_c().await?;
    stop.cancel();
    Ok(running.await?)
}

/// Reconciles the Sites in the client's namespace until `stop` is cancelled.
pub async fn run(client: Client, stop: CancellationToken) {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v1", "Site"));
    let sites = Api::default_namespaced_with(client.clone(), &kind);
    let engine = Engine::new(client)
        .tooling(Tooling::Custom { name: NAME.into(), version: "v1.0.0".into() })
        .field_manager(NAME)
        .cancel_on(stop.clone());
    Controller::new_with(sites.clone(), watcher::Config::default(), kind)
        .with_config(controller::Config::default().debounce(DEBOUNCE))
        .graceful_shutdown_on(stop.cancelled_owned())
        .run(reconcile, retry, Arc::new(Context { sites, engine }))
        .for_each(|_| std::future::ready(()))
        .await;
}

fn retry(site: Arc<DynamicObject>, error: &finalizer::Error<Error>, _: Arc<Context>) -> Action {
    eprintln!("site {}: {error}", site.name_any());
    Action::requeue(RETRY)
}

async fn reconcile(site: Arc<DynamicObject>, context: Arc<Context>) -> Result<Action, finalizer::Error<Error>> {
    let parent = ObjectRef::new(GroupKind::new("example.com", "Site"), site.namespace().as_deref(), site.name_any());
    let set = SetRef::from(&parent);
    finalizer(&context.sites, FINALIZER, site, |event| async {
        match event {
            finalizer::Event::Apply(site) => deploy(&site, &set, &context).await,
            finalizer::Event::Cleanup(_) => tear_down(&set, &context).await,
        }
    })
    .await
}

async fn deploy(site: &DynamicObject, set: &SetRef, context: &Context) -> Result<Action, Error> {
    let mut options = ApplyOptions::default();
    // The Site is the truth about its objects, whoever edits them.
    options.force_conflicts = true;
    let result = context.engine.apply(set, objects_of(site), &options).await;
    write_status(site, &result, context).await?;
    result?;
    Ok(Action::requeue(RESYNC))
}

async fn tear_down(set: &SetRef, context: &Context) -> Result<Action, Error> {
    match context.engine.delete(set, &DeleteOptions::default()).await {
        // There is no set if nothing was ever deployed, or if an earlier attempt got this far.
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(Action::await_change()),
    }
}

/// Objects that name no namespace go to the parent's.
fn objects_of(site: &DynamicObject) -> Input {
    let (name, spec) = (site.name_any(), &site.data["spec"]);
    let labels = json!({"example.com/site": name});
    let mut input = Input::new();
    input.add_object(&json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "site", "image": spec["image"]}]},
            },
        },
    }));
    if let Some(port) = spec["port"].as_u64() {
        input.add_object(&json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": name},
            "spec": {"selector": labels, "ports": [{"port": port}]},
        }));
    }
    input
}

async fn write_status(
    site: &DynamicObject,
    result: &Result<Report, kubectl_applyset::Error>,
    context: &Context,
) -> kube::Result<()> {
    let error = result.as_ref().err().map(ToString::to_string);
    let status = json!({"status": {"observedGeneration": site.metadata.generation, "error": error}});
    context.sites.patch_status(&site.name_any(), &PatchParams::default(), &Patch::Merge(status)).await.map(drop)
}
