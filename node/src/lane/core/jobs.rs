//! One round: takes queued jobs, has what they need loaded, and runs each against its slot.

use super::commands::CommandContext;
use super::loads::{LoadPlan, LoadResult, list_request_keys};
use super::slot::{BlockReason, SlotState};
use super::topic_heads::TopicQuestions;
use super::{Action, Context, JOBS_PER_ROUND, Job, JobKind, Output, Phase, Request, VolatileState};
use crate::model::{Call, Code, Command, Error, Operation, Response, Target};

/// How many engine steps of a round go to instances that compute without waiting.
const CONTINUATION_STEPS: usize = 100_000;
/// How many calls may wait for one blocked slot.
const MAX_BLOCKED_CALLS: usize = 1024;

pub(super) struct Round {
    jobs: Vec<Job>,
    loaded: LoadResult,
    /// Those whose topic heads were read for this round.
    keyed_targets: Vec<Target>,
}

impl VolatileState {
    pub(super) fn start_round(&mut self, context: &mut Context) -> Phase {
        if self.jobs.is_empty() || !self.has_capacity() {
            return Phase::Idle;
        }
        // Instances that advance in lockstep would keep the engine and the store waiting for each other. So a store
        // with capacity gets half of a large batch at once, and the other half runs during that commit.
        let (queued_count, open_count) = (self.jobs.len(), self.pipeline.count_open_jobs());
        let is_split = queued_count + open_count >= 2 * context.config.min_pipelined_batch_size
            && self.may_overlap_commits(context.now);
        let count = match is_split {
            true => (queued_count + open_count).div_ceil(2).saturating_sub(open_count).max(1),
            false => queued_count,
        };
        let drained = self.jobs.drain(..count.min(JOBS_PER_ROUND));
        let jobs = Vec::from_iter(drained.filter_map(|job| screen_job(job, context)));
        jobs.iter().for_each(|job| self.evict_for_repair(job));
        let jobs = self.background_load.defer_uncached_calls(jobs, &self.cache, &mut context.output);
        let plan = LoadPlan::for_jobs(&jobs, &self.cache);
        if plan.is_empty() {
            return self.finish_load(context, jobs, LoadResult::default());
        }
        context.output.request = Some(Request::Load(plan));
        Phase::Loading(jobs)
    }

    /// An operator may have repaired an unreadable instance in the store since it was loaded.
    fn evict_for_repair(&mut self, job: &Job) {
        let key = job.target.as_key();
        if let Some(Call {
            command: Command::Operate(Operation::Retry { .. } | Operation::Terminate), ..
        }) = job.as_call()
            && let Some(SlotState::Quarantined(quarantined)) = self.cache.get(key).map(|slot| &slot.state)
            && quarantined.restored.is_err()
        {
            self.cache.evict(key, self.pipeline.completed_count);
        }
    }

    pub(super) fn finish_load(
        &mut self,
        context: &mut Context,
        jobs: Vec<Job>,
        mut loaded: LoadResult,
    ) -> Phase {
        loaded.slots.drain(..).for_each(|(target, state)| self.cache.insert(target, state));
        let in_flight =
            list_request_keys(&jobs).filter_map(|key| Some((self.pipeline.find_request(&key)?.clone(), key)));
        loaded.requests.extend(in_flight.map(|(row, key)| (key, row)));
        let (keyed_targets, questions) =
            TopicQuestions::for_jobs(&jobs, &mut self.cache, self.pipeline.completed_count, context.now);
        let round = Round { jobs, loaded, keyed_targets };
        if round.keyed_targets.is_empty() {
            return self.run_round(context, round);
        }
        context.output.request = Some(Request::FindTopicHeads(questions.list_topics()));
        Phase::FindingTopicHeads(Box::new(round), questions)
    }

    pub(super) fn run_round(
        &mut self,
        context: &mut Context,
        Round { jobs, loaded, keyed_targets }: Round,
    ) -> Phase {
        let (mut postponed, mut remaining_jobs) = (Vec::new(), Vec::new());
        let (mut continuation_count, mut continuation_steps) = (0, 0);
        for job in jobs {
            if self.pipeline.is_memory_full() || loaded.large_bytes > 0 && !self.cache.contains(&job.target) {
                remaining_jobs.push(job);
            } else if !matches!(job.kind, JobKind::Continue) {
                self.run_job(context, job, &loaded);
            } else if continuation_steps >= CONTINUATION_STEPS {
                postponed.push(job.target);
            } else {
                continuation_count += 1;
                if !self.start_long_turn(context, &job.target) {
                    continuation_steps += self.run_job(context, job, &loaded);
                }
            }
        }
        keyed_targets.iter().for_each(|target| self.forget_topic_heads(context, target));
        self.requeue_jobs(remaining_jobs);
        self.pipeline.add_loaded_bytes(loaded.large_bytes);
        self.sources.continuations.push_front(postponed);
        context
            .output
            .actions
            .extend((continuation_count > 0).then_some(Action::CountContinuations(continuation_count)));
        Phase::Idle
    }

