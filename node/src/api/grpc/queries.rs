//! The calls that only read. They go straight to the store, so they show what is committed and cost the
//! instance's owner nothing.

use std::sync::Arc;
use std::time::Duration;

use tassel_engine::{Entry, EntryKind, Instance, Status, Value, View, WaitView, WaitingOn, limits};
use tassel_proto::v1::{self, WaitKind};
use tokio::time::{Instant, sleep};

use super::Api;
use super::convert::{self, MAX_PAGE_SIZE, page_size, timestamp};
use super::filter::{choose_cause, parse_filter, sum_groups};
use crate::instance::history::{Excerpt, History};
use crate::instance::{PANIC_MESSAGE, create_internal_fault, is_quarantined, run_sized_work};
use crate::model::Result;
use crate::store::{INCIDENT_STATUSES, InstanceRow};

const HISTORY_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_POLL_DELAY: Duration = Duration::from_millis(5);
const MAX_POLL_DELAY: Duration = Duration::from_millis(250);
/// However many callers follow histories, together they read the store no more often than this.
const DELAY_PER_FOLLOWER: Duration = Duration::from_micros(500);

impl Api {
    pub(super) async fn describe_instance(
        &self,
        request: v1::GetInstanceRequest,
    ) -> Result<v1::GetInstanceResponse> {
        let (id, _permit) =
            (self.parse_instance_id(request.instance_id)?, self.admission.reading.reserve(0)?);
        let (row, inspected) =
            self.reader.inspect_instance(&id, |instance| encode_instance(&instance)).await?;
        let (mut response, quarantine_message) = match inspected {
            Err(error) => (Default::default(), Some(error.message)),
            Ok(response) if is_quarantined(&row.summary) => {
                let cause = History::restore(&row).err().map(|error| error.message);
                (response, cause.or_else(|| Some(PANIC_MESSAGE.to_owned())))
            }
            Ok(response) => (response, None),
        };
        response.instance = Some(convert::encode_summary(&row.summary));
        if let Some(message) = quarantine_message {
            let error = Some(convert::encode_fault(&create_internal_fault(message)));
            let status =
                if row.summary.status.has_ended() { row.summary.status } else { Status::Incident } as i32;
            response.instance.iter_mut().for_each(|summary| summary.status = status);
            let start_time = timestamp(row.summary.updated_at);
            let incident = v1::Incident { id: 0, step: 0, error: error.clone(), start_time };
            response.incidents = Vec::from_iter((!row.summary.status.has_ended()).then_some(incident));
            response.outcome = Some(v1::Outcome { status, output_json: String::new(), error });
        }
        Ok(response)
    }

    pub(super) async fn read_history(
        &self,
        request: v1::GetHistoryRequest,
    ) -> Result<v1::GetHistoryResponse> {
        let id = self.parse_instance_id(request.instance_id)?;
        let budget = if request.wait { &self.admission.waiting } else { &self.admission.reading };
        let (_permit, follower) = (budget.reserve(0)?, request.wait.then(|| self.history_followers.clone()));
        let (until, mut delay) = (Instant::now() + HISTORY_TIMEOUT, MIN_POLL_DELAY);
        loop {
            let row = self.reader.load_row(&id).await?;
            let size = page_size(request.page_size);
            let Excerpt { entries, last_number } =
                self.reader.read_history(&row, request.after, size).await?;
            let status = row.summary.status;
            if !entries.is_empty() || !request.wait || status.has_ended() || Instant::now() >= until {
                let entries = self.annotate_entries(&row, entries).await?;
                return Ok(v1::GetHistoryResponse { entries, last_number, status: status as i32 });
            }
            let followers = follower.as_ref().map_or(0, Arc::strong_count) as u32;
            sleep(delay.max(DELAY_PER_FOLLOWER * followers)).await;
            delay = (delay * 2).min(MAX_POLL_DELAY);
        }
    }

    /// Adds what is not stored twice: the steps' ids, and the instance's input and output.
    async fn annotate_entries(
        &self,
        row: &InstanceRow,
        entries: Vec<(u64, Entry)>,
    ) -> Result<Vec<v1::HistoryEntry>> {
        let catalog = &self.catalog;
        let version = catalog.get_version(&row.summary.workflow, row.summary.version).await?;
        let program = catalog.get_program(&version).await.ok();
        let is_bare = |entry: &Entry| matches!(entry.kind, EntryKind::Started | EntryKind::Completed);
        let bytes = entries.iter().filter_map(|(_, entry)| entry.data.as_ref()).map(Value::size).sum();
        let permit = self.admission.admit_response(bytes)?;
        let ends = |instance: Instance| (Some(instance.input().clone()), instance.output().cloned());
        let (input, output) = match entries.iter().any(|(_, entry)| is_bare(entry)) {
            true => self.reader.inspect_instance(&row.summary.id, ends).await?.1.unwrap_or_default(),
            false => (None, None),
        };
        let bytes = bytes + input.iter().chain(&output).map(Value::size).sum::<usize>();
        drop(permit);
        let _permit = self.admission.admit_response(bytes)?;
        let annotated = entries.into_iter().map(move |(number, entry)| {
            let data = match entry.kind {
                EntryKind::Started => input.as_ref(),
                EntryKind::Completed => output.as_ref(),
                _ => entry.data.as_ref(),
            };
            let step = entry.step.and_then(|step| program.as_ref()?.outline().get(step as usize));
            v1::HistoryEntry {
                number,
                time: timestamp(entry.time),
                kind: entry.kind.as_str().to_owned(),
                step: entry.step,
                step_id: step.and_then(|step| step.id.clone()).unwrap_or_default(),
                name: entry.name.as_deref().unwrap_or_default().to_owned(),
                data_json: data.map(Value::to_json).unwrap_or_default(),
                attempt: entry.attempt,
                actor: entry.actor.as_deref().unwrap_or_default().to_owned(),
            }
        });
        run_sized_work(bytes, || annotated.collect()).await
    }

