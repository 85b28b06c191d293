//! A revision widens nobody's access.

use super::{INDEX, app, outcomes, version};
use crate::rig::*;

const PASSWORD: &str = "correct-horse-battery";

fn far(other: &Sandbox, password: &str) -> Doc {
    Doc::new("v1", "Secret", "far").ns(&other.ns).set("/stringData/password", password)
}

#[test]
fn the_values_of_a_secret_in_another_namespace_are_never_stored() {
    let (s, other) = (Sandbox::new("history-foreign"), Sandbox::new("history-foreign"));
    let input = |number: u8, password: &str| {
        [app(number).set("/data/url", format!("db://{password}@db")), far(&other, password)]
    };
    s.apply(input(1, PASSWORD)).ok();
    s.plugin("view set --revision=1 -o yaml --show-secrets").ok().lacks(PASSWORD).lacks("Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5");
    s.apply(input(2, "another-password")).ok();

    let rotated = other.object("secret/far")["data"].clone();
    s.plugin("rollback set --yes").ok().has("secret/far skipped").has("keeps /data/url");
    assert_eq!(s.object("configmap/app")["data"], json!({"key": "1", "url": "db://another-password@db"}));
    assert_eq!(other.object("secret/far")["data"], rotated);
    s.plugin("view set --revision=3 -o yaml --show-secrets").ok().lacks("another-password");

    other.delete("secret/far");
    s.plugin("rollback set 2 --yes").fails(1).has("secret/far").has("does not hold");
    assert_eq!(version(&s), "1");
    s.plugin("rollback set 2 --yes --skip secret/far").ok();
}

#[test]
fn a_charts_values_lack_what_went_into_such_a_secret() {
    let (s, other) = (Sandbox::new("history-foreign-values"), Sandbox::new("history-foreign-values"));
    s.chart(
        "shop",
        &[("templates/a.yaml", &format!("{}{}", far(&other, "{{ .Values.db.login }}"), app("{{ .Values.tag }}")))],
    );
    s.with_helm(&format!("apply set --chart shop --set tag=v1 --set db.login={PASSWORD}")).ok();
    s.plugin("view set --values --show-secrets").ok().has("tag: v1").lacks(PASSWORD);
    s.with_helm("apply set --chart shop --reuse-values --set tag=v2").fails(1);
    assert_eq!(version(&s), "v1");
    s.with_helm(&format!("apply set --chart shop --reuse-values --set db.login={PASSWORD}")).ok().has("2 unchanged");
}

#[test]
fn the_index_says_nothing_of_a_secrets_values() {
    let s = Sandbox::new("history-digest");
    let digests = |password: &str| {
        s.apply([app(1), secret("login").set("/stringData/password", password)]).ok();
        let index = s.object("secret/set")["metadata"]["annotations"][INDEX].clone();
        let index: Value = serde_json::from_str(index.as_str().unwrap()).unwrap();
        index["revisions"].as_array().unwrap().last().unwrap()["digests"].clone()
    };
    let first = digests("one");
    assert!(first.is_object() && first == digests("two"), "{first}");
    assert_eq!(outcomes(&s), "1 applied, 2 applied");
}

/// A Secret that has each of four values in another form.
fn encoded(secret: Doc) -> String {
    let forms = [
        ("a", "{{ dict `a` .Values.a | toJson | b64enc }}"),
        ("b", "{{ printf `u:%s` .Values.b | b64enc | b64enc }}"),
        ("c", "{{ urlquery .Values.c | b64enc }}"),
        ("d", "{{ sha256sum .Values.d | b64enc }}"),
    ];
    forms.iter().fold(secret, |secret, (key, form)| secret.set(&format!("/data/{key}"), *form)).to_string()
}

const ENCODED: &str = "--set a=first&<one,b=second-one,c=third/one@,d=fourth-one";

#[test]
fn a_value_is_withheld_in_whatever_form_such_a_secret_has_it() {
    let (s, other) = (Sandbox::new("history-forms"), Sandbox::new("history-forms"));
    let far = encoded(Doc::new("v1", "Secret", "far").ns(&other.ns));
    s.chart("shop", &[("templates/a.yaml", &format!("{far}{}", app("{{ .Values.tag }}")))]);
    s.with_helm(&format!("apply set --chart shop --set tag=v1 {ENCODED}")).ok();
    s.plugin("view set --values --show-secrets").ok().has("tag: v1").lacks("one");
}

#[test]
fn a_plan_without_a_key_has_no_such_value_and_its_revision_loses_none() {
    let s = Sandbox::new("history-plan-forms");
    let farewell = secret("farewell").annotate("helm.sh/hook", "pre-delete");
    let near = encoded(Doc::new("v1", "Secret", "near"));
    s.chart("shop", &[("templates/a.yaml", &format!("{near}{farewell}{}", app("{{ .Values.tag }}")))]);
    s.with_helm(&format!("apply set --chart shop --set tag=v1 {ENCODED}")).ok();
    s.plugin("view set --values").ok().lacks("first").lacks("second").lacks("third");

    s.with_helm("plan set --chart shop --reuse-values --set tag=v2 --out set.plan").ok();
    let file = std::fs::read_to_string(s.dir().join("set.plan")).unwrap();
    assert!(!["first", "second-", "third", "fourth"].iter().any(|word| file.contains(word)), "{file}");
    s.plugin("apply set --plan set.plan").ok();
    s.with_helm("apply set --chart shop --reuse-values").ok().has("2 unchanged");
    assert_eq!((version(&s), outcomes(&s)), ("v2".into(), "1 applied, 2 applied".into()));
    s.plugin("delete set --yes").ok().has("secret/farewell created");
}
