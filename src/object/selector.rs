//! Label selectors, as `kubectl -l` takes them.

use std::str::FromStr;

use super::identity::ParseError;

/// A label selector: requirements such as `app=web`, `tier!=db`, `env in (a,b)` or `!legacy`, joined by commas.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{text}")]
pub struct Selector {
    text: String,
    requirements: Vec<(String, Operator)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Operator {
    Present,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Selector {
    pub(crate) fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.requirements.iter().all(|(key, operator)| {
            let value = label(key);
            let among = |values: &[String]| values.iter().any(|listed| Some(listed.as_str()) == value);
            let number = value.and_then(|value| value.parse::<i64>().ok());
            match operator {
                Operator::Present => value.is_some(),
                Operator::Absent => value.is_none(),
                Operator::In(values) => among(values),
                Operator::NotIn(values) => !among(values),
                Operator::Above(bound) => number.is_some_and(|number| number > *bound),
                Operator::Below(bound) => number.is_some_and(|number| number < *bound),
            }
        })
    }
}

impl FromStr for Selector {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut in_list = false;
        let parts = text.split(|c| {
            in_list = c == '(' || (in_list && c != ')');
            c == ',' && !in_list
        });
        let parse = |part: &str| {
            requirement(part.trim()).ok_or_else(|| {
                ParseError(format!("cannot read {part:?}: expected KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY or !KEY"))
            })
        };
        Ok(Self { text: text.into(), requirements: parts.map(parse).collect::<Result<_, _>>()? })
    }
}

fn requirement(text: &str) -> Option<(String, Operator)> {
    let is_value = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let (negated, text) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest.trim_start()));
    let (key, rest) = text.split_at(text.find(|c| !is_value(c) && c != '/').unwrap_or(text.len()));
    let rest = rest.trim_start();
    let values = |list: &str| {
        list.split(',')
            .map(|value| Some(value.trim().to_owned()).filter(|v| v.chars().all(is_value)))
            .collect::<Option<_>>()
    };
    let list = |rest: &str| values(rest.trim_start().strip_prefix('(')?.strip_suffix(')')?);
    let operator =
        ["!=", "==", "=", ">", "<", "notin", "in", ""].into_iter().find(|operator| rest.starts_with(operator))?;
    let test = match (negated, operator, &rest[operator.len()..]) {
        (true, "", "") => Operator::Absent,
        (false, "", "") => Operator::Present,
        (false, "=" | "==", value) => Operator::In(values(value)?),
        (false, "!=", value) => Operator::NotIn(values(value)?),
        (false, "in", values) => Operator::In(list(values)?),
        (false, "notin", values) => Operator::NotIn(list(values)?),
        (false, ">", bound) => Operator::Above(bound.trim().parse().ok()?),
        (false, "<", bound) => Operator::Below(bound.trim().parse().ok()?),
        _ => return None,
    };
    (!key.is_empty()).then(|| (key.to_owned(), test))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_mean_what_they_mean_to_kubectl() {
        let label = |key: &str| [("app", "web"), ("x.io/n", "3")].iter().find(|(k, _)| *k == key).map(|(_, v)| *v);
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(label);
        for yes in ["app=web", "app == web", "app", "!tier", "tier!=db", "app in (db, web),x.io/n>2", "tier notin (a)"]
        {
            assert!(matches(yes), "{yes}");
        }
        for no in ["app=db", "app=", "!app", "app=web,tier", "app notin (web)", "x.io/n<3"] {
            assert!(!matches(no), "{no}");
        }
        for bad in ["", "=web", "app=web,", "app in web", "!app=web", "app=a b", "app=web&x=1", "app in (a"] {
            assert!(bad.parse::<Selector>().is_err(), "{bad}");
        }
    }
}
