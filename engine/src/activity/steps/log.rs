//! `log`: a line of history.

use crate::activity::{Activity, Check, Context, Fields, Flow, Template};

pub(crate) struct Log(Template);

impl Log {
    pub fn check(check: &mut Check, fields: &Fields) -> Log {
        check.require(fields, "log");
        Log(check.template(&fields["log"]))
    }
}

impl Activity for Log {
    fn execute(&self, cx: &mut Context) -> Flow {
        let line = cx.evaluate(&self.0)?;
        cx.log(&line.to_text());
        cx.complete()
    }
}
