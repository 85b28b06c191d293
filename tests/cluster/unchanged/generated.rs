//! The proof against the server, on generated manifests and drifts.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::rig::*;

const SEED: u64 = 3659;
const OBJECTS: usize = 30;
/// More than any manifest has choices.
const GENES: usize = 16;

/// A manifest as a list of choices, so that an edit is a change of one.
struct Genes<'a>(std::slice::Iter<'a, usize>);

impl Genes<'_> {
    /// Sets `pointer` to one of `values`, or leaves it out.
    fn pick(&mut self, doc: Doc, pointer: &str, values: Value) -> Doc {
        let values = values.as_array().unwrap();
        match values.get(self.0.next().unwrap() % (values.len() + 1)) {
            Some(value) => doc.set(pointer, value.clone()),
            None => doc,
        }
    }
}

fn choices(kind: &str) -> Vec<(&'static str, Value)> {
    let [a, b] = ["A", "B"].map(|name| json!({"name": name, "value": "1"}));
    let field = json!({"name": "B", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let lists = json!([[], [a], [a, b], [b, a], [{"name": "A"}], [{"name": "A", "value": ""}], [a, field]]);
    let maps = json!([{}, {"a": "YQ=="}, {"a": "Yg=="}, {"a": "YQ==", "b": ""}]);
    let (http, dns) = (json!({"name": "http", "port": 80}), json!({"name": "dns", "port": 53, "protocol": "UDP"}));
    let probe = |delay: u8| json!({"exec": {"command": ["true"]}, "initialDelaySeconds": delay});
    match kind {
        "Deployment" => vec![
            ("/spec/paused", json!([true, false])),
            ("/spec/revisionHistoryLimit", json!([0, 10])),
            ("/spec/template/spec/hostNetwork", json!([true, false])),
            ("/spec/template/spec/automountServiceAccountToken", json!([true, false])),
            ("/spec/template/spec/nodeSelector", json!([{}, {"a": "1"}, {"a": "1", "b": "2"}])),
            ("/spec/template/spec/securityContext", json!([{}, {"runAsUser": 0}])),
            ("/spec/template/spec/containers/0/env", lists),
            ("/spec/template/spec/containers/0/args", json!([[], ["a", "b"], ["b", "a"]])),
            (
                "/spec/template/spec/containers/0/resources/limits",
                json!([{}, {"cpu": "1"}, {"cpu": 0.5}, {"cpu": "500m"}, {"memory": 1024}, {"memory": "1Ki"}, {"memory": "0.5Gi"}]),
            ),
            ("/spec/minReadySeconds", json!([0, 1])),
            ("/spec/template/spec/containers/0/readinessProbe", json!([probe(0), probe(3)])),
        ],
        "Service" => vec![
            ("/spec/ports", json!([[http], [http, dns], [dns, http]])),
            ("/spec/selector", json!([{}, {"a": "1"}, {"a": "1", "b": "2"}])),
            ("/spec/sessionAffinity", json!(["None", "ClientIP"])),
        ],
        "Widget" => vec![
            ("/spec/keyed", lists),
            ("/spec/set", json!([[], ["a"], ["a", "b"], ["b", "a"]])),
            ("/spec/free", json!([null, {}, [], 0, 0.5, "", false, {"a": {}}, {"a": {"b": 1}}, [{"a": 1}]])),
            ("/spec/defaulted", json!([1, 2])),
        ],
        _ => vec![("/data", maps)],
    }
}

fn manifest(group: &str, number: usize, genes: &[usize]) -> Doc {
    let name = format!("o{number}");
    let doc = match number % 6 {
        0 | 1 => deployment(&name),
        2 => service(&name),
        3 => custom(group, "Widget", &name),
        4 => Doc::new("v1", "Secret", &name),
        _ => Doc::new("v1", "ConfigMap", &name),
    };
    let mut choices = choices(doc.0["kind"].as_str().unwrap());
    choices.push(("/metadata/labels", json!([{"a": "1"}, {"a": "1", "b": ""}])));
    choices.push(("/metadata/annotations", json!([{"a": "1"}, {"a": "2"}])));
    let mut genes = Genes(genes.iter());
    choices.into_iter().fold(doc, |doc, (pointer, values)| genes.pick(doc, pointer, values))
}

fn widgets(group: &str) -> Doc {
    let text = json!({"type": "string"});
    let item = json!({
        "type": "object",
        "required": ["name"],
        "properties": {"name": text},
        "x-kubernetes-preserve-unknown-fields": true,
    });
    let fields = json!({
        "keyed": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "set": {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        "defaulted": {"type": "integer", "default": 1},
    });
    let spec = json!({"type": "object", "properties": fields, "x-kubernetes-preserve-unknown-fields": true});
    crd(group, "Widget").set("/spec/versions/0/schema/openAPIV3Schema/properties/spec", spec)
}

/// Changes, removes, adds or reorders something at or below `value`.
fn disturb(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Object(map) => match (rng.choice(Vec::from_iter(map.keys().cloned())), rng.u8(..8)) {
            (None, _) | (_, 0) => drop(map.insert("c".into(), "Yw==".into())),
            (Some(key), 1) => drop(map.remove(&key)),
            (Some(key), _) => disturb(&mut map[&key], rng),
        },
        Value::Array(items) if !items.is_empty() => match (rng.usize(..items.len()), rng.u8(..6)) {
            (_, 0) => items.reverse(),
            (place, 1) => drop(items.remove(place)),
            (place, 2) if items[place].is_object() => items.insert(place, json!({"name": "c"})),
            (place, _) => disturb(&mut items[place], rng),
        },
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) => *value = json!(7),
        _ => *value = json!("ZA=="),
    }
}

/// Whether the server took the drift. It turns down those that make the object invalid.
fn drift(s: &Sandbox, doc: &Doc, rng: &mut Rng) -> bool {
    let Some(mut live) = s.get(&reference(doc)) else { return false };
    // Most of a live object is defaults, so aim at what the manifests vary.
    let mut places = Vec::from_iter(choices(doc.0["kind"].as_str().unwrap()).into_iter().map(|(place, _)| place));
    places.push("/metadata/annotations");
    places.retain(|place| live.pointer(place).is_some());
    let Some(place) = rng.choice(places) else { return false };
    disturb(live.pointer_mut(place).unwrap(), rng);
    let api_version = doc.0["apiVersion"].as_str().unwrap();
    let root = if api_version == "v1" { "api" } else { "apis" };
    let (plural, manager) = (doc.0["kind"].as_str().unwrap().to_lowercase(), ["editor", "kubectl"][rng.usize(..2)]);
    let path = format!("/{root}/{api_version}/namespaces/{}/{plural}s/{}?fieldManager={manager}", s.ns, name(doc));
    s.plane.request("PUT", &path, &live).0 == 200
}

fn name(doc: &Doc) -> &str {
    doc.0["metadata"]["name"].as_str().unwrap()
}

fn reference(doc: &Doc) -> String {
    let group = doc.0["apiVersion"].as_str().unwrap().split_once('/').map(|(group, _)| format!(".{group}"));
    format!("{}{}/{}", doc.0["kind"].as_str().unwrap().to_lowercase(), group.unwrap_or_default(), name(doc))
}

/// An object's content and who owns it, without what even an apply that changes nothing may touch.
fn substance(mut object: Value) -> Value {
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| key != "resourceVersion" && key != "generation");
    let entries = metadata["managedFields"].as_array_mut().unwrap();
    for entry in entries.iter_mut() {
        entry["time"].take();
    }
    entries.sort_by_key(Value::to_string);
    object
}

