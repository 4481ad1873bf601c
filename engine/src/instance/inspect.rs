//! What the node and its users can see of an instance.

use std::collections::BTreeMap;

use super::Instance;
use super::execution::Execution;
use super::intake::Arrival;
use super::operator::scope_of;
use super::state::State;
use super::variables::Place;
use super::waits::{Awaited, Wait, WaitFor};
use crate::compile::{Role, VariableInfo};
use crate::{
    IncidentView, Program, Subscription, Task, TaskId, Value, VariableView, View, WaitView, WaitingOn,
};

impl State {
    /// The variables that people can see, top-level ones first.
    pub(super) fn variables<'a>(
        &'a self,
        program: &'a Program,
    ) -> impl Iterator<Item = (Place, &'a VariableInfo, &'a Value)> {
        self.executions.table.iter().flat_map(move |(id, execution)| {
            let vertex = program.vertex(execution.activity);
            // A machine holds the variables of all its states, and only those of active ones are written.
            let shows_unwritten = vertex.role == Role::Part || vertex.list.is_some();
            vertex.held_variables().enumerate().filter_map(move |(index, variable)| {
                let written = execution.variables.get(index).and_then(Option::as_ref);
                let value = written.or(shows_unwritten.then_some(&Value::Null))?;
                Some(program.variable(variable))
                    .filter(|info| !info.is_hidden())
                    .map(|info| ((id, index), info, value))
            })
        })
    }
}

impl Instance {
    pub fn has_tasks(&self) -> bool {
        !self.state.waits.tasks.is_empty()
    }

    /// The attempts to offer to workers: all whose result it waits for, except during a redelivery's backoff.
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        let waits = self.state.waits.tasks.values().filter_map(|key| self.state.get_unanswered_wait(*key));
        waits
            .filter(|wait| wait.as_attempt().is_some_and(|it| it.redelivery_time.is_none()))
            .filter_map(Wait::task)
    }

    /// `None` if its result is no longer wanted.
    pub fn task(&self, id: TaskId) -> Option<Task> {
        self.state.get_unanswered_wait(*self.state.waits.tasks.get(&id)?)?.task()
    }

    /// Whether it is subscribed to any event service.
    pub fn has_subscriptions(&self) -> bool {
        !self.state.waits.services.is_empty()
    }

    pub fn subscriptions(&self) -> impl Iterator<Item = Subscription> {
        self.state.waits.services.iter().filter_map(|key| self.state.wait(*key)?.subscription())
    }

    /// An ended instance keeps its top-level variables.
    pub fn view(&self) -> View {
        let state = &self.state;
        let variables = state.variables(&self.program).map(|(place, info, value)| VariableView {
            name: info.name.clone(),
            value: value.outgoing(),
            scope: scope_of(place),
        });
        let incidents = state.incidents.table.iter().map(|(id, incident)| IncidentView {
            id,
            step: incident.step,
            fault: incident.fault.clone(),
            since: incident.since,
        });
        let waits = self.wait_views();
        View {
            variables: variables.collect(),
            active_steps: self.active_steps(&waits),
            waits,
            incidents: incidents.collect(),
            finished_steps: (0..self.program.outline().len() as u32)
                .filter(|step| state.has_finished(*step))
                .collect(),
            unread: self.unread(),
        }
    }

    fn wait_views(&self) -> Vec<WaitView> {
        let view = |execution: &Execution, wait: &Wait| {
            let step = self.program.vertex(wait.source.unwrap_or(execution.activity)).step;
            (wait.id, WaitView { step, since: wait.since, on: waiting_on(&wait.on) })
        };
        let executions = self.state.executions.table.iter();
        let by_age: BTreeMap<u64, WaitView> = executions
            .flat_map(|(_, execution)| execution.waits.iter().map(move |wait| view(execution, wait)))
            .collect();
        by_age.into_values().collect()
    }

    fn active_steps(&self, waits: &[WaitView]) -> Vec<(u32, u32)> {
        let mut runs: BTreeMap<u32, u32> = BTreeMap::new();
        for (_, execution) in self.state.executions.table.iter().filter(|_| !self.state.has_ended) {
            let vertex = self.program.vertex(execution.activity);
            *runs.entry(vertex.step).or_default() += u32::from(vertex.is_outermost);
        }
        // A state has no execution of its own: it is active while something inside it runs or waits.
        let outline = self.program.outline();
        let inner: Vec<u32> = runs.keys().copied().chain(waits.iter().map(|wait| wait.step)).collect();
        for step in inner {
            let mut holder = outline[step as usize].parent;
            while let Some(step) = holder.filter(|step| outline[*step as usize].kind == "state") {
                runs.entry(step).or_insert(1);
                holder = outline[step as usize].parent;
            }
        }
        runs.into_iter().collect()
    }

    fn unread(&self) -> Vec<(String, u32)> {
        let queued = self.state.inbox.messages.iter().map(|(_, message)| message);
        let kept = self.state.arrivals.table.iter().filter_map(|(_, arrived)| match &arrived.arrival {
            Arrival::Message(message) => Some(message),
            _ => None,
        });
        let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
        queued.chain(kept).for_each(|message| *counts.entry(&message.queue).or_default() += 1);
        counts.into_iter().map(|(queue, count)| (queue.into(), count)).collect()
    }
}

fn waiting_on(awaited: &Awaited) -> WaitingOn {
    match awaited {
        Awaited::Event(WaitFor::Time(due)) | Awaited::Deadline(due) => WaitingOn::Timer(*due),
        Awaited::Event(WaitFor::Message { queue } | WaitFor::Service { queue, .. }) => {
            WaitingOn::Queue { name: queue.to_string(), key: None }
        }
        Awaited::Event(WaitFor::Published { queue, key }) => {
            WaitingOn::Queue { name: queue.to_string(), key: Some(key.to_string()) }
        }
        Awaited::Event(WaitFor::Bookmark(name)) => WaitingOn::Bookmark(name.to_string()),
        Awaited::Task(attempt) => WaitingOn::Task {
            name: attempt.name.to_string(),
            attempt: attempt.id.attempt,
            lost_deliveries: attempt.lost_deliveries,
            redelivery_time: attempt.redelivery_time,
            cancel_deadline: attempt.cancel_deadline,
        },
        Awaited::Child(child) => WaitingOn::Child(child.to_string()),
    }
}
