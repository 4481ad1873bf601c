//! `use: pair`: schedules two children at once. The scheduler is a stack, so the second runs first.

use tassel_node::Builder;
use tassel_node::engine::activity::*;

pub const WORKFLOW: &str = "
name: two-children
do:
  - use: pair
    steps:
      - log: scheduled first
      - log: scheduled last
  - log: both have ended
";

pub fn register(node: Builder) -> Builder {
    node.activities(|registry| registry.activity("pair", &["steps"], Pair::check))
}

struct Pair(Vec<ActivityId>);

const ONE_HAS_ENDED: Register<bool> = Register::new(0);

impl Pair {
    fn check(check: &mut Check, fields: &Fields) -> Self {
        let children = check.each_step(&fields["steps"]);
        if children.len() != 2 {
            check.error(fields.span_of("steps"), "`pair` takes exactly two steps");
        }
        Self(children)
    }
}

impl Activity for Pair {
    fn execute(&self, cx: &mut Context) -> Flow {
        self.0.iter().try_for_each(|child| cx.schedule(*child))
    }

    fn child_ended(&self, cx: &mut Context, _child: ActivityId) -> Flow {
        if cx.load(ONE_HAS_ENDED) {
            return cx.complete();
        }
        cx.store(ONE_HAS_ENDED, true);
        Ok(())
    }
}
