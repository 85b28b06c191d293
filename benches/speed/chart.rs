//! Times as an SVG bar chart: a panel for each section, with a linear scale of its own.

use crate::{
    results::{Section, time},
    tool::Tool,
};

const WIDTH: usize = 760;
const MARGIN: usize = 16;
const BARS_START: usize = 230;
const LONGEST_BAR: f64 = 460.0;
const ROW: usize = 20;
const GAP: usize = 10;

pub fn svg(sections: &[Section]) -> String {
    let mut chart = Chart { elements: Vec::new(), y: 0 };
    sections.iter().for_each(|section| chart.panel(section));
    let (height, elements) = (chart.y + MARGIN, chart.elements.join("\n"));
    // A background of its own keeps it legible on a dark page.
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"
 font-family="sans-serif" font-size="13" fill="#1f2328" role="img">
<title>Time of each step; shorter is better</title>
<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>
{elements}
</svg>
"##
    )
}

struct Chart {
    elements: Vec<String>,
    /// The baseline of the current row.
    y: usize,
}

impl Chart {
    fn panel(&mut self, section: &Section) {
        self.y += ROW + GAP;
        self.text(MARGIN, r#" font-size="15" font-weight="bold""#, &section.title);
        let longest = section.rows.values().map(|runs| runs.median().seconds).fold(0.0, f64::max);
        let mut last_step = None;
        for (&(step, tool), runs) in &section.rows {
            self.y += ROW;
            if last_step.replace(step) != Some(step) {
                self.y += GAP;
                self.text(MARGIN, "", &step.to_string());
            }
            let seconds = runs.median().seconds;
            self.bar(tool, (seconds / longest * LONGEST_BAR).ceil() as usize, &time(seconds));
        }
    }

    fn bar(&mut self, tool: Tool, length: usize, label: &str) {
        let colour = match tool {
            Tool::Bare => "#1a7f37",
            Tool::Baseline | Tool::Kubectl => "#8c959f",
            Tool::Helm => "#c6ccd2",
            Tool::Applyset | Tool::Atomic | Tool::Plan | Tool::Chart => "#0969da",
        };
        self.text(BARS_START - 8, r#" text-anchor="end""#, &tool.to_string());
        let top = self.y - 12;
        self.elements
            .push(format!(r#"<rect x="{BARS_START}" y="{top}" width="{length}" height="15" fill="{colour}"/>"#));
        self.text(BARS_START + length + 6, "", label);
    }

    fn text(&mut self, x: usize, attributes: &str, text: &str) {
        self.elements.push(format!(r#"<text x="{x}" y="{}"{attributes}>{text}</text>"#, self.y));
    }
}
