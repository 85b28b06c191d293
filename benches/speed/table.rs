//! Results as Markdown.

use crate::{
    results::{Section, time},
    tool::Tool,
};

const HEAD: &str = "| step | tool | time | times bare | requests | peak memory |\n|---|---|--:|--:|--:|--:|";

pub fn markdown(sections: &[Section]) -> String {
    sections.iter().map(table).collect::<Vec<_>>().join("\n")
}

fn table(section: &Section) -> String {
    let mut text = format!("### {}\n\n{HEAD}\n", section.title);
    for (&(step, tool), runs) in &section.rows {
        let cost = runs.median();
        let range = runs.range().map(|(fastest, slowest)| format!(" ({} to {})", time(fastest), time(slowest)));
        let bare = section.rows.get(&(step, Tool::Bare));
        let ratio = bare.map(|bare| format!("{:.2}", cost.seconds / bare.median().seconds));
        text += &format!(
            "| {step} | {tool} | {}{} | {} | {} | {:.0} MB |\n",
            time(cost.seconds),
            range.unwrap_or_default(),
            ratio.unwrap_or_default(),
            cost.requests,
            runs.peak_bytes() as f64 / 1e6,
        );
    }
    text
}
