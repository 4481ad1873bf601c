//! How a program numbers its activities and variables. Snapshots hold those numbers, and a definition is compiled
//! anew by each node, so a snapshot also holds a fingerprint of the numbering that it was written with.

use std::fmt::{self, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::program::Tree;
use super::{Program, Role};

/// Names a step by its ancestors, such as `workflow/for/task[1]`. Unlike a step's number, it changes only when an
/// earlier sibling of the same kind is added to the step or one of its ancestors.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct StepPath(Arc<str>);

impl fmt::Display for StepPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Program {
    /// One line for each activity, in the order of their numbers.
    pub fn describe_layout(&self) -> String {
        let mut layout = String::new();
        self.tree.write_layout(&mut layout).expect("writing to memory cannot fail");
        layout
    }
}

impl Tree {
    pub(super) fn compute_layout_fingerprint(&self) -> u32 {
        struct Hasher(xxhash_rust::xxh3::Xxh3Default);

        impl Write for Hasher {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                self.0.update(text.as_bytes());
                Ok(())
            }
        }

        let mut hasher = Hasher(Default::default());
        self.write_layout(&mut hasher).expect("hashing cannot fail");
        hasher.0.digest() as u32
    }

    /// In the order of the outline.
    fn list_step_paths(&self) -> Vec<StepPath> {
        let (mut paths, mut sibling_counts) = (Vec::<StepPath>::new(), FxHashMap::<_, u32>::default());
        for step in &self.outline {
            let index = sibling_counts.entry((step.parent, &step.kind)).or_default();
            let parent = step.parent.map(|parent| format!("{}/", paths[parent as usize])).unwrap_or_default();
            let suffix = if *index == 0 { String::new() } else { format!("[{index}]") };
            paths.push(StepPath(format!("{parent}{}{suffix}", step.kind).into()));
            *index += 1;
        }
        paths
    }

    /// This text is part of the stored format.
    fn write_layout(&self, layout: &mut impl Write) -> fmt::Result {
        let paths = self.list_step_paths();
        for (number, vertex) in self.vertices.iter().enumerate() {
            let role = match vertex.role {
                Role::Step => "step",
                Role::Part => "part",
                Role::Modifier(key) => key,
            };
            write!(
                layout,
                "{number}..{} {role} of {} {}",
                vertex.end.0, vertex.step, paths[vertex.step as usize]
            )?;
            for variable in vertex.variables.iter().chain(&vertex.captures) {
                write!(layout, " {}:{}", variable.0, self.variables[variable.0 as usize].name)?;
            }
            writeln!(layout)?;
        }
        Ok(())
    }
}
