//! Objects so large that reading them to the end would fill the memory.

use super::{assert_refused, json_object, located, messages, object, read, values};
use crate::manifest::limits::OBJECT_BYTES;

const GIVEN_UP: &str = "larger than the 3 MiB that an API server takes, and too large to read";

/// An entry of a list that takes far more memory than text.
const SMALL_MAPS: &str = r#"{"a":{"b":{"c":"some text to fill it"}}},"#;

/// `entry` often enough to pass the limit on one object.
fn many(entry: &str) -> String {
    entry.repeat(OBJECT_BYTES * 3 / 2 / entry.len())
}

fn json_with(name: &str, key: &str, value: &str) -> String {
    json_object(name).replacen('{', &format!("{{\"{key}\": {value}, "), 1)
}

#[test]
fn yaml_is_given_up_before_its_end() {
    let block = many("- a:\n    b:\n      c: some text to fill it\n");
    for spec in [format!("\n{block}{block}"), format!("[{}", many(SMALL_MAPS))] {
        // A reader that got to the end would report the syntax error there.
        assert_refused(format!("# big\n{}spec: {spec}\n\t@", object("a")), 2, GIVEN_UP);
    }
}

#[test]
fn json_of_any_shape_is_given_up() {
    for entry in ["1,", "{},", "[],", SMALL_MAPS] {
        let spec = format!("[{}1]", many(entry).repeat(2));
        assert_refused(format!("\n{}", json_with("a", "spec", &spec)), 2, GIVEN_UP);
    }
}

#[test]
fn long_strings_from_aliases_are_given_up() {
    let text = format!("{}a: &a {}\nb: [{}]", object("a"), "x".repeat(1 << 20), "*a,".repeat(90));
    assert_refused(text, 1, GIVEN_UP);
}

#[test]
fn item_that_is_given_up_is_named_by_its_own_line() {
    let items = format!("[\n{},\n{}]", json_object("a"), json_with("b", "spec", &format!("[{}1]", many(SMALL_MAPS))));
    assert_refused(format!(r#"{{"items": {items}, "kind": "List"}}"#), 3, GIVEN_UP);
    assert_refused(format!("items: {items}\nkind: List"), 3, GIVEN_UP);
}

#[test]
fn items_of_an_object_that_is_no_list_count_towards_its_size() {
    let items = format!("[{}1]", many(r#"{"metadata":{"name":"a"}},"#));
    assert_refused(json_with("a", "items", &items), 1, GIVEN_UP);
    assert_refused(format!("{}items: {items}", object("a")), 1, GIVEN_UP);
}

#[test]
fn endless_items_that_are_no_objects_are_one_problem() {
    let items = format!("[{}1]", many("{},"));
    assert_refused(format!(r#"{{"kind": "List", "items": {items}}}"#), 1, "items that have no metadata.name");
    assert_refused(format!("kind: List\nitems: {items}"), 1, "items that have no metadata.name");
}

#[test]
fn list_far_heavier_than_one_object_may_be_is_read() {
    let item = json_with("a", "spec", &format!("[{}1]", SMALL_MAPS.repeat(100)));
    let items = format!("[{}]", vec![item; 1000].join(" ,\n"));
    for text in [format!(r#"{{"items": {items}, "kind": "List"}}"#), format!("items: {items}\nkind: List")] {
        let input = read(text);
        assert_eq!((input.objects().count(), messages(&input)), (1000, vec![]));
        assert_eq!(located(&input)[999], "a@1000");
    }
}

#[test]
fn heavy_object_that_the_server_takes_is_read_however_long_its_text() {
    let escapes = format!(r#""{}\"{{[""#, r"\u0041".repeat(OBJECT_BYTES / 5));
    let input = read(json_with("a", "spec", &format!("[{}{escapes}]", "{},   ".repeat(200_000))));
    assert_eq!((input.objects().count(), messages(&input)), (1, vec![]));
}

#[test]
fn oversize_object_that_is_cheap_to_hold_has_one_defect_and_hides_nothing() {
    let large = json_with("a", "data", &format!("\"{}\"", "x".repeat(OBJECT_BYTES)));
    for separator in ["\n\n", "\n---\n"] {
        let input = read([json_object("first"), large.clone(), json_object("last")].join(separator));
        assert_eq!(located(&input), ["first@1", "a@3", "last@5"]);
        assert_eq!((input.problems.len(), input.manifests[1].defects.len()), (0, 1));
    }
}

#[test]
fn characters_of_several_bytes_survive_being_read_in_chunks() {
    let text = "é€😀".repeat(20_000);
    assert_eq!(values(&read(format!("{}spec: {text}", object("a"))))[0]["spec"], text);
}
