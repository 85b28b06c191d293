//! What holds for any input. The seed is fixed; `PROPTEST_CASES` makes a run longer.

use std::{fs, sync::LazyLock};

use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::{Value, json};

use super::{Input, kubectl_cases, messages, object, read, values};

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "\n", "\n", "\n  ", "\n- ", " ", " ", "\t", "\r", ": ", ":", ",", ", ", "[", "[", "]", "{", "}", "? ", "?", "- ", "#",
    "!", "!x", "!!str", "!!binary ", "!<", ">", "%41", "&a ", "*a", "<<: ", "|", "|+", ">-", "|2", "'", "\"", "\\", "\\u",
    "\n---\n", "\n...\n", "\n%TAG ! a\n", "a", "1", "0x", "_", ".", "é", "\u{feff}", "\u{85}", "\u{2028}", "\0", "~",
    "\nitems: ", "\nkind: List\n",
];

const STARTS: &[&[u8]] = &[b"", b"\xff\xfe", b"\xef", b"{"];

static SAMPLES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let texts = kubectl_cases::cases().into_iter().filter_map(|path| fs::read_to_string(path).ok());
    texts.filter(|text| text.len() < 500 && !text.contains(['\r', '\u{feff}'])).collect()
});

fn soup(most: usize) -> impl Strategy<Value = String> {
    vec(select(TOKENS), 0..most).prop_map(|tokens| tokens.concat())
}

/// Token soup by itself, as the value in an object, or spliced into a sample.
fn text() -> impl Strategy<Value = String> {
    let spliced =
        (select(SAMPLES.as_slice()), any::<Index>(), 0..4_usize, soup(4)).prop_map(|(text, at, cut, soup)| {
            let at = at.index(text.len());
            text.chars().take(at).chain(soup.chars()).chain(text.chars().skip(at + cut)).collect()
        });
    prop_oneof![
        soup(24),
        soup(8).prop_map(|soup| format!("{}spec: {soup}", object("a"))),
        soup(8).prop_map(|soup| format!("{}spec: [{soup}]", object("a"))),
        spliced,
    ]
}

fn json_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[ -~é😀\n]{0,8}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map("[ -~]{0,4}", inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn outcome(input: &Input) -> (Vec<Value>, Vec<Option<usize>>, Vec<String>) {
    (values(input), input.objects().map(|(_, origin)| origin.line).collect(), messages(input))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3659), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gives_bounded_output_and_lines_within_it(texts in vec(text(), 16)) {
        for text in texts {
            let input = read(&text);
            let output = json!(values(&input)).to_string().len() + messages(&input).concat().len();
            prop_assert!(output <= 300 + 100 * text.len(), "{text:?}");
            let lines = text.split(['\n', '\r', '\u{85}', '\u{2028}']).count() + 1;
            for problem in input.problems() {
                prop_assert!(problem.origin.line.is_some_and(|line| (1..=lines).contains(&line)), "{text:?}: {problem}");
            }
        }
    }

    #[test]
    fn any_bytes_yield_no_object(start in select(STARTS), bytes in vec(any::<u8>(), 0..64)) {
        prop_assert_eq!(read([start, &bytes].concat()).objects().count(), 0);
    }

    #[test]
    fn line_endings_and_encodings_change_nothing(text in text()) {
        let text = text.replace(['\r', '\u{feff}'], "");
        let expected = outcome(&read(&text));
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        prop_assert_eq!(&outcome(&read(&windows)), &expected);
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let utf16: Vec<u8> = windows.encode_utf16().flat_map(to_bytes).collect();
            prop_assert_eq!(&outcome(&read(utf16)), &expected);
        }
    }

    #[test]
    fn json_reads_back_as_json_and_as_yaml(spec in json_value()) {
        let object = json!({"apiVersion": "v1", "kind": "Sample", "metadata": {"name": "a"}, "spec": spec});
        for text in [object.to_string(), format!("---\n{object:#}")] {
            prop_assert_eq!(&values(&read(text)), std::slice::from_ref(&object));
        }
    }

    #[test]
    fn nothing_above_a_separator_hides_the_object_below(text in text()) {
        let input = read(format!("#\n{text}\n---\n{}", object("last")));
        prop_assert_eq!(values(&input).pop().map(|last| last["metadata"]["name"].clone()), Some(json!("last")));
    }
}
