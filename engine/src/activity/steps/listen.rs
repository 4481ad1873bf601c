//! `listen`: the first of several events.

use crate::activity::{Activity, Branch, Check, Context, Fields, Flow, Wakeup};
use crate::compile::ListKind;

pub(crate) struct Listen(Vec<Branch>);

impl Listen {
    pub fn check(check: &mut Check, fields: &Fields) -> Listen {
        check.waits("listen", fields.span_of("listen"));
        check.require(fields, "listen");
        let nodes = check.items(fields, "listen");
        if fields["listen"].as_list().is_some_and(<[_]>::is_empty) {
            check.error(fields.span_of("listen"), "`listen` needs at least one branch");
        }
        for every in nodes.iter().filter_map(|node| node.get("every")) {
            let help = "this `listen` ends at its first event: use `sleep`".to_owned();
            check.error_with_help(every.span, "`every` is for `meanwhile` and for a state", help);
        }
        Listen(check.branches(fields, "listen", ListKind::Plain))
    }
}

impl Activity for Listen {
    fn execute(&self, cx: &mut Context) -> Flow {
        self.0.iter().try_for_each(|branch| cx.subscribe(branch.handler))
    }

    fn resumed(&self, cx: &mut Context, wakeup: Wakeup) -> Flow {
        cx.stop_waiting();
        Branch::handle(self.0.iter(), cx, wakeup)
    }
}
