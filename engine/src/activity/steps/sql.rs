//! `sql`: a statement that commits with the instance.

use std::sync::Arc;

use super::statement::Statement;
use crate::activity::{Activity, Check, Context, Fields, Flow, Setting, Template, parse};
use crate::{BatchItem, Fault, Value};

pub(crate) struct Sql {
    text: Arc<str>,
    placeholders: usize,
    params: Option<Template>,
    rows: Option<Setting<u64>>,
}

impl Sql {
    pub fn check(check: &mut Check, fields: &Fields) -> Sql {
        check.current_vertex().commits = !check.in_transaction();
        check.require(fields, "sql");
        let statement = check.literal(fields, "sql", |value| Statement::parse(&parse::text(value)?));
        let params = fields.get("params").map(|node| check.data(node));
        // The length of a computed list is known only when it is evaluated.
        let written = match (fields["params"].as_list(), params.as_ref().map(Template::as_constant)) {
            (Some(items), _) => Some(Ok(items.len())),
            (None, None) => Some(Ok(0)),
            (None, Some(constant)) => {
                constant.filter(|value| !value.is_null()).map(|value| Ok(list(value)?.len()))
            }
        };
        if let (Some(statement), Some(written)) = (&statement, written)
            && let Err(why) = written.and_then(|count| check_count(statement.placeholders, count))
        {
            check.error(fields.span_of("params"), why);
        }
        let rows = check.optional(fields, "rows", |value| {
            let rows = value.as_int().and_then(|rows| u64::try_from(rows).ok());
            rows.ok_or_else(|| parse::expected("a whole number from 0", value))
        });
        let Statement { text, placeholders } = statement.unwrap_or_default();
        Sql { text: text.into(), placeholders, params, rows }
    }
}

fn list(params: &Value) -> Result<Vec<Value>, String> {
    params
        .as_list()
        .map(|list| list.to_vec())
        .ok_or_else(|| format!("`params`: {}", parse::expected("a list", params)))
}

fn check_count(placeholders: usize, params: usize) -> Result<(), String> {
    if placeholders == params {
        return Ok(());
    }
    Err(format!(
        "the `sql` statement has {placeholders} parameters (`$1`, `$2`…), but `params` gives {params}"
    ))
}

impl Activity for Sql {
    fn execute(&self, cx: &mut Context) -> Flow {
        let params = match &self.params {
            Some(params) => list(&cx.evaluate(params)?.outgoing()).map_err(Fault::expression)?,
            None => Vec::new(),
        };
        check_count(self.placeholders, params.len()).map_err(Fault::expression)?;
        let rows = cx.resolve_optional(&self.rows)?;
        cx.add_to_batch(BatchItem::Sql { statement: self.text.clone(), params, rows }, |_| true)?;
        cx.complete()
    }
}
