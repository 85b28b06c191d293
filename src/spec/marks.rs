//! The keys under `kubectl-applyset/` that people put on objects. One that is misspelt must not pass for none.

use super::keys;

const PREFIX: &str = "kubectl-applyset/";
const SWITCHES: [&str; 3] = [keys::SKIP, keys::KEEP, keys::RECREATE];
const TEXTS: [&str; 3] = [keys::IGNORE_FIELDS, keys::READY_WHEN, keys::FAILED_WHEN];

/// What is wrong with the first of `marks`, labels or annotations, that has no meaning here.
pub(crate) fn unknown_mark<'a>(mut marks: impl Iterator<Item = (&'a str, &'a str)>) -> Option<String> {
    marks.find_map(|(key, value)| {
        let is_ours = key.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX));
        let is_written_by_us =
            [keys::CREATED_FOR, keys::MASKED, keys::SOURCE].contains(&key) || keys::ON_PARENT.contains(&key);
        if SWITCHES.contains(&key) {
            let is_known = ["true", "false"].iter().any(|word| value.eq_ignore_ascii_case(word));
            (!is_known).then(|| format!("{key} is {value:?}, and must be \"true\" or \"false\""))
        } else {
            let known = || [SWITCHES, TEXTS].concat().join(", ").replace(PREFIX, "");
            let is_unknown = is_ours && !is_written_by_us && !TEXTS.contains(&key);
            is_unknown.then(|| format!("the key {key} is not known (under {PREFIX} there are {})", known()))
        }
    })
}
