//! An input that is prepared on a guess is the one that the server's answers would give, or is not used.

use std::sync::Arc;

use super::*;
use crate::{
    manifest::Input,
    model::{Intent, OptionNames, PreparedInput},
    object::{Catalog, GroupKind, ObjectRef, Resource, Target},
    options::{ApplyOptions, Invalid, SkipPredicate},
    plan::input::{
        forecast::Guess,
        kinds::{Kinds, declared_kinds},
        prepare::prepare,
    },
    spec::keys,
};

struct Case {
    input: Vec<Value>,
    options: ApplyOptions,
    served: Catalog,
    parent: ObjectRef,
}

/// The scenes' kinds as a server has them, with short names. `edit` may change each.
fn served(edit: impl Fn(&mut Resource)) -> Catalog {
    let mut served = Catalog::default();
    for known in catalog().stored() {
        let common = Resource::common(&known.api_version(), &known.group_kind.kind);
        let mut resource = Arc::unwrap_or_clone(common.unwrap_or(known.clone()));
        resource.aliases.push(resource.plural[..3].into());
        edit(&mut resource);
        served.add(resource);
    }
    served
}

fn case(input: impl Into<Vec<Value>>) -> Case {
    Case { input: input.into(), options: ApplyOptions::default(), served: served(|_| {}), parent: set().parent }
}

fn with(input: impl Into<Vec<Value>>, choose: impl FnOnce(&mut ApplyOptions)) -> Case {
    let mut case = case(input);
    choose(&mut case.options);
    case
}

fn gist(input: &PreparedInput) -> String {
    let objects = input.objects.iter().chain(&input.dormant).chain(&input.hooks);
    let objects = objects.map(|it| (&it.reference, &it.resource, &it.body, &it.depends_on, it.exclusion.is_some()));
    let PreparedInput { order, digests, warnings, protected, .. } = input;
    format!("{:?}", (Vec::from_iter(objects), &order.sequence, digests, warnings, protected))
}

/// Whether the guess is used. If so, it must give what the server's answers do.
fn is_used(Case { input: manifests, options, served, parent }: Case) -> bool {
    let (mut input, set, (options, policy, run)) = (Input::new(), set(), options.split());
    manifests.iter().for_each(|manifest| _ = input.add_object(manifest));
    let (declared, target) = (declared_kinds(&input), Target::new(&Resource::secrets(), &set.parent));
    let (names, masker) = (OptionNames::default(), Default::default());
    let intent =
        Intent { set, parent: target, namespace: "home".into(), options, input: Arc::default(), names, masker };

    let guess = Guess::new(&input, &intent.options, &declared, &intent.set.parent)
        .filter(|guess| guess.holds(&served, &parent));
    let forecast = guess.and_then(|it| Some(it.settle(it.prepare(input.clone(), &intent, &policy, &run)?, &served)));
    let Some(forecast) = forecast else { return false };
    let real = prepare(input, &Kinds::new(&served, &declared), &intent, &policy, &run).unwrap();
    assert_eq!(gist(&forecast), gist(&real));
    true
}

#[test]
fn a_guess_is_used_for_common_kinds_and_those_that_the_input_defines() {
    let exported = |name| doc(name).with("/status/phase", "Active");
    let versions = json!([{"name": "v1", "served": true, "storage": true}]);
    let crd = widget_crd().with("/spec/versions", versions).with("/spec/scope", "Namespaced");
    let table = [
        case([cm("a"), doc("Secret/b"), exported("Deployment/c"), exported("Namespace/home"), exported("Role/d")]),
        case([depending(cm("a"), "/ConfigMap/b"), cm("b"), helm(doc("Job/test"), "test")]),
        case([crd, doc("Widget/w")]),
        with([cm("a"), cm("b")], |options| options.skip = vec!["configmap/a".parse().unwrap()]),
    ];
    for (row, case) in table.into_iter().enumerate() {
        assert!(is_used(case), "row {row}");
    }
}

#[test]
fn a_guess_is_not_used_if_it_could_differ_or_cost_too_much() {
    let spelt = [cm("a").marked(keys::DEPENDS_ON, "con/b"), cm("b")];
    let old_version = doc("Deployment/old").with("/apiVersion", "apps/v1beta1");
    let table = [
        Case { parent: ObjectRef { name: "other".into(), ..set().parent }, ..case([cm("a")]) },
        Case { served: served(|it| it.has_status = true), ..case([cm("a")]) },
        Case { served: served(|it| it.namespaced = false), ..case([cm("a")]) },
        Case { served: served(|it| it.version = "v2".into()), ..case([cm("a")]) },
        Case { served: Catalog::default(), ..case([cm("a")]) },
        case([cm("a"), doc("Widget/w")]),
        case([cm("a"), changed("a")]),
        case(Vec::from_iter((0..5001).map(|number| cm(&format!("c{number}"))))),
        with([cm("a")], |options| options.skip_if = Some(SkipPredicate::new(|_, _| panic!("it was asked")))),
        case(spelt.clone()),
        // What only the guess finds wrong must not be skipped as invalid.
        with(spelt, |options| options.invalid = Invalid::Skip),
        with([doc("Deployment/new"), old_version], |options| options.invalid = Invalid::Skip),
        with([cm("a")], |options| options.protect = vec!["configmaps".into()]),
        with([cm("a")], |options| options.prune_allowlist = vec![GroupKind::new("", "Secret")]),
    ];
    for (row, case) in table.into_iter().enumerate() {
        assert!(!is_used(case), "row {row}");
    }
}
