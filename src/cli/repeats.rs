//! Groups messages that differ only in their object: the first is printed, and the rest are counted.

use std::collections::HashMap;

use super::console::counted;

/// Up to this many repeats are printed in full, since each has its own file and line.
const MAX_IN_FULL: usize = 2;
/// How many objects the summary of a group names.
const MAX_NAMED: usize = 3;

/// The messages printed so far, each with the similar messages that were held back.
#[derive(Default)]
pub struct Repeats {
    group_of_key: HashMap<String, usize>,
    /// The object of the first message, then the object and the text of each repeat.
    groups: Vec<(String, Vec<(String, String)>)>,
}

/// Splits `cause` into the first object that it names, and a key without that name or derived ones, such as a pod's.
fn split(cause: &str) -> (Option<&str>, String) {
    let is_object = |word: &&str| {
        word.split_once('/')
            .is_some_and(|(kind, _)| kind.chars().all(|c| c.is_ascii_lowercase() || c == '.' || c.is_ascii_digit()))
    };
    let subject = cause
        .split(' ')
        .filter(|word| !word.contains(".yaml:") && !word.contains(".yml:") && !word.contains(".json:"))
        .find(is_object)
        .map(|word| word.trim_end_matches([':', ',', ';']));
    let Some((before, after)) = subject.and_then(|subject| cause.split_once(subject)) else {
        return (None, cause.into());
    };
    let name = subject.and_then(|subject| subject.rsplit('/').next()).unwrap_or_default();
    let is_name = |word: &&str| word.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
    // Drop the `file:line: ` prefix.
    let before = if before.ends_with(": ") { "" } else { before };
    let words = after.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)).filter(|word| !word.is_empty());
    (subject, format!("{before} {}", Vec::from_iter(words.filter(|word| !is_name(word))).join(" ")))
}

impl Repeats {
    /// Whether to print `message` now.
    pub fn is_new(&mut self, message: &str) -> bool {
        self.is_new_at("", message, message)
    }

    /// Like `is_new`, where `cause` is the message without `place`, its file and line.
    pub fn is_new_at(&mut self, place: &str, cause: &str, message: &str) -> bool {
        let (subject, key) = split(cause);
        let (subject, next) = (subject.unwrap_or(place).to_owned(), self.groups.len());
        let group = *self.group_of_key.entry(key).or_insert(next);
        match self.groups.get_mut(group) {
            Some((_, repeats)) => repeats.push((subject, message.into())),
            None => self.groups.push((subject, Vec::new())),
        }
        group == next
    }

    /// The lines for the messages that were held back.
    pub fn take(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        for (first, repeats) in std::mem::take(self).groups {
            if repeats.len() <= MAX_IN_FULL {
                lines.extend(repeats.into_iter().map(|(_, message)| message));
                continue;
            }
            let named = Vec::from_iter(repeats.iter().take(MAX_NAMED).map(|(subject, _)| subject.as_str())).join(", ");
            let more = if repeats.len() > MAX_NAMED { ", …" } else { "" };
            lines.push(format!(
                "as for {first}, so for {} ({} in all): {named}{more}",
                counted(repeats.len(), "more object"),
                repeats.len() + 1
            ));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_cause_is_held_back() {
        let mut repeats = Repeats::default();
        let mut tell = |text: String| repeats.is_new(&text);
        let denied =
            |n| format!(r#"dir/{n}.yaml:1: secret/s{n} in namespace a: secrets "s{n}" is forbidden (pod s{n}-x{n})"#);
        assert_eq!((0..200).filter(|n| tell(denied(*n))).count(), 1);
        assert!(tell("service/a: port 80 is taken".into()) && tell("service/b: port 81 is taken".into()));
        assert!(!tell("service/c: port 81 is taken".into()));
        let summary = "as for secret/s0, so for 199 more objects (200 in all): secret/s1, secret/s2, secret/s3, …";
        assert_eq!(repeats.take(), [summary, "service/c: port 81 is taken"]);
    }
}
