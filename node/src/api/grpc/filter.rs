//! What lists, counts and bulk selections share: the filter, its pages, and the grouping of what it matches.

use std::collections::{BTreeMap, BTreeSet};

use tassel_engine::{Status, Time};
use tassel_proto::v1;
use tassel_proto::v1::count_instances_response::Group;

use super::Api;
use super::convert::{check_name, check_optional_name, next_page};
use crate::model::{Error, Result, Summary, parse_status, to_cause};
use crate::store::{Cursor, Filter};

pub(super) fn parse_filter(filter: Option<v1::InstanceFilter>) -> Result<Filter> {
    let filter = filter.unwrap_or_default();
    let mut statuses: BTreeSet<_> = filter.statuses.into_iter().map(parse_status).collect::<Result<_>>()?;
    // A pause hides the status `incident`, but the incident stays open.
    let paused_needs_incident = statuses.contains(&Status::Incident) && statuses.insert(Status::Paused);
    Ok(Filter {
        workflow: check_optional_name("workflow name", filter.workflow)?,
        statuses: statuses.into_iter().collect(),
        paused_needs_incident,
        id_prefix: check_optional_name("id prefix", filter.id_prefix)?,
        cause: check_optional_name("cause", filter.cause)?.as_deref().map(to_cause),
    })
}

fn parse_page_token(token: &str) -> Result<Option<Cursor>> {
    let parse = || {
        let (time, id) = token.split_once(':')?;
        Some(Cursor { created_at: Time(time.parse().ok()?), id: check_name("id", id.to_owned()).ok()? })
    };
    let malformed = || Error::invalid("the page token is malformed: send it back exactly as it came");
    (!token.is_empty()).then(|| parse().ok_or_else(malformed)).transpose()
}

impl Api {
    /// Also returns the token of the next page.
    pub(super) async fn list_page(
        &self,
        filter: &Filter,
        page_token: &str,
        page_size: usize,
    ) -> Result<(Vec<Summary>, String)> {
        let after = parse_page_token(page_token)?;
        let _permit = self.admission.reading.reserve(0)?;
        let mut found = self.store.list_instances(filter, after.as_ref(), page_size + 1).await?;
        let token = next_page(&mut found, page_size, |last| format!("{}:{}", last.created_at.0, last.id));
        Ok((found, token))
    }
}

/// The cause under which an instance is shown: the one that it was selected by, or else its first.
pub(super) fn choose_cause<'a>(filter: &'a Filter, first_cause: Option<&'a str>) -> &'a str {
    filter.cause.as_deref().or(first_cause).unwrap_or_default()
}

/// Sums the counts of each workflow, status and cause.
pub(super) fn sum_groups<'a>(counts: impl Iterator<Item = ((&'a str, Status, &'a str), u64)>) -> Vec<Group> {
    let mut sums = BTreeMap::new();
    counts.for_each(|(key, count)| *sums.entry(key).or_default() += count);
    let groups = sums.into_iter().map(|((workflow, status, cause), count)| Group {
        workflow: workflow.to_owned(),
        status: status as i32,
        cause: cause.to_owned(),
        count,
    });
    groups.collect()
}
