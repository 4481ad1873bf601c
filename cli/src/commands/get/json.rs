//! What `get --json` prints.

use anyhow::Result;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tassel_client::api::{GetInstanceResponse, InstanceSummary, Wait, WaitKind};

use crate::show::{self, FaultJson, Object, SummaryJson};

#[derive(Serialize)]
pub struct InstanceJson<'a> {
    #[serde(flatten)]
    summary: SummaryJson<'a>,
    parent: Option<&'a str>,
    input: &'a RawValue,
    output: &'a RawValue,
    error: Option<FaultJson<'a>>,
    /// For each name, the outermost variable.
    variables: Object<'a>,
    /// Every variable below the top level, where concurrent rounds share names.
    scoped_variables: Vec<VariableJson<'a>>,
    waiting: Vec<Value>,
    incidents: Vec<IncidentJson<'a>>,
    unread: Value,
    omitted: Value,
}

#[derive(Serialize)]
struct VariableJson<'a> {
    name: &'a str,
    scope: u64,
    value: &'a RawValue,
}

#[derive(Serialize)]
struct IncidentJson<'a> {
    id: u64,
    step: u32,
    error: Option<FaultJson<'a>>,
    since: Option<String>,
}

pub fn instance<'a>(
    summary: &'a InstanceSummary,
    state: &'a GetInstanceResponse,
) -> Result<InstanceJson<'a>> {
    let (mut variables, mut scoped_variables) = (Object::new(), Vec::new());
    for variable in &state.variables {
        let value = show::payload(&variable.value_json)?;
        variables.entry(&variable.name).or_insert(value);
        if variable.scope != 0 {
            scoped_variables.push(VariableJson { name: &variable.name, scope: variable.scope, value });
        }
    }
    let incidents = state.incidents.iter().map(|incident| {
        let error = show::fault_json(incident.error.as_ref())?;
        Ok(IncidentJson {
            id: incident.id,
            step: incident.step,
            error,
            since: show::time(incident.start_time),
        })
    });
    let outcome = state.outcome.as_ref();
    Ok(InstanceJson {
        summary: show::summary_json(summary),
        parent: show::unless_empty(&state.parent_id),
        input: show::payload(&state.input_json)?,
        output: show::payload(outcome.map_or("", |outcome| &outcome.output_json))?,
        error: show::fault_json(outcome.and_then(|outcome| outcome.error.as_ref()))?,
        variables,
        scoped_variables,
        waiting: state.waits.iter().map(wait).collect(),
        incidents: incidents.collect::<Result<_>>()?,
        unread: state.unread.iter().map(|unread| (unread.queue.as_str(), unread.count)).collect(),
        omitted: json!({
            "variables": state.omitted_variables,
            "waiting": state.omitted_waits,
            "incidents": state.omitted_incidents,
        }),
    })
}

fn wait(wait: &Wait) -> Value {
    json!({
        "kind": show::word(wait.kind().as_str_name()),
        "name": show::unless_empty(&wait.name),
        "key": wait.key,
        "step": wait.step,
        "since": show::time(wait.start_time),
        "due": show::time(wait.due_time),
        "attempt": (wait.attempt > 0).then_some(wait.attempt),
        "lost_deliveries": (wait.kind() == WaitKind::Task).then_some(wait.lost_deliveries),
        "redelivery_time": show::time(wait.redelivery_time),
        "cancel_deadline": show::time(wait.cancel_deadline),
    })
}
