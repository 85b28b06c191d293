//! Small manifests.

use std::fmt;

use serde_json::{Value, json};

/// One object. It prints as a YAML document that starts with `---`, so documents can be joined as text.
#[derive(Clone, Debug, PartialEq)]
pub struct Doc(pub Value);

impl Doc {
    /// An object with nothing but a name.
    pub fn new(api_version: &str, kind: &str, name: &str) -> Self {
        Self(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}))
    }

    pub fn ns(self, namespace: &str) -> Self {
        self.set("/metadata/namespace", namespace)
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["labels"][key] = value.into();
        self
    }

    pub fn annotate(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["annotations"][key] = value.into();
        self
    }

    /// Sets the value at a JSON pointer, making the maps above it.
    pub fn set(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        let steps = pointer.strip_prefix('/').expect("a JSON pointer starts with a slash").split('/');
        let place = steps.fold(&mut self.0, |place, step| match place {
            Value::Array(items) => &mut items[step.parse::<usize>().unwrap()],
            map => &mut map[step.replace("~1", "/").replace("~0", "~")],
        });
        *place = value.into();
        self
    }
}

impl fmt::Display for Doc {
    // As JSON, because serde_yaml leaves strings such as `yes` unquoted and kubectl reads those as booleans.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "---\n{}", self.0)
    }
}

/// Holds `key: value`.
pub fn configmap(name: &str) -> Doc {
    Doc::new("v1", "ConfigMap", name).set("/data/key", "value")
}

/// Holds `password: hunter2`, which is `aHVudGVyMg==` in `data`.
pub fn secret(name: &str) -> Doc {
    Doc::new("v1", "Secret", name).set("/data/password", "aHVudGVyMg==")
}

/// Has a selector, so it gets Endpoints.
pub fn service(name: &str) -> Doc {
    Doc::new("v1", "Service", name).set("/spec", json!({"selector": {"app": name}, "ports": [{"port": 80}]}))
}

/// One replica of one container, `app`.
pub fn deployment(name: &str) -> Doc {
    let pod = json!({
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "app", "image": "example.com/app:1"}]},
    });
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": pod});
    Doc::new("apps/v1", "Deployment", name).set("/spec", spec)
}

pub fn namespace(name: &str) -> Doc {
    Doc::new("v1", "Namespace", name)
}

/// A namespaced kind, version `v1`, with any fields and a status subresource. Its name is like `widgets.GROUP`.
pub fn crd(group: &str, kind: &str) -> Doc {
    let plural = format!("{}s", kind.to_lowercase());
    let version = json!({
        "name": "v1",
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
    });
    let names = json!({"kind": kind, "plural": plural});
    Doc::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"))
        .set("/spec", json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]}))
}

/// An instance of a [`crd`], with `spec.size: 1`.
pub fn custom(group: &str, kind: &str, name: &str) -> Doc {
    Doc::new(&format!("{group}/v1"), kind, name).set("/spec/size", 1)
}

/// What can stand for a file's content: text, bytes, a document or several.
pub trait Input {
    fn to_bytes(&self) -> Vec<u8>;
}

impl Input for str {
    fn to_bytes(&self) -> Vec<u8> {
        self.into()
    }
}

impl Input for String {
    fn to_bytes(&self) -> Vec<u8> {
        self.as_str().into()
    }
}

impl Input for Vec<u8> {
    fn to_bytes(&self) -> Vec<u8> {
        self.clone()
    }
}

impl Input for Doc {
    fn to_bytes(&self) -> Vec<u8> {
        self.to_string().into()
    }
}

impl Input for [Doc] {
    fn to_bytes(&self) -> Vec<u8> {
        self.iter().flat_map(Doc::to_bytes).collect()
    }
}

impl<const N: usize> Input for [Doc; N] {
    fn to_bytes(&self) -> Vec<u8> {
        self.as_slice().to_bytes()
    }
}

impl Input for Vec<Doc> {
    fn to_bytes(&self) -> Vec<u8> {
        self.as_slice().to_bytes()
    }
}

impl<T: Input + ?Sized> Input for &T {
    fn to_bytes(&self) -> Vec<u8> {
        (**self).to_bytes()
    }
}
