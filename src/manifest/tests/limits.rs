//! Size, nesting and alias expansion.

use std::io;

use super::{Input, assert_refused, json_object, messages, object, read};
use crate::manifest::limits::{DEPTH, INPUT_BYTES, OBJECT_BYTES};

fn nested(levels: usize, inner: &str) -> String {
    format!("{}{inner}{}", "[".repeat(levels), "]".repeat(levels))
}

fn with_budget(bytes: usize) -> Input {
    let mut input = Input::new();
    input.budget.spend(INPUT_BYTES - bytes).unwrap();
    input
}

#[test]
fn fifty_thousand_objects_pass() {
    let input = read((0..50_000).map(|index| object(&format!("a{index}")) + "---\n").collect::<String>());
    assert_eq!((input.objects().count(), input.problems().count()), (50_000, 0));
    assert_eq!(input.manifests[49_999].origin.line, Some(249_996));
}

#[test]
fn endless_source_is_refused_once_and_ends_the_reading() {
    let mut input = with_budget(1000);
    input.add_reader("endless", io::repeat(b'#')).add_reader("next", object("a").as_bytes());
    assert_eq!((input.objects().count(), input.problems().count()), (0, 1));
    assert!(messages(&input)[0].starts_with("endless: the input is larger than 512 MiB"));
}

#[test]
fn aliases_of_all_documents_count_towards_the_size_limit() {
    let document = format!("{}a: &a {}\nb: [{}]\n---\n", object("a"), "x".repeat(100), "*a,".repeat(100));
    let mut input = with_budget(100_000);
    input.add_reader("in.yaml", document.repeat(20).as_bytes());
    assert_eq!((input.objects().count(), input.problems().count()), (6, 1));
}

#[test]
fn alias_bomb_is_refused() {
    let levels: String = (1..40).map(|n| format!("&a{n} [*a{0}, *a{0}], ", n - 1)).collect();
    assert_refused(format!("{}spec: [&a0 x, {levels}]", object("a")), 5, "aliases expand");
}

#[test]
fn nesting_passes_up_to_the_limit_and_no_further() {
    let yaml = |spec: String| format!("{}spec: {spec}", object("a"));
    assert_eq!(messages(&read(yaml(nested(DEPTH - 1, "")))), [""; 0]);
    assert_refused(yaml(nested(DEPTH, "")), 5, "nested more than 120 levels");
    assert_refused(yaml("[".repeat(100_000)), 5, "nested more than");
    assert_refused(yaml(format!("[&a {}, {}]", nested(100, ""), nested(100, "*a"))), 5, "nested more than");

    let json = |levels| json_object("a").replacen('{', &format!("{{\"spec\": {},", nested(levels, "")), 1);
    assert_eq!(messages(&read(json(DEPTH - 1))), [""; 0]);
    for levels in [DEPTH, 100_000] {
        assert!(messages(&read(json(levels)))[0].contains("nested more than"));
    }
}

#[test]
fn object_too_large_for_the_server_is_a_defect() {
    let mut value: serde_json::Value = serde_json::from_str(&json_object("a")).unwrap();
    value["spec"] = "x".repeat(OBJECT_BYTES).into();
    let mut input = Input::new();
    input.add_object(&value);
    assert!(input.manifests[0].defects[0].cause.contains("larger than the 3 MiB"));
}
