//! Versions of one manifest, drawn from a template in `kinds.yaml`.
//!
//! | in a template | in a manifest |
//! |---|---|
//! | `key?: X` | X, null or no key. A map with only such keys is often empty. |
//! | `$one: [X, Y]` | X or Y |
//! | `$some: [X, Y]` | A list of any of them, in any order. An item `$rare: X` is seldom among them. |
//! | `$many: [X, Y]` | The same, never empty |
//! | `$merge…: X` | The keys of X, in the map around it |

use std::{collections::BTreeMap, sync::LazyLock};

use fastrand::Rng;
use serde_json::Map;

use super::stored::{containers, items, pod};
use crate::rig::*;

pub static TEMPLATES: LazyLock<Value> = LazyLock::new(|| serde_yaml::from_str(include_str!("kinds.yaml")).unwrap());

/// The choices made in a template, so that an edit is a change of a few.
struct Choices<'a> {
    rng: &'a mut Rng,
    /// How many optional keys in a hundred are there. Sparse manifests make short examples.
    density: usize,
    /// A number below 100 for each place in the template.
    made: BTreeMap<String, usize>,
    /// The places that shaped the latest manifest.
    used: Vec<String>,
}

impl Choices<'_> {
    fn at(&mut self, place: String) -> usize {
        self.used.push(place.clone());
        *self.made.entry(place).or_insert_with(|| self.rng.usize(..100))
    }

    fn render(&mut self, template: &Value, place: &str) -> Value {
        match template {
            Value::Object(map) => match map.iter().next().map(|(key, value)| (key.as_str(), items(value))) {
                Some(("$one", arms)) => {
                    let arm = self.at(format!("{place}/$one")) % arms.len();
                    self.render(&arms[arm], &format!("{place}/{arm}"))
                }
                Some(("$some", pool)) => self.list(pool, place).into(),
                Some(("$many", pool)) => {
                    let mut list = self.list(pool, place);
                    if list.is_empty() {
                        list.push(self.render(&pool[0], &format!("{place}/0")));
                    }
                    list.into()
                }
                _ => self.map(map, place).into(),
            },
            plain => plain.clone(),
        }
    }

    fn list(&mut self, pool: &[Value], place: &str) -> Vec<Value> {
        let mut ranked = Vec::new();
        for (index, item) in pool.iter().enumerate() {
            let (item, odds) = item.get("$rare").map_or((item, 65), |item| (item, 20));
            if self.at(format!("{place}/{index}?")) < odds {
                ranked.push((self.at(format!("{place}/{index}#")), self.render(item, &format!("{place}/{index}"))));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, item)| item).collect()
    }

    fn map(&mut self, template: &Map<String, Value>, place: &str) -> Map<String, Value> {
        let mut map = Map::new();
        if template.keys().all(|key| key.ends_with('?')) && self.at(format!("{place}/{{}}")) < 15 {
            return map;
        }
        let density = if template.len() > 4 { self.density } else { 60 };
        for (key, value) in template {
            let place = format!("{place}/{key}");
            if key.starts_with("$merge") {
                map.append(self.render(value, &place).as_object_mut().unwrap());
            } else if let Some(key) = key.strip_suffix('?') {
                let choice = self.at(place.clone());
                if choice < density {
                    let value = if choice < density / 8 { Value::Null } else { self.render(value, &place) };
                    map.insert(key.to_owned(), value);
                }
            } else {
                map.insert(key.clone(), self.render(value, &place));
            }
        }
        map
    }

    fn edit(&mut self) {
        for _ in 0..self.rng.usize(1..=2 + self.used.len() / 4) {
            let place = self.rng.choice(&self.used).unwrap().clone();
            self.made.insert(place, self.rng.usize(..100));
        }
    }
}

/// `length` valid manifests of the object `s{number}`, each unlike the one before.
pub fn versions(group: &str, number: usize, length: usize, rng: &mut Rng) -> Vec<Doc> {
    let kinds = items(&TEMPLATES["kinds"]);
    let template = &kinds[number % kinds.len()];
    let api_version = template["apiVersion"].as_str().unwrap().replace("GROUP", group);
    let mut choices = Choices { density: rng.usize(15..70), rng, made: BTreeMap::new(), used: Vec::new() };
    let mut versions = Vec::new();
    while versions.len() < length {
        choices.used.clear();
        let doc = Doc(choices.render(template, ""));
        let mut doc = doc.set("/apiVersion", api_version.as_str()).set("/metadata/name", format!("s{number}"));
        drop_mounts_without_volume(&mut doc.0);
        if versions.last() != Some(&doc) {
            versions.push(doc);
        }
        choices.edit();
    }
    versions
}

fn drop_mounts_without_volume(manifest: &mut Value) {
    let volumes = manifest.pointer(&format!("{}/volumes", pod(manifest))).cloned().unwrap_or_default();
    for container in containers(manifest) {
        if let Some(Value::Array(mounts)) = manifest.pointer_mut(&format!("{container}/volumeMounts")) {
            mounts.retain(|mount| items(&volumes).iter().any(|volume| volume["name"] == mount["name"]));
        }
    }
}
