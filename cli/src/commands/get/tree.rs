//! The steps that are running, as a tree, each with what it waits for.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use console::style;
use tassel_client::api::{GetInstanceResponse, Step, Wait, WaitKind};

use crate::show;
use crate::terminal::{brief, plain};

/// A loop may have thousands of rounds at one step.
const NOTES_PER_STEP: usize = 5;

#[derive(Default)]
struct Branch {
    runs: u32,
    notes: Vec<String>,
    children: BTreeSet<u32>,
}

struct Tree<'a> {
    steps: &'a [Step],
    branches: BTreeMap<u32, Branch>,
}

pub fn draw(steps: &[Step], state: &GetInstanceResponse, unserved: &HashSet<String>) -> Vec<String> {
    let mut tree = Tree { steps, branches: BTreeMap::new() };
    for active in &state.active_steps {
        tree.branch(active.step).runs = active.count;
    }
    for incident in &state.incidents {
        let fault = incident.error.as_ref().map(show::fault).unwrap_or_default();
        let note = style(format!("incident {}: {fault}", incident.id)).red();
        tree.branch(incident.step).notes.push(note.to_string());
    }
    for wait in &state.waits {
        tree.branch(wait.step).notes.push(style(describe(wait, unserved)).yellow().to_string());
    }
    let mut lines = Vec::new();
    tree.draw(0, "", "", &mut lines);
    lines
}

impl Tree<'_> {
    /// Adds the step and all that enclose it.
    fn branch(&mut self, number: u32) -> &mut Branch {
        let mut child = number;
        while let Some(parent) = self.steps.get(child as usize).and_then(|step| step.parent)
            && self.branches.entry(parent).or_default().children.insert(child)
        {
            child = parent;
        }
        self.branches.entry(number).or_default()
    }

    fn draw(&self, number: u32, lead: &str, indent: &str, lines: &mut Vec<String>) {
        let (Some(step), Some(branch)) = (self.steps.get(number as usize), self.branches.get(&number)) else {
            return;
        };
        let parts = [
            Some(plain(&step.kind).into_owned()),
            show::unless_empty(&step.label).map(brief),
            show::unless_empty(&step.id).map(|id| format!("#{}", plain(id))),
            (branch.runs > 1).then(|| format!("×{}", branch.runs)),
            (number > 0).then(|| style(format!("(line {})", step.line)).dim().to_string()),
        ];
        lines.push(format!("{lead}{}", parts.into_iter().flatten().collect::<Vec<_>>().join(" ")));

        let rail = if branch.children.is_empty() { "  " } else { "│ " };
        lines.extend(branch.notes.iter().take(NOTES_PER_STEP).map(|note| format!("{indent}{rail}{note}")));
        if branch.notes.len() > NOTES_PER_STEP {
            lines.push(format!("{indent}{rail}and {} more", branch.notes.len() - NOTES_PER_STEP));
        }
        for child in &branch.children {
            let (fork, rail) =
                if branch.children.last() == Some(child) { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            self.draw(*child, &format!("{indent}{fork}"), &format!("{indent}{rail}"), lines);
        }
    }
}

fn describe(wait: &Wait, unserved: &HashSet<String>) -> String {
    let (name, since) = (plain(&wait.name), show::time(wait.start_time).unwrap_or_default());
    let mut text = match (wait.kind(), &wait.key) {
        (WaitKind::Timer, _) => {
            return format!("waits until {}", show::time(wait.due_time).unwrap_or_default());
        }
        (WaitKind::Queue, Some(key)) => format!("waits for a message on {name} with key {}", plain(key)),
        (WaitKind::Queue, None) => format!("waits for a message on {name}"),
        (kind, _) => format!("waits for {} {name}", show::word(kind.as_str_name())),
    };
    text += &format!(" since {since}");
    if wait.attempt > 1 {
        text += &format!(", attempt {}", wait.attempt);
    }
    if wait.lost_deliveries > 0 {
        text += &format!(", lost deliveries: {}", wait.lost_deliveries);
    }
    if let Some(time) = show::time(wait.redelivery_time) {
        text += &format!(", next delivery at {time}");
    }
    if let Some(time) = show::time(wait.cancel_deadline) {
        text += &format!("; cancelled, waits for the result until {time}");
    }
    if wait.kind() == WaitKind::Task && unserved.contains(&wait.name) {
        text += "; no worker serves this task";
    }
    text
}

#[test]
fn only_the_running_steps_are_drawn() {
    let step = |parent, kind: &str, line| Step { parent, kind: kind.into(), line, ..Step::default() };
    let steps = [
        step(None, "workflow", 1),
        step(Some(0), "log", 2),
        step(Some(0), "parallel", 3),
        step(Some(2), "task", 4),
        step(Some(2), "bookmark", 5),
    ];
    let wait =
        |step, kind: WaitKind| Wait { step, kind: kind.into(), name: "x\x1b".into(), ..Wait::default() };
    let waits = vec![wait(3, WaitKind::Task), wait(4, WaitKind::Bookmark)];
    let state = GetInstanceResponse { waits, ..GetInstanceResponse::default() };
    let lines = draw(&steps, &state, &HashSet::from(["x\x1b".to_owned()]));
    let expected = r"workflow
└─ parallel (line 3)
   ├─ task (line 4)
   │    waits for task x\u001b since ; no worker serves this task
   └─ bookmark (line 5)
        waits for bookmark x\u001b since ";
    assert_eq!(console::strip_ansi_codes(&lines.join("\n")), expected);
}
