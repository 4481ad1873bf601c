//! `use: for-each`: a loop that checks its one child, and gives each round its item.

use tassel_node::Builder;
use tassel_node::engine::Value;
use tassel_node::engine::activity::*;

pub const WORKFLOW: &str = "
name: greetings
do:
  - use: for-each
    with: {items: [coffee, toast], as: dish}
    steps:
      - do:
          - log: Making ${dish}
          - sleep: 10ms
          - log: Serving ${dish}
";

pub fn register(node: Builder) -> Builder {
    node.activities(|registry| registry.activity("for-each", &["items", "as", "steps"], ForEach::check))
}

/// Shared by all instances. What one run of it must remember goes in registers, which are saved.
struct ForEach {
    items: Setting<Value>,
    child: ActivityId,
    item: Variable,
}

const ITEMS: Register<Value> = Register::new(0);
const POSITION: Register<usize> = Register::new(1);

impl ForEach {
    fn check(check: &mut Check, fields: &Fields) -> Self {
        if fields["steps"].as_list().is_none_or(|steps| steps.len() != 1) {
            check.error(fields.span_of("steps"), "`for-each` takes a list of exactly one step");
        }
        let items = check.setting(fields, "items", |items| match items {
            Value::List(_) => Ok(items.clone()),
            other => Err(format!("expected a list, not {}", other.kind())),
        });
        check.require(fields, "as");
        let (child, item) = check.steps_with(&fields["steps"], &fields["as"]);
        Self { items, child, item }
    }

    fn next_round(&self, cx: &mut Context) -> Flow {
        let (items, position) = (cx.load(ITEMS), cx.load(POSITION));
        let Some(item) = items.as_list().and_then(|items| items.get(position)) else { return cx.complete() };
        cx.schedule_with(self.child, vec![(self.item, item.clone())])?;
        cx.store(POSITION, position + 1);
        Ok(())
    }
}

impl Activity for ForEach {
    fn execute(&self, cx: &mut Context) -> Flow {
        let items = cx.resolve(&self.items)?;
        cx.store(ITEMS, items);
        self.next_round(cx)
    }

    fn child_ended(&self, cx: &mut Context, _child: ActivityId) -> Flow {
        self.next_round(cx)
    }
}
