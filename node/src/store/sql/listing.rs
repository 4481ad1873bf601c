//! Lists and counts.
//!
//! One index, on (workflow, status, cause, created_at), serves every filter. A query hops through it to find
//! the *groups* that exist (the distinct values of the first three columns), and reads only those that match.
//! A partial index on the same columns holds the few instances whose incidents have several causes.

use std::sync::Arc;

use async_trait::async_trait;
use tassel_engine::Status;

use super::query::select;
use super::{Database, Dialect, Pace, Param, Query, Row};
use crate::model::Summary;
use crate::store::{Count, Cursor, Filter, StoreResult, VisibilityStore};

pub const SUMMARY: &str = "found.id, found.workflow, found.version, found.status, nullif(found.cause, ''),
    found.other_causes, found.created_at, found.updated_at";

const IN_GROUP: &str = "workflow = g.workflow and status = g.status and cause = g.cause";
/// The condition of the partial index, after one that skips the groups without a cause.
const HAS_OTHER_CAUSES: &str = "g.cause <> '' and other_causes <> ''";

/// The `other_causes` column. The outer line feeds let a substring search match only whole causes.
pub fn encode_causes(causes: &[Arc<str>]) -> String {
    if causes.is_empty() { String::new() } else { format!("\n{}\n", causes.join("\n")) }
}

fn take_causes(row: &mut Row) -> StoreResult<Vec<Arc<str>>> {
    Ok(row.take::<Arc<str>>()?.split_terminator('\n').skip(1).map(Arc::from).collect())
}

#[async_trait]
impl<D: Database> VisibilityStore for D {
    async fn list_instances(
        &self,
        filter: &Filter,
        after: Option<&Cursor>,
        limit: usize,
    ) -> StoreResult<Vec<Summary>> {
        select(self, Pace::Report, list(D::DIALECT, filter, after, limit), summary).await
    }

    async fn count_instances(&self, filter: &Filter) -> StoreResult<Vec<Count>> {
        let mut counts = select(self, Pace::Report, count(D::DIALECT, filter), counted).await?;
        counts.retain(|group| group.count > 0);
        counts.sort();
        Ok(counts)
    }
}

pub fn summary(row: &mut Row) -> StoreResult<Summary> {
    Ok(Summary {
        id: row.take()?,
        workflow: row.take()?,
        version: row.take()?,
        status: row.take()?,
        cause: row.take()?,
        other_causes: take_causes(row)?,
        created_at: row.take()?,
        updated_at: row.take()?,
    })
}

pub fn counted(row: &mut Row) -> StoreResult<Count> {
    Ok(Count {
        workflow: row.take()?,
        status: row.take()?,
        cause: row.take()?,
        other_causes: take_causes(row)?,
        count: row.take()?,
    })
}

pub fn list(dialect: Dialect, filter: &Filter, after: Option<&Cursor>, limit: usize) -> Query {
    let mut builder = Builder { dialect, filter, params: Vec::new() };
    let limit = builder.bind(Param::number(limit));
    let sql = if let Some(prefix) = builder.prefix() {
        let matching = builder.with_prefix(prefix, after);
        format!("select {SUMMARY} from tassel.instances found where {matching} order by id limit {limit}")
    } else {
        let (groups, matching) = (builder.groups(), builder.conditions("g"));
        let older = after.map_or_else(String::new, |cursor| {
            let (time, id) =
                (builder.bind(Param::Int(cursor.created_at.0)), builder.bind(Param::text(&cursor.id)));
            format!("and created_at <= {time} and (created_at < {time} or id || '' < {id})")
        });
        let select_newest = |row_condition: &str, group_condition: &str| {
            let newest = dialect.lateral(
                "tassel.instances",
                &format!(
                    "where {IN_GROUP} and {row_condition} {older} order by created_at desc, id desc limit {limit}"
                ),
            );
            format!("select {SUMMARY} from present g {newest} where {matching} and {group_condition}")
        };
        let (is_first_cause, is_other_cause) = builder.build_cause_conditions("g");
        let mut rows = select_newest("true", &is_first_cause);
        if given(&filter.cause).is_some() {
            rows += " union all ";
            rows += &select_newest(&format!("{HAS_OTHER_CAUSES} and {is_other_cause}"), "true");
        }
        format!("{groups} select * from ({rows}) newest order by created_at desc, id desc limit {limit}")
    };
    Query::new(sql, builder.params)
}

