//! Draws a definition as a Mermaid flowchart.

use std::path::PathBuf;

use anyhow::Result;
use tassel_engine::StepInfo;

use super::check;
use crate::terminal::{self, brief};

#[derive(clap::Args)]
pub struct Args {
    /// A definition, in YAML or JSON
    file: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    terminal::print(flowchart(check::compile(&args.file)?.outline()))
}

/// Steps whose children are alternatives or run side by side, so that no arrow joins them.
const UNORDERED: [&str; 6] = ["parallel", "listen", "switch", "group", "machine", "meanwhile"];
/// Parts of a step, which do not follow the step before them.
const PARTS: [&str; 13] = [
    "then",
    "else",
    "case",
    "branch",
    "state",
    "entry",
    "exit",
    "catch",
    "undo",
    "finally",
    "on_abort",
    "meanwhile",
    "vars",
];

struct Chart<'a> {
    steps: &'a [StepInfo],
    children: Vec<Vec<usize>>,
    lines: Vec<String>,
}

fn flowchart(steps: &[StepInfo]) -> String {
    let mut children = vec![Vec::new(); steps.len()];
    for (number, step) in steps.iter().enumerate() {
        if let Some(parent) = step.parent {
            children[parent as usize].push(number);
        }
    }
    let mut chart = Chart { steps, children, lines: vec!["flowchart TB".to_owned()] };
    chart.draw(0, 1);
    chart.draw_jumps();
    chart.lines.join("\n")
}

impl Chart<'_> {
    /// A step that holds others is a box around them.
    fn draw(&mut self, number: usize, depth: usize) {
        let (step, indent) = (&self.steps[number], "  ".repeat(depth));
        let id = step.id.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
        let label = escape(format!("{} {}{id}", step.kind, step.label).trim_end());
        let children = std::mem::take(&mut self.children[number]);
        if children.is_empty() {
            let waits = matches!(step.kind.as_str(), "receive" | "bookmark" | "sleep");
            let (open, close) = if waits { ("([", "])") } else { ("[", "]") };
            return self.lines.push(format!("{indent}s{number}{open}\"{label}\"{close}"));
        }
        self.lines.push(format!("{indent}subgraph s{number}[\"{label}\"]"));
        self.lines.push(format!("{indent}  direction TB"));
        let mut previous = None;
        for child in children {
            self.draw(child, depth + 1);
            let is_in_sequence =
                !UNORDERED.contains(&&*step.kind) && !PARTS.contains(&&*self.steps[child].kind);
            if is_in_sequence && let Some(previous) = previous.replace(child) {
                self.lines.push(format!("{indent}  s{previous} --> s{child}"));
            }
        }
        self.lines.push(format!("{indent}end"));
    }

    /// Each `goto` points to the state of that name in the nearest step that holds both.
    fn draw_jumps(&mut self) {
        let steps = self.steps;
        let ancestors = |number: usize| {
            std::iter::successors(Some(number), |&step| steps[step].parent.map(|parent| parent as usize))
        };
        let of_kind = |kind: &'static str| (0..steps.len()).filter(move |&number| steps[number].kind == kind);
        let mut states = std::collections::HashMap::new();
        for state in of_kind("state") {
            states.extend(ancestors(state).map(|holder| ((holder, &steps[state].label), state)));
        }
        for jump in of_kind("goto") {
            let target = ancestors(jump).find_map(|holder| states.get(&(holder, &steps[jump].label)));
            // Mermaid cannot draw an arrow from a step to a box around it.
            if let Some(target) = target.filter(|target| !ancestors(jump).any(|holder| holder == **target)) {
                self.lines.push(format!("  s{jump} -.-> s{target}"));
            }
        }
    }
}

/// Mermaid reads HTML, Markdown and its own syntax in labels, so all but plain characters become entities.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in brief(text).chars() {
        match c {
            c if c.is_alphanumeric() || " -.,()".contains(c) => escaped.push(c),
            c => escaped.push_str(&format!("#{};", u32::from(c))),
        }
    }
    // Its lexer takes any line with `direction TB` in it for that statement, even within quotes.
    escaped.replace("direction ", "direction#32;")
}

#[test]
fn markup_stays_text() {
    assert_eq!(escape("a\"]<b>`%%\n"), "a#34;#93;#60;b#62;#96;#37;#37;#92;n");
}