fn outcomes(output: &Output) -> BTreeMap<String, String> {
    let words = output.stdout.lines().map(|line| Vec::from_iter(line.split(' ').map(str::to_owned)));
    words.map(|words| (words[0].clone(), words[1].clone())).collect()
}

#[test]
fn whenever_we_say_unchanged_a_real_apply_changes_nothing() {
    let (s, mut rng) = (Sandbox::new("generated"), Rng::with_seed(SEED));
    let group = s.group();
    s.create(widgets(&group), "owner");
    s.apply("").arg("--allow-empty").ok();
    let id = s.object("secret/set")["metadata"]["labels"]["applyset.kubernetes.io/id"].take();
    let assert_settled = |doc: &Doc, live: Value, claim: &str| {
        let member = doc.clone().label("applyset.kubernetes.io/part-of", id.as_str().unwrap());
        assert_eq!(substance(live), substance(s.server_apply(member, "applyset")), "{claim}: {doc}");
    };
    let mut genomes = [(); OBJECTS].map(|()| [(); GENES].map(|()| usize::from(rng.u16(..))));
    let (mut proofs, mut changes, mut drifts) = (0, 0, 0);

    let rounds = if std::env::var_os("APPLYSET_TEST_LONG").is_some() { 60 } else { 8 };
    for round in 0..rounds {
        let mut input = Vec::new();
        for (number, genes) in genomes.iter_mut().enumerate() {
            let (before, edits) = (manifest(&group, number, genes), rng.u8(..3) == 0);
            while edits && manifest(&group, number, genes) == before {
                genes[rng.usize(..GENES)] = rng.u16(..).into();
            }
            drifts += usize::from(rng.bool() && drift(&s, &before, &mut rng));
            input.push(manifest(&group, number, genes));
        }
        // A client dry run asks the server nothing, so its `unchanged` is the proof's alone.
        let proved = outcomes(&s.apply(&input).args("--dry-run=client --force-conflicts").run());
        for doc in input.iter().filter(|doc| proved[&reference(doc)] == "unchanged") {
            assert_settled(doc, s.object(&reference(doc)), &format!("proved in round {round}"));
            proofs += 1;
        }

        let before = Vec::from_iter(input.iter().map(|doc| s.get(&reference(doc)).map(substance)));
        let output = s.apply(&input).arg("--force-conflicts").run();
        let reported = outcomes(&output);
        for (doc, before) in input.iter().zip(before) {
            let after = s.get(&reference(doc)).map(substance);
            match reported[&reference(doc)].as_str() {
                "unchanged" => assert_settled(doc, before.unwrap(), &format!("reported in round {round}")),
                // A drift and a manifest can be valid each and invalid together.
                "failed" if before.is_some() => s.delete(&reference(doc)),
                outcome => {
                    assert_ne!(before, after, "{outcome} in round {round}: {doc}\n{output}");
                    changes += 1;
                }
            }
        }
    }
    assert!(proofs > 40 && changes > 80 && drifts > 40, "{proofs} proofs, {changes} changes, {drifts} drifts");
}
