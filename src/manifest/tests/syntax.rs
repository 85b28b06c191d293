//! Text: separators, encodings, syntax errors and the lines they are reported on.

use serde_json::{Value, json};

use super::{assert_refused, json_object, located, messages, object, read, values};

#[track_caller]
fn spec(yaml: &str) -> Value {
    let input = read(with_spec(yaml));
    assert_eq!(messages(&input), [""; 0]);
    values(&input)[0]["spec"].clone()
}

fn with_spec(yaml: &str) -> String {
    format!("{}spec: {yaml}", object("a"))
}

#[test]
fn every_document_is_read_despite_errors_in_others() {
    let input = read(format!("a: [\n---\n# note\n{}---\nb: 'c\n---\n\n{}", object("a"), object("b")));
    assert_eq!(located(&input), ["a@4", "b@12"]);
    assert_eq!(input.problems().map(|problem| problem.origin.line).collect::<Vec<_>>(), [Some(1), Some(9)]);
}

#[test]
fn json_objects_and_list_items_have_their_own_lines() {
    let [a, b, c] = ["a", "b", "c"].map(json_object);
    assert_eq!(
        located(&read(format!("\n{a}\n{{\"kind\": \"List\", \"items\": [\n{b},\n\n{c}]}}"))),
        ["a@2", "b@4", "c@6"]
    );
    assert_eq!(located(&read(format!("kind: List\nitems:\n- {a}\n\n- {b}\n"))), ["a@3", "b@5"]);
    assert_eq!(located(&read(format!("{a} \n---\n{}", object("b")))), ["a@1", "b@3"]);
}

#[test]
fn broken_json_is_reported_as_json() {
    assert_refused("{\n\"a\": 1\n\"b\": 2}", 3, "invalid JSON at column 1: expected `,` or `}`");
    assert_refused(format!("{}\n{{\"a\":\n", json_object("a")), 2, "cut short");
    assert_refused(format!("{0}\n{0}\n---\n{0}", json_object("a")), 3, "invalid JSON");
}

#[test]
fn objects_that_run_together_are_refused() {
    let (a, b) = (json_object("a"), json_object("b"));
    assert_refused(object("a") + &object("b"), 6, "put a `---` line");
    assert_refused(object("a") + "kind: List\nitems: []\n", 5, "put a `---` line");
    assert_refused(format!("# note\n{a}\n{b}\n"), 3, "put a `---` line");
    assert_refused("kind: List\nitems:\n- kind: A\n  kind: B\n", 4, "an item of its own");
    assert_refused("{\"kind\": \"List\", \"items\": [],\n\"items\": []}", 2, "would be lost");
    assert_refused(format!("{}---\n{}", object("a"), object("b")).replace('\n', "\r"), 5, "line endings");
}

#[test]
fn overriding_merged_metadata_is_no_repeat() {
    let text = format!("kind: List\nitems:\n- &a {}\n- <<: *a\n  metadata: {{name: b}}\n", json_object("a"));
    assert_eq!(located(&read(text)), ["a@3", "b@4"]);
}

#[test]
fn first_map_of_a_merged_list_wins() {
    assert_eq!(spec("{<<: [{a: 1}, {a: 2, b: 2}]}"), json!({"a": 1, "b": 2}));
}

#[test]
fn anchor_redefined_inside_its_own_node_stays_redefined() {
    assert_eq!(spec("[&x [&x 1], *x]"), json!([[1], 1]));
}

#[test]
fn near_numbers_resolve_as_in_kubectl() {
    assert_eq!(
        spec("[08, 0b-1, -0x-1, 0x+1, 1e, +, 0o8, -inf]"),
        json!([8, -1, "-0x-1", "0x+1", "1e", "+", "0o8", "-inf"])
    );
    assert_eq!(spec("[12:30:45, 1.2.3, 500m, ., =]"), json!(["12:30:45", "1.2.3", "500m", ".", "="]));
}

#[test]
fn input_that_would_panic_the_parser_is_read_or_refused() {
    assert_eq!(spec("|\n  no final line break"), "no final line break\n");
    assert_refused(with_spec("\"a\\"), 5, "close the quotes");
    for flow in ["[!x, z]", "[!, z]", "{a: !!str, b: c}", "[!<a,b>, z]", "['a!', !x,z]"] {
        assert_refused(with_spec(flow), 5, "runs into a comma");
    }
}

#[test]
fn exclamation_mark_before_a_comma_is_fine_outside_a_tag() {
    assert_eq!(spec("['!a,b', hi!, !<tag:yaml.org,2002:str> 1] # !x,"), json!(["!a,b", "hi!", "1"]));
    assert_eq!(spec("|\n  [!x, z]\n"), "[!x, z]\n");
}

#[test]
fn escaped_backslash_may_precede_a_slash() {
    assert_eq!(spec(r#""a\\/b""#), r"a\/b");
    assert_refused(with_spec(r#""a\\\/b""#), 5, "remove the backslash");
}

#[test]
fn doubled_carriage_returns_add_no_lines() {
    assert_eq!(spec("|\r\r\n  a\r\r\n  b\r\r\n"), "a\nb\n");
}

#[test]
fn stray_byte_is_refused_in_a_value_but_not_in_a_comment() {
    assert_eq!(located(&read([b"# caf\xe9\n", object("a").as_bytes()].concat())), ["a@2"]);
    assert_refused([object("a").as_bytes(), b"spec: caf\xe9\n"].concat(), 5, "save the file as UTF-8");
}

#[test]
fn byte_order_mark_inside_a_document_is_refused() {
    assert_refused(object("a") + "\u{feff}spec: 1\n", 5, "byte order mark");
}

#[test]
fn common_mistakes_get_their_own_advice() {
    assert_refused(with_spec("\n\ta: 1\n"), 6, "indent with spaces");
    assert_refused(with_spec("{{ .Values.x }}\n"), 5, "render the template");
    assert_refused(with_spec("\n  a: 1\n  {{- if .Values.x }}\n  b: 2\n"), 7, "render the template");
    assert_refused(with_spec("\n  a: 1\n  b\n\n\n  c: 2\n"), 7, "could not find expected ':'");
    assert_refused(with_spec("\n  a: \u{1b}\n"), 6, "control character");
    assert_refused(object("a").replace("kind: ", "kind:\u{a0}"), 2, "no-break space");
    assert_refused(format!("```yaml\n{}```\n", object("a")), 1, "Markdown");
    assert_refused("{\n// note\n\"a\": 1}", 2, "JSON has no comments");
    assert_refused(with_spec("!!timestamp soon"), 5, "remove the tag");
    assert_refused(format!("%YAML 1.1\n---\n{}", object("a")), 1, "directive");
}

#[test]
fn no_message_shows_a_secret_value() {
    let values = [
        "*hunter2",
        "@hunter2",
        "\"hunter2\\q\"",
        "'hunter2",
        "!!int hunter2",
        "!!binary hunter2",
        "!hunter2!x a",
        "[!hunter2, a]",
        "a: hunter2",
        "[hunter2]",
        "{{hunter2}}",
        "hunter2",
        "1\n---hunter2",
        "1\n---\nhunter2",
    ];
    for value in values {
        let input = read(format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\ndata:\n  key: {value}\n"));
        assert_ne!(input.problems().count(), 0, "{value}");
        assert!(!format!("{input:?}").contains("hunter2"), "{input:?}");
    }
}
