//! kapp's change groups and rules, such as `upsert after upserting GROUP`, and Argo CD's waves in a prune.

use std::collections::{BTreeMap, HashMap};

use crate::{model::Desired, object::Live, spec::keys};

const GROUP: &str = "kapp.k14s.io/change-group";
const RULE: &str = "kapp.k14s.io/change-rule";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Upsert,
    Delete,
}

struct Rule<'a> {
    own: Verb,
    is_after: bool,
    other: Verb,
    group: &'a str,
}

type Annotations<'a> = Vec<(&'a str, &'a str)>;

fn annotations(desired: &Desired) -> Annotations<'_> {
    let all = desired.body["metadata"]["annotations"].as_object().into_iter().flatten();
    all.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?))).collect()
}

/// The values of `key`, with any suffix.
fn values<'a>(annotations: &Annotations<'a>, key: &str) -> Vec<&'a str> {
    let is_it =
        |other: &str| other.strip_prefix(key).is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('.'));
    annotations.iter().filter(|(other, _)| is_it(other)).map(|(_, value)| value.trim()).collect()
}

fn parse(text: &str) -> Option<Rule<'_>> {
    let change = |word: &str, [upsert, delete]: [&str; 2]| {
        (word == upsert).then_some(Verb::Upsert).or((word == delete).then_some(Verb::Delete))
    };
    let [own, order @ ("after" | "before"), other, group] = text.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (own, other) = (change(own, ["upsert", "delete"])?, change(other, ["upserting", "deleting"])?);
    Some(Rule { own, is_after: order == "after", other, group })
}

/// The first rule of `desired` that cannot be read, or else those that put a deletion before an apply.
pub(super) fn check(desired: &Desired) -> Result<Vec<String>, String> {
    let mut unkept = Vec::new();
    for text in values(&annotations(desired), RULE) {
        let rule = parse(text).ok_or_else(|| format!("cannot read {text:?} in {RULE}"))?;
        if rule.own != rule.other && rule.is_after == (rule.own == Verb::Upsert) {
            unkept.push(text.to_owned());
        }
    }
    Ok(unkept)
}

/// Pairs of places in `objects`, of which the `change` of the first comes before that of the second.
fn pairs(objects: &[Annotations<'_>], change: Verb) -> Vec<(usize, usize)> {
    let mut groups: HashMap<&str, Vec<usize>> = HashMap::new();
    for (place, annotations) in objects.iter().enumerate() {
        values(annotations, GROUP).into_iter().for_each(|group| groups.entry(group).or_default().push(place));
    }
    let mut pairs = Vec::new();
    for (place, annotations) in objects.iter().enumerate() {
        let rules = values(annotations, RULE).into_iter().filter_map(parse);
        for rule in rules.filter(|rule| rule.own == change && rule.other == change) {
            let others = groups.get(rule.group).into_iter().flatten().filter(|&&other| other != place);
            pairs.extend(others.map(|&other| if rule.is_after { (other, place) } else { (place, other) }));
        }
    }
    pairs
}

/// Pairs of places in `objects`, of which the first must be ready before the second is applied.
pub(super) fn applies<'a>(objects: impl Iterator<Item = &'a Desired>) -> Vec<(usize, usize)> {
    pairs(&Vec::from_iter(objects.map(annotations)), Verb::Upsert)
}

/// Pairs of places in `lives`, of which the first must be gone before the second is deleted.
pub(crate) fn deletions(lives: &[&Live]) -> Vec<(usize, usize)> {
    let annotations =
        lives.iter().map(|live| live.meta.annotations.iter().map(|(key, value)| (&**key, &**value)).collect());
    let mut pairs = pairs(&Vec::from_iter(annotations), Verb::Delete);
    let mut waves: BTreeMap<i64, Vec<usize>> = BTreeMap::new();
    for (place, live) in lives.iter().enumerate().filter(|(_, live)| !live.reference.group_kind.is_container()) {
        let wave = live.annotation(keys::SYNC_WAVE).and_then(|text| text.trim().parse().ok());
        waves.entry(wave.unwrap_or(0)).or_default().push(place);
    }
    for (lower, higher) in waves.values().zip(waves.values().skip(1)) {
        pairs.extend(higher.iter().flat_map(|&first| lower.iter().map(move |&second| (first, second))));
    }
    pairs
}
