//! Each verb of the engine, on a cluster.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use kubectl_applyset::{
    ApplyOptions, CancellationToken, DeleteOptions, DryRun, Engine, Error, ErrorKind, Event, FsckOptions, FsckReport,
    GroupKind, Health, Listing, MigrateOptions, Outcome, Report, Secrets, SetRef, Sets, SkipPredicate, Status, Tooling,
    View, manifest::Input,
};
use serde_json::json;

fn configmaps(names: &[&str]) -> Input {
    let mut input = Input::new();
    for name in names {
        input.add_object(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}));
    }
    input
}

/// The client's namespace must hold one ConfigMap that `kubectl apply` made, with the label `app=old`.
pub async fn run(client: kube::Client) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let (namespace, stop) = (client.default_namespace().to_owned(), CancellationToken::new());
    let events = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&events);
    let engine = Engine::new(client)
        .field_manager("shop")
        .tooling(Tooling::KubectlApplyset)
        .concurrency(4)
        .request_timeout(Duration::from_secs(60))
        .lock_timeout(Duration::from_secs(60))
        .break_lock()
        .cancel_on(stop.clone())
        .on_event(move |event: &Event| heard.lock().unwrap().push(event.clone()));
    let (set, mut options) = ("shop".parse::<SetRef>()?.in_namespace(&namespace), ApplyOptions::default());

    let mut migrate = MigrateOptions::default();
    migrate.allowlist.push(GroupKind::new("", "ConfigMap"));
    let migrated: Report = engine.migrate(&set, &"app=old".parse()?, &migrate).await?;
    assert_eq!(migrated.count(Outcome::Adopted), 1);

    options.skip_if = Some(SkipPredicate::new(|object, value| object.name == "c" && value["kind"] == "ConfigMap"));
    let diff: Report = engine.diff(&set, configmaps(&["a"]), &options).await?;
    assert!(diff.has_changes() && diff.objects[0].diff.as_ref().unwrap().hunks().contains("+kind: ConfigMap"));
    let applied: Report = engine.apply(&set, async { configmaps(&["a", "b", "c"]) }, &options).await?;
    assert_eq!([Outcome::Created, Outcome::Skipped, Outcome::Pruned].map(|outcome| applied.count(outcome)), [2, 1, 1]);
    let is_prune = |event: &Event| matches!(event, Event::Object(result) if result.outcome == Outcome::Pruned);
    assert!(events.lock().unwrap().iter().any(is_prune));

    let listing: Listing = engine.list(Some(&namespace)).await?;
    assert!(listing.sets[0].parent.name == "shop" && listing.to_yaml().contains("name: shop"));
    let view: View = engine.view(&set, Secrets::Masked).await?;
    assert!(view.to_list()["items"][1] == view.members[1].content && view.to_yaml().contains("kind: List"));
    let status: Status = engine.status(&set, Some(Duration::from_secs(60))).await?;
    assert!(status.ready && status.members[0].health == Health::Ready);
    let checked: FsckReport = engine.fsck(&Sets::One(set.clone()), &FsckOptions::default()).await?;
    assert!(checked.is_clean(), "{checked:?}");

    let released: Report = engine.release(&set, &["configmap/b".parse()?], DryRun::None).await?;
    let disbanded: Report = engine.disband(&set, DryRun::Client).await?;
    assert_eq!((released.count(Outcome::Kept), disbanded.count(Outcome::Kept)), (1, 1));

    let empty: Error = engine.apply(&set, Input::new(), &options).await.unwrap_err();
    assert_eq!((empty.kind(), empty.problems().len()), (ErrorKind::Input, 1));
    assert!(empty.to_string().starts_with(empty.message()) && empty.report().is_none());

    let deleted: Report = engine.delete(&set, &DeleteOptions::default()).await?;
    assert!(deleted.objects.iter().any(|result| result.object.name == "a" && result.outcome == Outcome::Pruned));
    assert_eq!(engine.view(&set, Secrets::Shown).await.unwrap_err().kind(), ErrorKind::NotFound);
    stop.cancel();
    assert_eq!(engine.apply(&set, configmaps(&["a"]), &options).await.unwrap_err().kind(), ErrorKind::Cancelled);
    Ok(())
}
