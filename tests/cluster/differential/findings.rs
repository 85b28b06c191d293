//! Differences, grouped so that each group is one thing to mend.

use std::{collections::BTreeMap, fmt};

use super::{meaning::Edit, stored::differences};
use crate::rig::*;

#[derive(Default)]
pub struct Findings(BTreeMap<String, Group>);

struct Group {
    count: usize,
    shortest: String,
}

impl Findings {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, edit: Edit, heading: &str, detail: &str) {
        let Edit { previous, manifest } = edit;
        let example = format!("  previous: {previous}\n  manifest: {manifest}\n  {detail}");
        let heading = format!("{}: {heading}", manifest["kind"].as_str().unwrap());
        let group = self.0.entry(heading).or_insert_with(|| Group { count: 0, shortest: example.clone() });
        group.count += 1;
        if example.len() < group.shortest.len() {
            group.shortest = example;
        }
    }

    /// Adds an error, under its words without the object's name, the values and the numbers.
    pub fn add_error(&mut self, edit: Edit, what: &str, error: &str) {
        let words: String = error.split('"').step_by(2).collect();
        let words: String =
            words.chars().filter(|letter| !letter.is_ascii_digit() && *letter != '\n').take(140).collect();
        self.add(edit, &format!("{what}: {words}"), &format!("error: {error}"));
    }

    /// Adds each field in which what we stored differs from one of the `others`: the first. The rest are only shown.
    pub fn compare(&mut self, edit: Edit, what: &str, ours: &Value, others: &[(&str, &Value)]) {
        for pointer in differences(ours, others[0].1) {
            let steps = pointer.split('/').map(|step| if step.parse::<usize>().is_ok() { "*" } else { step });
            let values = [&[("ours", ours)], others].concat().into_iter().map(|(whose, object)| {
                format!("{whose}: {}", object.pointer(&pointer).map_or("absent".to_owned(), Value::to_string))
            });
            let heading = format!("{what} {}", Vec::from_iter(steps).join("/"));
            self.add(edit, &heading, &Vec::from_iter(values).join("\n  "));
        }
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, Group { count, shortest }) in &self.0 {
            writeln!(f, "{count} x {heading}\n{shortest}\n")?;
        }
        Ok(())
    }
}
