//! Finds the values of the Secrets that a run knows, in any text or object.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

use super::secret::{self, MASK, Side};

/// Anything shorter is too likely to be a common word or a number.
const SHORTEST: usize = 8;
/// In an object, a line of a longer value counts only from this length. Files share lines such as `enabled: true`.
const SHORTEST_LINE: usize = 32;
/// A longer spelling is known by this many of its first bytes, which keeps the matcher small. Its whole length
/// is masked from there, so a value that is quoted in part takes some of the text after it along.
const HEAD: usize = 512;

/// What there is to mask, and what must stay readable.
#[derive(Default)]
pub(crate) struct Known {
    values: HashSet<String>,
    /// Names, keys and images, each followed by a NUL. A value that is part of one is no secret.
    names: String,
}

impl Known {
    /// Takes the names, keys and images of `object`, and its values if it is a Secret.
    pub fn add(&mut self, object: &Value) {
        if object["kind"] == "Secret" && object["apiVersion"] == "v1" {
            self.values.extend(secret::values(object));
        }
        self.add_names(object);
    }

    pub fn add_names(&mut self, value: &Value) {
        value.as_array().into_iter().flatten().for_each(|item| self.add_names(item));
        for (key, field) in value.as_object().into_iter().flatten() {
            self.names.extend([key, "\0"]);
            match (key.as_str(), field) {
                ("name" | "namespace" | "image", Value::String(name)) => self.names.extend([name, "\0"]),
                // An entry that is called `name` is data like any other.
                ("data" | "stringData", Value::Object(data)) => {
                    self.names.extend(data.keys().flat_map(|key| [key, "\0"]));
                }
                _ => self.add_names(field),
            }
        }
    }
}

type Source = Box<dyn FnOnce(&mut Known) + Send>;

#[derive(Default)]
struct State {
    unread: Vec<Source>,
    known: Known,
    matcher: Option<Arc<Matcher>>,
}

/// The one matcher of a run, which its clones share. It does no work until there is something to mask.
#[derive(Clone, Default)]
pub(crate) struct Masker(Arc<Mutex<State>>);

impl Masker {
    /// Adds `source`, which is read at the next use.
    pub fn learn(&self, source: impl FnOnce(&mut Known) + Send + 'static) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).unread.push(Box::new(source));
    }

    pub fn learn_values(&self, values: Vec<String>) {
        self.learn(|known| known.values.extend(values));
    }

    fn read<T>(&self, then: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let before = state.known.values.len();
        for source in std::mem::take(&mut state.unread) {
            source(&mut state.known);
        }
        if state.known.values.len() != before {
            state.matcher = None;
        }
        then(&mut state)
    }

    fn matcher(&self) -> Arc<Matcher> {
        self.read(|state| state.matcher.get_or_insert_with(|| Arc::new(Matcher::new(&state.known))).clone())
    }

    pub fn knows(&self, value: &str) -> bool {
        self.read(|state| state.known.values.contains(value))
    }

    /// Masks a message, a log or a chart's notes.
    pub fn text(&self, text: &str) -> String {
        replace(text, self.matcher().find(text, Medium::Message), |_| MASK.into())
    }

    /// Masks an object, or a part of one.
    pub fn object(&self, value: &Value) -> Value {
        self.matcher().mask(value, None, Side::After)
    }

    /// Masks one `side` of a change. Where the `other` has another value, the mask says so.
    pub fn side(&self, value: &Value, other: Option<&Value>, side: Side) -> Value {
        self.matcher().mask(value, other, side)
    }

    pub fn occurs_in(&self, value: &Value) -> bool {
        !self.matcher().patterns.is_empty() && self.object(value) != *value
    }

