//! Reading and writing objects directly, as the admin.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Input, Sandbox,
    resources::{Resource, items, text},
    waiting::poll,
};

impl Sandbox {
    /// The object, unless it or its CRD is absent.
    #[track_caller]
    pub fn get(&self, reference: &str) -> Option<Value> {
        self.read(&self.path(reference)?)
    }

    /// The object, which must exist.
    #[track_caller]
    pub fn object(&self, reference: &str) -> Value {
        let Some(object) = self.get(reference) else { panic!("{reference} does not exist") };
        object
    }

    #[track_caller]
    pub fn exists(&self, reference: &str) -> bool {
        self.get(reference).is_some()
    }

    /// The objects of `[NAMESPACE/]KIND[.GROUP]`, by name, without those that Kubernetes puts in every namespace, and
    /// without the chunks of a history.
    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let Some(path) = self.collection(kind) else { return Vec::new() };
        let list = self.read(&path).unwrap_or_default();
        let given = match text(&list["kind"]) {
            "ConfigMapList" => "kube-root-ca.crt",
            "ServiceAccountList" => "default",
            _ => "",
        };
        let mut objects: Vec<_> =
            items(&list["items"]).iter().filter(|item| name(item) != given && !is_chunk(item)).cloned().collect();
        objects.sort_by(|a, b| name(a).cmp(name(b)));
        objects
    }

    /// The names of the Secrets that hold revisions, in the sandbox's namespace.
    #[track_caller]
    pub fn chunks(&self) -> Vec<String> {
        let list = self.read(&self.collection("secret").unwrap()).unwrap_or_default();
        items(&list["items"]).iter().filter(|item| is_chunk(item)).map(|item| name(item).to_owned()).collect()
    }

    /// The names in [`Self::list`].
    #[track_caller]
    pub fn names(&self, kind: &str) -> Vec<String> {
        self.list(kind).iter().map(|object| name(object).to_owned()).collect()
    }

    /// A parent's kinds and additional namespaces, as written. An absent annotation reads as empty.
    #[track_caller]
    pub fn hints(&self, parent: &str) -> (String, String) {
        let annotations = &self.object(parent)["metadata"]["annotations"];
        let hint = |key| text(&annotations[format!("applyset.kubernetes.io/{key}")]).to_owned();
        (hint("contains-group-kinds"), hint("additional-namespaces"))
    }

    /// Creates each object in turn, so that `manager` owns its fields by Update. Returns the last one.
    #[track_caller]
    pub fn create(&self, manifests: impl Input, manager: &str) -> Value {
        self.write_each(manifests, |collection, object| {
            self.plane.request("POST", &format!("{collection}?fieldManager={manager}"), object)
        })
    }

    /// Applies each object in turn, server-side and forcing conflicts. Returns the last one.
    #[track_caller]
    pub fn server_apply(&self, manifests: impl Input, manager: &str) -> Value {
        self.write_each(manifests, |collection, object| {
            let path = format!("{collection}/{}?fieldManager={manager}&force=true", name(object));
            self.plane.send("PATCH", &path, "application/apply-patch+yaml", object)
        })
    }

    /// A merge patch, in which `null` removes a field. Returns the result.
    #[track_caller]
    pub fn patch(&self, reference: &str, patch: Value, manager: &str) -> Value {
        self.change("PATCH", reference, &format!("?fieldManager={manager}"), &patch)
    }

    /// Merges fields into the status, as a controller would. Takes them bare or as `{"status": …}`.
    #[track_caller]
    pub fn patch_status(&self, reference: &str, status: Value) -> Value {
        let patch = if status["status"].is_object() { status } else { json!({"status": status}) };
        self.change("PATCH", reference, "/status?fieldManager=controller", &patch)
    }

    /// Asks for the object's deletion, and does not wait for its finalizers.
    #[track_caller]
    pub fn delete(&self, reference: &str) {
        self.change("DELETE", reference, "?propagationPolicy=Background", &Value::Null);
    }

    #[track_caller]
    fn collection(&self, kind: &str) -> Option<String> {
        let (namespace, kind) = kind.split_once('/').unwrap_or((&self.ns, kind));
        Some(Resource::named(&self.plane, kind)?.collection(namespace))
    }

    #[track_caller]
    fn path(&self, reference: &str) -> Option<String> {
        let (kind, name) = reference.rsplit_once('/').expect("a reference is [NAMESPACE/]KIND[.GROUP]/NAME");
        Some(format!("{}/{name}", self.collection(kind)?))
    }

    #[track_caller]
    fn read(&self, path: &str) -> Option<Value> {
        // A new kind answers 429 until the server's cache of it is filled.
        let reply = poll(|| Some(self.plane.request("GET", path, &Value::Null)).filter(|(code, _)| *code != 429));
        match reply.expect("the server kept answering 429") {
            (404, _) => None,
            reply => Some(accepted(path, reply)),
        }
    }

    #[track_caller]
    fn change(&self, method: &str, reference: &str, suffix: &str, body: &Value) -> Value {
        let Some(path) = self.path(reference) else { panic!("the kind of {reference} is not defined") };
        accepted(reference, self.plane.request(method, &format!("{path}{suffix}"), body))
    }

    #[track_caller]
    fn write_each(&self, manifests: impl Input, write: impl Fn(&str, &Value) -> (u16, Value)) -> Value {
        let mut last = Value::Null;
        for document in serde_yaml::Deserializer::from_slice(&manifests.to_bytes()) {
            let object = Value::deserialize(document).unwrap();
            if object.is_null() {
                continue;
            }
            let resource = self.await_kind(text(&object["apiVersion"]), text(&object["kind"]));
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.ns);
            last = accepted(name(&object), write(&resource.collection(namespace), &object));
            if object["kind"] == "CustomResourceDefinition" {
                self.await_definition(&object["spec"]);
            }
        }
        last
    }

    /// So that the next program to run finds the kind.
    #[track_caller]
    fn await_definition(&self, spec: &Value) {
        for version in items(&spec["versions"]).iter().filter(|version| version["served"] == true) {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            self.await_kind(&api_version, text(&spec["names"]["kind"]));
        }
    }

    #[track_caller]
    fn await_kind(&self, api_version: &str, kind: &str) -> Resource {
        let resource = poll(|| Resource::served(&self.plane, api_version, kind));
        let Some(resource) = resource else { panic!("the server has no {kind} in {api_version}") };
        resource
    }
}

fn is_chunk(object: &Value) -> bool {
    object["metadata"]["labels"]["kubectl-applyset/history-of"].is_string()
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

#[track_caller]
fn accepted(what: &str, (code, reply): (u16, Value)) -> Value {
    assert!((200..300).contains(&code), "{what}: the server answered {code}: {reply}");
    reply
}