    pub(super) async fn read_list(
        &self,
        request: v1::ListInstancesRequest,
    ) -> Result<v1::ListInstancesResponse> {
        let filter = parse_filter(request.filter)?;
        let (found, next_page_token) =
            self.list_page(&filter, &request.page_token, page_size(request.page_size)).await?;
        let instances = found.iter().map(|summary| v1::InstanceSummary {
            cause: choose_cause(&filter, summary.cause.as_deref()).to_owned(),
            ..convert::encode_summary(summary)
        });
        Ok(v1::ListInstancesResponse { instances: instances.collect(), next_page_token })
    }

    pub(super) async fn read_counts(
        &self,
        request: v1::CountInstancesRequest,
    ) -> Result<v1::CountInstancesResponse> {
        let filter = &parse_filter(request.filter)?;
        let _permit = self.admission.reading.reserve(0)?;
        let counts = self.store.count_instances(filter).await?;
        let counts_each_cause =
            filter.cause.is_none() && filter.paused_needs_incident && filter.statuses == INCIDENT_STATUSES;
        let by_cause = counts.iter().flat_map(|group| {
            let other_causes = group.other_causes.iter().filter(|_| counts_each_cause).map(|cause| &**cause);
            let causes = other_causes.chain([choose_cause(filter, group.cause.as_deref())]);
            causes.map(|cause| ((&*group.workflow, group.status, cause), group.count))
        });
        Ok(v1::CountInstancesResponse { groups: sum_groups(by_cause) })
    }
}

fn encode_instance(instance: &Instance) -> v1::GetInstanceResponse {
    let View { variables, waits, incidents, active_steps, finished_steps, unread } = instance.view();
    let fits = |free_bytes: &mut usize, bytes: usize| {
        free_bytes.checked_sub(bytes).map(|left| *free_bytes = left).is_some()
    };
    let mut free_bytes = limits::PAYLOAD_BYTES;
    let shown =
        variables.iter().filter(|variable| fits(&mut free_bytes, variable.value.size())).take(MAX_PAGE_SIZE);
    let shown: Vec<_> = shown
        .map(|it| v1::Variable { name: it.name.clone(), value_json: it.value.to_json(), scope: it.scope })
        .collect();
    let mut free_bytes = limits::PAYLOAD_BYTES;
    let open =
        incidents.iter().filter(|incident| fits(&mut free_bytes, incident.fault.size())).take(MAX_PAGE_SIZE);
    let open: Vec<_> = open
        .map(|it| v1::Incident {
            id: it.id,
            step: it.step,
            error: Some(convert::encode_fault(&it.fault)),
            start_time: timestamp(it.since),
        })
        .collect();
    v1::GetInstanceResponse {
        instance: None,
        outcome: Some(v1::Outcome {
            status: instance.status() as i32,
            output_json: instance.output().map(Value::to_json).unwrap_or_default(),
            error: instance.error().map(convert::encode_fault),
        }),
        input_json: instance.input().to_json(),
        parent_id: instance.parent().map(|parent| parent.id.to_string()).unwrap_or_default(),
        omitted_variables: (variables.len() - shown.len()) as u32,
        omitted_waits: waits.len().saturating_sub(MAX_PAGE_SIZE) as u32,
        omitted_incidents: (incidents.len() - open.len()) as u32,
        variables: shown,
        waits: waits.into_iter().take(MAX_PAGE_SIZE).map(encode_wait).collect(),
        incidents: open,
        active_steps: active_steps.into_iter().map(|(step, count)| v1::ActiveStep { step, count }).collect(),
        unread: unread
            .into_iter()
            .take(MAX_PAGE_SIZE)
            .map(|(queue, count)| v1::UnreadQueue { queue, count })
            .collect(),
        finished_steps,
    }
}

fn encode_wait(WaitView { step, since, on }: WaitView) -> v1::Wait {
    let of = |kind: WaitKind, name: String| v1::Wait {
        kind: kind.into(),
        name,
        step,
        start_time: timestamp(since),
        ..Default::default()
    };
    match on {
        WaitingOn::Task { name, attempt, lost_deliveries, redelivery_time, cancel_deadline } => v1::Wait {
            attempt,
            lost_deliveries,
            redelivery_time: redelivery_time.and_then(timestamp),
            cancel_deadline: cancel_deadline.and_then(timestamp),
            ..of(WaitKind::Task, name)
        },
        WaitingOn::Queue { name, key } => v1::Wait { key, ..of(WaitKind::Queue, name) },
        WaitingOn::Bookmark(name) => of(WaitKind::Bookmark, name),
        WaitingOn::Timer(due) => v1::Wait { due_time: timestamp(due), ..of(WaitKind::Timer, String::new()) },
        WaitingOn::Child(id) => of(WaitKind::Child, id),
    }
}
