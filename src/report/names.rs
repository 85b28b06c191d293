//! Messages name an option between backticks, as `deletion.force` or `adopt = All`. A caller may have other names.

use std::sync::Arc;

type Rename = dyn Fn(&str, Option<&str>) -> Option<String> + Send + Sync;

/// The caller's names for options, if it has any.
#[derive(Clone, Default)]
pub(crate) struct OptionNames(pub Option<Arc<Rename>>);

impl OptionNames {
    pub fn reword(&self, message: &mut String) {
        let Some(rename) = self.0.as_ref().filter(|_| message.contains('`')) else { return };
        let (mut reworded, mut rest) = (String::new(), message.as_str());
        while let Some((before, after)) = rest.split_once('`') {
            reworded.push_str(before);
            let renamed = after.split_once('`').and_then(|(mention, tail)| {
                let (option, value) = mention.split_once(" = ").map_or((mention, None), |(a, b)| (a, Some(b)));
                Some((rename(option, value)?, tail))
            });
            let (text, tail) = renamed.unwrap_or(("`".into(), after));
            reworded.push_str(&text);
            rest = tail;
        }
        *message = reworded + rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_options_that_the_caller_knows_are_renamed() {
        let names = OptionNames(Some(Arc::new(|option, value| {
            (option == "limit").then(|| format!("--limit={}", value.unwrap_or("N")))
        })));
        let mut message = "a stray ` and `kubectl get`; raise `limit`, now `limit = 3`".to_owned();
        names.reword(&mut message);
        assert_eq!(message, "a stray ` and `kubectl get`; raise --limit=N, now --limit=3");
    }
}