    /// The known values in an object, as it spells them.
    pub fn found_in(&self, value: &Value) -> Vec<String> {
        let (matcher, mut found) = (self.matcher(), Vec::new());
        for text in secret::texts(value) {
            found.extend(matcher.find(&text, Medium::Object).into_iter().map(|span| text[span].to_owned()));
        }
        found
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Medium {
    Message,
    Object,
}

#[derive(Default)]
struct Pattern {
    /// Of the whole spelling.
    length: usize,
    counts_in_objects: bool,
    is_in_a_name: bool,
}

struct Matcher {
    /// `None` if there is too much to search for. Everything is then masked.
    searcher: Option<AhoCorasick>,
    patterns: Vec<Pattern>,
}

impl Matcher {
    fn new(known: &Known) -> Self {
        let mut heads = HashMap::<Vec<u8>, Pattern>::new();
        for value in &known.values {
            let secret::Spellings { whole, lines } = secret::spellings(value, HEAD);
            for (spellings, shortest_in_objects) in [(whole, SHORTEST), (lines, SHORTEST_LINE)] {
                for spelling in spellings.iter().filter(|spelling| spelling.len() >= SHORTEST) {
                    let pattern = heads.entry(spelling.bytes().take(HEAD).collect()).or_default();
                    pattern.length = pattern.length.max(spelling.len());
                    pattern.counts_in_objects |= spelling.len() >= shortest_in_objects;
                }
            }
        }
        let (heads, mut patterns): (Vec<_>, Vec<_>) = heads.into_iter().unzip();
        // The other kinds of automaton take longer to build than a run's searches save.
        let searcher =
            AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).dense_depth(1).build(heads).ok();
        for found in searcher.iter().flat_map(|searcher| searcher.find_overlapping_iter(&known.names)) {
            patterns[found.pattern().as_usize()].is_in_a_name = true;
        }
        Self { searcher, patterns }
    }

    /// What to mask in `text`, in order. Values that overlap or touch are one span.
    fn find(&self, text: &str, medium: Medium) -> Vec<Range<usize>> {
        let Some(searcher) = &self.searcher else { return Vec::from_iter(Some(0..text.len())) };
        let mut spans = Vec::new();
        for found in searcher.find_overlapping_iter(text) {
            let pattern = &self.patterns[found.pattern().as_usize()];
            if !pattern.is_in_a_name && (medium == Medium::Message || pattern.counts_in_objects) {
                let end = (found.start() + pattern.length..text.len()).find(|&end| text.is_char_boundary(end));
                spans.push(found.start()..end.unwrap_or(text.len()));
            }
        }
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, span| {
            let touches = next.start <= span.end;
            if touches {
                span.end = span.end.max(next.end);
            }
            touches
        });
        spans
    }

    fn mask(&self, value: &Value, other: Option<&Value>, side: Side) -> Value {
        match value {
            _ if self.patterns.is_empty() => value.clone(),
            Value::Object(fields) => {
                let theirs = |key: &str| other?.get(key);
                fields.iter().map(|(key, field)| (key.clone(), self.mask(field, theirs(key), side))).collect()
            }
            Value::Array(items) => {
                let others = other.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
                let named = HashMap::<_, _>::from_iter(others.iter().filter_map(|it| Some((it["name"].as_str()?, it))));
                let theirs = |index: usize| match items[index]["name"].as_str() {
                    Some(name) => named.get(name).copied(),
                    None => others.get(index).filter(|_| others.len() == items.len()),
                };
                (0..items.len()).map(|index| self.mask(&items[index], theirs(index), side)).collect()
            }
            Value::String(text) => self.mask_text(text, other.and_then(Value::as_str), side).into(),
            Value::Number(number) if !self.find(&number.to_string(), Medium::Object).is_empty() => MASK.into(),
            _ => value.clone(),
        }
    }

    fn mask_text(&self, text: &str, other: Option<&str>, side: Side) -> String {
        let (spans, changed) = (self.find(text, Medium::Object), || format!("{MASK} ({side})"));
        let Some(other) = other.filter(|other| *other != text) else { return replace(text, spans, |_| MASK.into()) };
        let theirs = HashSet::<_>::from_iter(self.find(other, Medium::Object).into_iter().map(|span| &other[span]));
        // A field that gets a secret value may have had an earlier one, which no Secret holds any more.
        if side == Side::Before && spans.is_empty() && !theirs.is_empty() && text.lines().count() == 1 {
            return changed();
        }
        replace(text, spans, |found| if theirs.contains(found) { MASK.into() } else { changed() })
    }
}

fn replace(text: &str, spans: Vec<Range<usize>>, mask: impl Fn(&str) -> String) -> String {
    let (mut masked, mut start) = (String::new(), 0);
    for span in spans {
        masked.extend([&text[start..span.start], &mask(&text[span.clone()])]);
        start = span.end;
    }
    masked + &text[start..]
}

