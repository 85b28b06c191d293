//! One cause that hits many objects is told once, with a count.

use std::collections::HashMap;

use super::console::counted;

/// So many repeats are told in full after all, since each has its own file and line.
const FEW: usize = 2;
const NAMED: usize = 3;

/// Messages that have been told, with those like them that are held back.
#[derive(Default)]
pub struct Repeats {
    places: HashMap<String, usize>,
    /// The subject of the first, and the subject and the text of each repeat.
    groups: Vec<(String, Vec<(String, String)>)>,
}

/// The first object that `cause` names, and the rest of it without that name or one made of it, such as a pod's.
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
    // What goes before the object is its place.
    let before = if before.ends_with(": ") { "" } else { before };
    let words = after.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)).filter(|word| !word.is_empty());
    (subject, format!("{before} {}", Vec::from_iter(words.filter(|word| !is_name(word))).join(" ")))
}

impl Repeats {
    /// Whether `message` is to be told now. `cause` is the message without its `place`.
    pub fn is_new(&mut self, place: &str, cause: &str, message: &str) -> bool {
        let (subject, likeness) = split(cause);
        let (subject, next) = (subject.unwrap_or(place).to_owned(), self.groups.len());
        let group = *self.places.entry(likeness).or_insert(next);
        match self.groups.get_mut(group) {
            Some((_, repeats)) => repeats.push((subject, message.into())),
            None => self.groups.push((subject, Vec::new())),
        }
        group == next
    }

    /// What is left to tell.
    pub fn take(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        for (first, repeats) in std::mem::take(self).groups {
            if repeats.len() <= FEW {
                lines.extend(repeats.into_iter().map(|(_, message)| message));
                continue;
            }
            let named = Vec::from_iter(repeats.iter().take(NAMED).map(|(subject, _)| subject.as_str())).join(", ");
            let more = if repeats.len() > NAMED { ", …" } else { "" };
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
        let mut tell = |text: String| repeats.is_new("", &text, &text);
        let denied =
            |n| format!(r#"dir/{n}.yaml:1: secret/s{n} in namespace a: secrets "s{n}" is forbidden (pod s{n}-x{n})"#);
        assert_eq!((0..200).filter(|n| tell(denied(*n))).count(), 1);
        assert!(tell("service/a: port 80 is taken".into()) && tell("service/b: port 81 is taken".into()));
        assert!(!tell("service/c: port 81 is taken".into()));
        let summary = "as for secret/s0, so for 199 more objects (200 in all): secret/s1, secret/s2, secret/s3, …";
        assert_eq!(repeats.take(), [summary, "service/c: port 81 is taken"]);
    }
}