    /// Returns how many engine steps it took.
    fn run_job(&mut self, context: &mut Context, job: Job, loaded: &LoadResult) -> usize {
        let slot = self.cache.get_mut(job.target.as_key()).expect("the round has loaded it");
        if let Some(block) = &mut slot.block {
            defer_job(job, &mut block.jobs, &mut context.output);
            return 0;
        }
        let command = job.as_call().map(|call| &call.command);
        let mut unsupported_error = None;
        if let SlotState::Unsupported { error, fallback } = &mut slot.state {
            let Some(quarantined) =
                fallback.take_if(|_| command == Some(&Command::Operate(Operation::Terminate)))
            else {
                if let (JobKind::Refill(name), Target::Instance(id)) = (&job.kind, &job.target) {
                    self.sources.backlogs.skip_instance(name, id.clone());
                }
                let is_delivery = matches!(command, Some(Command::Deliver(_)));
                context
                    .output
                    .respond_now(job, if is_delivery { Ok(Response::Delayed) } else { Err(error.clone()) });
                return 0;
            };
            unsupported_error = Some(error.clone());
            slot.state = SlotState::Quarantined(quarantined);
        }
        let is_offer = matches!(command, Some(Command::Offer(_)));
        let batch = self.pipeline.add_job(&job.target, slot);
        batch.bytes += job.as_call().map_or(0, Call::get_size);
        let Job { target, kind } = job;
        let mut command_context = CommandContext {
            services: context.services,
            now: context.now,
            output: &mut context.output,
            loaded,
            target: &target,
            state: &mut slot.state,
            pending: slot.pending.get_or_insert_default(),
            consumed_outbox_rows: &mut slot.consumed_outbox_rows,
            batch,
            waiters: &mut self.waiters,
            holds: &mut self.sources.holds,
            step_count: 0,
            panic_message: None,
        };
        if unsupported_error.is_none() {
            command_context.open_quarantine_incident();
        }
        command_context.run_job(kind);
        let CommandContext { pending, step_count, panic_message, .. } = command_context;
        if let Some(message) = panic_message {
            self.discard_instance(&target, message);
        } else if pending.is_deleted {
            slot.block_jobs(BlockReason::Deleted);
        } else if is_offer {
            // A later job of this round that changes nothing would hide why the offer was declined.
            self.hold_for_offer(context, &target);
        } else if let Some(error) = unsupported_error {
            // A refused `Terminate` leaves the instance to a node that can run it.
            slot.state = match std::mem::replace(&mut slot.state, SlotState::Detached) {
                SlotState::Quarantined(unchanged) if !unchanged.is_changed => {
                    SlotState::Unsupported { error, fallback: Some(unchanged) }
                }
                terminated => {
                    self.sources.backlogs.clear_skipped_ids();
                    terminated
                }
            };
        }
        step_count
    }

    /// Goes back to an instance's last commit after a panic, and quarantines it there. The callers whose events are
    /// discarded with it retry.
    pub(super) fn discard_instance(&mut self, target: &Target, panic_message: String) {
        tracing::error!(instance = target.as_key(), "an instance panicked, and is quarantined");
        let slot = self.cache.get_mut(target.as_key()).expect("it has just run");
        slot.state = SlotState::Detached;
        slot.block_jobs(BlockReason::Panicked)
            .insert(0, Job::new(target.clone(), JobKind::Quarantine(panic_message)));
        self.pipeline.add_job(target, slot);
        slot.pending = Some(Box::default());
    }

    /// Lets a slot take the jobs that have waited for it.
    pub(super) fn unblock_slot(&mut self, key: &str) {
        let block = self.cache.get_mut(key).and_then(|slot| slot.block.take());
        self.requeue_jobs(block.map(|block| block.jobs).unwrap_or_default());
    }

    /// Puts jobs back, before any that came later.
    pub(super) fn requeue_jobs(&mut self, jobs: Vec<Job>) {
        jobs.into_iter().rev().for_each(|job| self.jobs.push_front(job));
    }
}

/// Answers at once what needs no slot. Returns any other job.
fn screen_job(job: Job, context: &mut Context) -> Option<Job> {
    if !context.ownership.partitions.contains_key(job.target.as_key()) {
        context.output.respond_now(job, Err(Error::unavailable("the instance is moving to another node")));
        return None;
    }
    let dispatcher = &context.services.dispatcher;
    match (job.as_call().map(|call| &call.command), &job.target) {
        (Some(Command::RenewLease { token, holder }), _)
            if dispatcher.renew(token, holder.clone(), context.now.instant) => {}
        (Some(Command::AssignLease { token, holder }), _) => dispatcher.assign_lease(token, holder.clone()),
        (Some(Command::ReleaseTask { token, loan_number }), _) => {
            dispatcher.release_loan(token, *loan_number)
        }
        (Some(Command::MatchTopic), Target::Topic(topic)) => {
            context.output.actions.push(Action::MatchTopics(vec![topic.clone()]));
        }
        _ => return Some(job),
    }
    context.output.respond_now(job, Ok(Response::Done));
    None
}

fn defer_job(job: Job, blocked_jobs: &mut Vec<Job>, output: &mut Output) {
    let is_from_client = job.as_call().is_some_and(|call| call.request_id.is_some());
    if is_from_client && blocked_jobs.len() >= MAX_BLOCKED_CALLS {
        let message = format!("the instance is busy, and {MAX_BLOCKED_CALLS} calls already wait for it");
        return output.respond_now(job, Err(Error::new(Code::Exhausted, message)));
    }
    blocked_jobs.push(job);
}