#[cfg(test)]
mod tests {
    use base64::{Engine, engine::general_purpose::STANDARD};
    use serde_json::json;

    use super::*;

    const FILE: &str = "enabled: true\ntoken: 0123456789abcdefghijklmnopqrstuvwxyz\n";

    fn masker(values: &[&str]) -> Masker {
        let data = Value::from_iter(values.iter().enumerate().map(|(n, it)| (n.to_string(), STANDARD.encode(it))));
        let objects = [
            json!({"apiVersion": "v1", "kind": "Secret", "data": data}),
            json!({"metadata": {"name": "shop-frontend"}, "data": {"admin-password": "", "name": "swordfish"}}),
            json!({"containers": [{"image": "postgres:16"}]}),
        ];
        let masker = Masker::default();
        masker.learn(move |known| objects.iter().for_each(|object| known.add(object)));
        masker
    }

    #[test]
    fn a_message_loses_the_values_that_are_neither_short_nor_part_of_a_name() {
        let long = String::from_iter((0..HEAD).map(|n| format!("é{n:03}")));
        for (values, text, masked) in [
            (&["swordfish"][..], "u:swordfish@db, c3dvcmRmaXNo", "u:***@db, ***"),
            (&["p@ss \"word\"\n"], r#"p@ss "word" or p%40ss+%22word%22%0A or p@ss \"word\"\n"#, "*** or *** or ***"),
            (&["admin", "1234567"], "{.data.admin-password} 1234567", "{.data.admin-password} 1234567"),
            (&["password", "frontend", "postgres"], "password frontend postgres", "password frontend postgres"),
            (&["postgres-1"], "postgres-1", "***"),
            (&["abcd-efgh", "efgh-ijkl"], "abcd-efgh-ijkl, abcd-efghabcd-efgh", "***, ***"),
            (&[FILE], "cannot parse enabled: true", "cannot parse ***"),
            (&[&long], &format!("a {long} b"), "a *** b"),
            (&[&long], &long[..HEAD + 3], "***"),
            (&[], "nothing", "nothing"),
        ] {
            assert_eq!(masker(values).text(text), masked);
        }
    }

    #[test]
    fn a_change_shows_which_values_differ() {
        let masker = masker(&["swordfish", "barracuda", "12345678", FILE]);
        let env = |name, value| json!({"name": name, "value": value});
        for (before, after, masked) in [
            (json!("a swordfish"), json!("b swordfish"), json!(["a ***", "b ***"])),
            (json!("a swordfish"), json!("a barracuda"), json!(["a *** (before)", "a *** (after)"])),
            (json!("forgotten"), json!("barracuda"), json!(["*** (before)", "*** (after)"])),
            (json!("swordfish"), json!("plain"), json!(["*** (before)", "plain"])),
            (json!({"pin": 12_345_678}), json!({}), json!([{"pin": "***"}, {}])),
            (json!("enabled: true"), json!("x"), json!(["enabled: true", "x"])),
            (json!(FILE), json!(FILE.replace("true", "no")), json!(["*** (before)\n", "enabled: no\n*** (after)\n"])),
            (
                json!([env("A", "a"), env("B", "swordfish")]),
                json!([env("B", "swordfish"), env("A", "a")]),
                json!([[env("A", "a"), env("B", "***")], [env("B", "***"), env("A", "a")]]),
            ),
        ] {
            let sides = [(&before, &after, Side::Before), (&after, &before, Side::After)];
            assert_eq!(json!(sides.map(|(value, other, side)| masker.side(value, Some(other), side))), masked);
        }
    }

    #[test]
    fn the_matcher_is_built_at_its_first_use_and_again_only_for_a_new_value() {
        Masker::default().learn(|_| unreachable!());
        let masker = masker(&["swordfish"]);
        let first = masker.matcher();
        masker.learn_values(vec![STANDARD.encode("swordfish")]);
        assert!(Arc::ptr_eq(&first, &masker.clone().matcher()));
        masker.learn_values(vec![STANDARD.encode("barracuda")]);
        assert_eq!(masker.text("swordfish, barracuda"), "***, ***");
    }
}
