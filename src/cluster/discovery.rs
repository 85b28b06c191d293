//! Asks the server which kinds it has. kube's own discovery drops which groups are stale, and that decides whether
//! "no such kind" may be believed.

use futures::future::{join_all, try_join};
use serde_json::Value;

use super::{
    client::Cluster,
    request::{Class, Request, group_path},
};
use crate::object::{Catalog, Failure, GroupKind, Resource, Verbs, items, text};

/// Servers before 1.27 ignore the first two and answer with the older form, which takes one more request a group.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

pub(crate) async fn discover(cluster: &Cluster) -> Result<Catalog, Failure> {
    let root = |path: &str| {
        let mut request = Request::new(path.into(), "discover the server's kinds".into());
        request.accept = AGGREGATED;
        document(cluster, request)
    };
    let core = async {
        match root("/api").await {
            Err(failure) if failure.is_not_found() => Ok(None),
            core => core.map(Some),
        }
    };
    let (core, named) = try_join(core, root("/apis")).await?;
    let mut catalog = Catalog::default();
    if core.is_none() {
        // Some gateways hide the list of the core versions, of which there is only this one.
        add_one_by_one(cluster, &mut catalog, &serde_json::json!({"versions": ["v1"]})).await?;
    }
    for root in core.into_iter().chain([named]) {
        match text(&root, "/kind") {
            "APIGroupDiscoveryList" => add_aggregated(&mut catalog, &root),
            "APIVersions" | "APIGroupList" => add_one_by_one(cluster, &mut catalog, &root).await?,
            _ => return Err(Failure::Permanent("the address is not a Kubernetes API server's; check it".into())),
        }
    }
    Ok(catalog)
}

/// The OpenAPI v3 document for the group and version of `resource`.
pub(crate) async fn open_api(cluster: &Cluster, resource: &Resource) -> Result<Value, Failure> {
    let path = format!("/openapi/v3{}", group_path(&resource.group_kind.group, &resource.version));
    document(cluster, Request::new(path, format!("read the schema of {}", resource.api_version()))).await
}

async fn document(cluster: &Cluster, request: Request) -> Result<Value, Failure> {
    Ok(serde_json::from_slice(&cluster.send(&request).await?.body)?)
}

async fn add_one_by_one(cluster: &Cluster, catalog: &mut Catalog, root: &Value) -> Result<(), Failure> {
    let mut versions: Vec<_> =
        items(root, "/versions").iter().filter_map(|version| Some(("", version.as_str()?))).collect();
    for group in items(root, "/groups") {
        let mut served: Vec<_> = items(group, "/versions").iter().map(|version| text(version, "/version")).collect();
        served.sort_by_key(|&version| version != text(group, "/preferredVersion/version"));
        versions.extend(served.into_iter().map(|version| (text(group, "/name"), version)));
    }
    let lists = versions.iter().map(|&(group, version)| {
        let mut request = Request::new(group_path(group, version), format!("discover {group}/{version}"));
        request.class = if GroupKind::is_built_in_group(group) { Class::Read } else { Class::Probe };
        document(cluster, request)
    });
    let lists = join_all(lists).await;
    for ((group, version), list) in versions.into_iter().zip(lists) {
        match list {
            Ok(list) => add_listed(catalog, group, version, items(&list, "/resources")),
            Err(Failure::Stopped) => return Err(Failure::Stopped),
            // The group's last CRD has just been deleted.
            Err(failure) if failure.is_not_found() && !GroupKind::is_built_in_group(group) => {}
            Err(_) => drop(catalog.stale.insert((group.into(), version.into()))),
        }
    }
    Ok(())
}

fn add_aggregated(catalog: &mut Catalog, root: &Value) {
    for group in items(root, "/items") {
        let name = text(group, "/metadata/name");
        for version in items(group, "/versions") {
            if version["freshness"] == "Stale" {
                catalog.stale.insert((name.into(), text(version, "/version").into()));
            }
            let has_kind = |entry: &&Value| !text(entry, "/responseKind/kind").is_empty();
            for entry in items(version, "/resources").iter().filter(has_kind) {
                catalog.add(Resource {
                    group_kind: GroupKind::new(name, text(entry, "/responseKind/kind")),
                    version: text(version, "/version").into(),
                    plural: text(entry, "/resource").into(),
                    aliases: aliases(entry, "singularResource"),
                    namespaced: entry["scope"] == "Namespaced",
                    has_status: items(entry, "/subresources").iter().any(|sub| sub["subresource"] == "status"),
                    verbs: verbs(entry),
                });
            }
        }
    }
}

fn add_listed(catalog: &mut Catalog, group: &str, version: &str, entries: &[Value]) {
    for entry in entries.iter().filter(|entry| !text(entry, "/name").contains('/')) {
        let status = format!("{}/status", text(entry, "/name"));
        catalog.add(Resource {
            group_kind: GroupKind::new(group, text(entry, "/kind")),
            version: version.into(),
            plural: text(entry, "/name").into(),
            aliases: aliases(entry, "singularName"),
            namespaced: entry["namespaced"] == true,
            has_status: entries.iter().any(|sub| sub["name"] == status),
            verbs: verbs(entry),
        });
    }
}

fn aliases(entry: &Value, singular: &str) -> Vec<String> {
    let names = items(entry, "/shortNames").iter().chain([&entry[singular]]).filter_map(Value::as_str);
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

fn verbs(entry: &Value) -> Verbs {
    let has = |verb: &str| items(entry, "/verbs").iter().any(|listed| listed == verb);
    if has("list") && has("delete") { Verbs::Stored } else { Verbs::Virtual }
}