/// May give a count of 0.
pub fn count(dialect: Dialect, filter: &Filter) -> Query {
    let mut builder = Builder { dialect, filter, params: Vec::new() };
    let sql = if let Some(prefix) = builder.prefix() {
        let matching = builder.with_prefix(prefix, None);
        format!(
            "select workflow || '', status, nullif(cause, ''), other_causes, count(*) from tassel.instances found
             where {matching} group by 1, 2, 3, 4"
        )
    } else {
        let (groups, matching) = (builder.groups(), builder.conditions("g"));
        let (is_first_cause, is_other_cause) = builder.build_cause_conditions("g");
        let in_partial_index = format!("where {IN_GROUP} and {HAS_OTHER_CAUSES}");
        let with_other_causes = dialect.lateral("tassel.instances", &in_partial_index);
        // The subtraction reads only indexes, where `other_causes = ''` would read every row.
        format!(
            "{groups} select g.workflow, g.status, nullif(g.cause, ''), '',
                 (select count(*) from tassel.instances where {IN_GROUP})
                     - (select count(*) from tassel.instances {in_partial_index})
             from present g where {matching} and {is_first_cause}
             union all select g.workflow, g.status, g.cause, found.other_causes, count(*)
             from present g {with_other_causes}
             where {matching} and ({is_first_cause} or {is_other_cause}) group by 1, 2, 3, 4"
        )
    };
    Query::new(sql, builder.params)
}

struct Builder<'a> {
    dialect: Dialect,
    filter: &'a Filter,
    params: Vec<Param>,
}

impl<'a> Builder<'a> {
    fn bind(&mut self, param: Param) -> String {
        self.params.push(param);
        format!("${}", self.params.len())
    }

    fn prefix(&self) -> Option<&'a str> {
        given(&self.filter.id_prefix)
    }

    /// Defines the table `present`: the groups of the filter's workflow, or of all.
    fn groups(&mut self) -> String {
        let first = "order by workflow, status, cause limit 1";
        // SQLite walks through the rows that equal the bound of a `>` on several columns, so seek past them.
        // It seeks by the later columns of such a bound only if their values are expressions.
        let past = format!("g.status + 0, g.cause || '', {}", i64::MAX);
        let (start, next) = match given(&self.filter.workflow) {
            Some(workflow) => (
                format!("where workflow = {}", self.bind(Param::text(workflow))),
                format!("workflow = g.workflow and (status, cause, created_at) >= ({past})"),
            ),
            None => (String::new(), format!("(workflow, status, cause, created_at) >= (g.workflow, {past})")),
        };
        let next = self.dialect.lateral("tassel.instances", &format!("where {next} {first}"));
        format!(
            "with recursive present(workflow, status, cause) as (
                 select * from (select workflow, status, cause from tassel.instances {start} {first}) head
                 union select found.workflow, found.status, found.cause from present g {next})"
        )
    }

    /// Two conditions: that the filter's cause is `table.cause`, and that it is among `other_causes`.
    fn build_cause_conditions(&mut self, table: &str) -> (String, String) {
        let Some(cause) = given(&self.filter.cause) else { return ("true".into(), "false".into()) };
        let (first, other) =
            (self.bind(Param::text(cause)), self.bind(Param::text(&encode_causes(&[cause.into()]))));
        let find = match self.dialect {
            Dialect::Sqlite => "instr",
            Dialect::Postgres => "strpos",
        };
        (format!("{table}.cause || '' = {first}"), format!("{find}(other_causes, {other}) > 0"))
    }

    /// The conditions on workflow and status, as expressions that tempt no planner to change its index.
    fn conditions(&mut self, table: &str) -> String {
        let mut sql = String::from("true");
        if let Some(workflow) = given(&self.filter.workflow) {
            sql += &format!(" and {table}.workflow || '' = {}", self.bind(Param::text(workflow)));
        }
        if self.filter.paused_needs_incident {
            sql += &format!(" and ({table}.status + 0 <> {} or {table}.cause <> '')", Status::Paused as i64);
        }
        if !self.filter.statuses.is_empty() {
            let statuses = self.bind(Param::Ints(self.filter.statuses.iter().map(|s| *s as i64).collect()));
            sql += &format!(" and {table}.status + 0 {}", self.dialect.among(&statuses));
        }
        sql
    }

    /// A prefix is a range of ids, so no character in it is special.
    fn with_prefix(&mut self, prefix: &str, after: Option<&Cursor>) -> String {
        let mut sql = match after.filter(|cursor| cursor.id.as_str() >= prefix) {
            Some(cursor) => format!("id > {}", self.bind(Param::text(&cursor.id))),
            None => format!("id >= {}", self.bind(Param::text(prefix))),
        };
        if let Some(end) = first_text_past(prefix) {
            sql += &format!(" and id < {}", self.bind(Param::text(&end)));
        }
        let (is_first_cause, is_other_cause) = self.build_cause_conditions("found");
        format!("{sql} and {} and ({is_first_cause} or {is_other_cause})", self.conditions("found"))
    }
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// The least text above all that start with the prefix.
fn first_text_past(prefix: &str) -> Option<String> {
    let mut text = prefix.trim_end_matches(char::MAX).to_owned();
    let last = text.pop()?;
    text.push((last..=char::MAX).nth(1)?);
    Some(text)
}
