//! `if` and `switch`: the first case that holds.

use crate::Node;
use crate::activity::{Activity, ActivityId, Check, Context, Fields, Flow, Template};
use crate::compile::ListKind;
use crate::grammar::keys::CASE_KEYS;
use crate::grammar::list_names;

pub(crate) struct Choice(Vec<Case>);

/// Steps, and when to run them.
pub(super) struct Case {
    pub when: Option<Template>,
    pub steps: ActivityId,
}

impl Case {
    pub fn check(check: &mut Check, node: &Node, what: &str, list: ListKind) -> Case {
        let fields = check.fields(node, what, &list_names(CASE_KEYS));
        check.require(&fields, "do");
        let when = fields.get("when").map(|when| check.condition(when));
        let steps =
            check.part("case", &fields["when"].label(), node.span, |check| check.list(list, &fields["do"]));
        Case { when, steps }
    }
}

impl Choice {
    pub fn check_if(check: &mut Check, fields: &Fields) -> Choice {
        let when = check.require(fields, "if").map(|when| check.condition(when));
        if fields.get("else").is_none() {
            check.require(fields, "then");
        }
        let then_steps = fields.get("then").unwrap_or(&fields["if"]).span;
        let then =
            check.part("then", "", then_steps, |check| check.list(ListKind::Conditional, &fields["then"]));
        let otherwise =
            fields.get("else").map(|steps| check.named_list("else", ListKind::Conditional, steps));
        Choice(
            [Case { when, steps: then }]
                .into_iter()
                .chain(otherwise.map(|steps| Case { when: None, steps }))
                .collect(),
        )
    }

    pub fn check_switch(check: &mut Check, fields: &Fields) -> Choice {
        check.require(fields, "switch");
        let nodes = check.items(fields, "switch");
        for node in nodes.iter().rev().skip(1).filter(|node| node.get("when").is_none()) {
            check.error(node.span, "only the last case of a `switch` may omit `when`");
        }
        Choice(
            nodes
                .iter()
                .map(|node| Case::check(check, node, "a `switch` case", ListKind::Conditional))
                .collect(),
        )
    }
}

impl Activity for Choice {
    fn execute(&self, cx: &mut Context) -> Flow {
        for case in &self.0 {
            if cx.test_optional(&case.when)?.unwrap_or(true) {
                return cx.schedule(case.steps);
            }
        }
        cx.complete()
    }
}
