//! The phases of each workload: its warm-up, what is measured, and what is checked afterwards.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::flow::{Flow, Span};
use super::load::{Measured, Phase, TIMEOUT};
use super::report::{self, Report};
use super::rig::Rig;
use super::{Args, Builtin, Workload, driver};
use crate::commands::deploy::{Definition, deploy_all};
use crate::terminal;

const IN_FLIGHT: u64 = 256;
const STEPS: u64 = 10;
const EDIT_STEPS: u64 = 5;
const WAITING_INSTANCES: u64 = 20_000;

struct Bench<'a> {
    args: &'a Args,
    rig: &'a Rig,
    report: &'a mut Report,
    /// Makes this run's ids unique.
    run: String,
    begun: Instant,
}

pub async fn measure(args: &Args, workload: &Workload, report: &mut Report) -> Result<()> {
    let begun = Instant::now();
    let rig = Rig::new(&args.connection, !args.no_worker, args.task_names.unwrap_or(0)).await?;
    let run = format!("bench-{:08x}", uuid::Uuid::now_v7().as_u128() as u32);
    let mut bench = Bench { args, rig: &rig, report, run, begun };
    match workload {
        Workload::Builtin(Builtin::Driver) => rig.with_worker(driver::serve(&rig.client)).await,
        Workload::Builtin(Builtin::Backlog) => bench.backlog().await,
        _ => rig.with_worker(bench.served(workload)).await,
    }
}

impl Bench<'_> {
    /// Runs a workload that has a worker throughout.
    async fn served(&mut self, workload: &Workload) -> Result<()> {
        let builtin = match workload {
            Workload::Builtin(builtin) => builtin,
            Workload::File(path) => {
                let (workflow, _) =
                    deploy_all(&self.rig.client, vec![Definition::read(path)?], false).await?.remove(0);
                let (input, expected) = (serde_json::to_string(&self.args.input)?, self.args.expect.as_ref());
                let flow = Flow::new(&workflow.name, &input, expected.map(|json| json.get()));
                return self.many(flow, IN_FLIGHT).await.map(drop);
            }
        };
        match builtin {
            Builtin::Steps => {
                let flow =
                    self.args.task_names.map_or(Flow::chain(STEPS), |names| Flow::named_chain(STEPS, names));
                let per_second = self.many(flow, IN_FLIGHT).await?;
                self.report.set("steps_per_second", (per_second * STEPS as f64).round() as u64);
                Ok(())
            }
            Builtin::Latency => self.many(Flow::chain(3), 1).await.map(drop),
            Builtin::Signal => self.many(Flow::signal(1), IN_FLIGHT).await.map(drop),
            Builtin::Children => self.many(Flow::children(10), IN_FLIGHT).await.map(drop),
            Builtin::Sql => self.many(Flow::sql(), IN_FLIGHT).await.map(drop),
            Builtin::Records => {
                let flow = Flow::edit_order(EDIT_STEPS, self.args.bytes.unwrap_or(4000), 0);
                self.many(flow, IN_FLIGHT).await.map(drop)
            }
            Builtin::Slow => {
                let flow = Flow::edit_order(EDIT_STEPS, self.args.bytes.unwrap_or(1000), 200);
                self.many(flow, 8192).await.map(drop)
            }
            Builtin::Agent => self.many(Flow::agent(200), 16).await.map(drop),
            Builtin::Timers => match self.args.count {
                Some(count) => self.burst(count).await,
                None => self.many(Flow::timer(), IN_FLIGHT).await.map(drop),
            },
            Builtin::Fanout => self.large(Flow::fanout, 1000, 3).await,
            Builtin::Long => self.large(Flow::chain, 10_000, 1).await,
            Builtin::Batch => self.large(Flow::batch, self.args.items.unwrap_or(1000), 3).await,
            Builtin::Parked => self.parked().await,
            Builtin::Backlog | Builtin::Driver => unreachable!("`measure` runs these"),
        }
    }

    fn phase(&self, label: &'static str, flow: Flow) -> Phase {
        Phase::new(label, format!("{}-{label}", self.run), flow)
    }

    /// The phase that is measured, as the flags shape it.
    fn main_phase(&mut self, flow: Flow, in_flight: u64) -> Phase {
        // At a fixed rate, the limit is only a guard.
        let in_flight = self.args.in_flight.unwrap_or(if self.args.rate.is_some() {
            in_flight.max(4096)
        } else {
            in_flight
        });
        self.report.set("in_flight", in_flight);
        if let Some(rate) = self.args.rate {
            self.report.set("rate", rate);
        }
        let (count, rate) = (self.args.count.unwrap_or(u64::MAX), self.args.rate);
        Phase { in_flight, count, rate, ..self.phase("run", flow) }
    }

    /// `--seconds`, or else no limit if there is a `--count`.
    fn duration(&self, default_s: u64) -> Duration {
        let default = if self.args.count.is_some() { Duration::MAX } else { Duration::from_secs(default_s) };
        self.args.seconds.unwrap_or(default)
    }

    /// Runs one workflow alone, so that a fault in the set-up shows once.
    async fn first(&mut self, flow: Flow) -> Result<()> {
        Phase { count: 1, ..self.phase("first", flow) }.run(&self.rig.client).await?;
        self.report.number("ready_s", self.begun.elapsed().as_secs_f64(), 2);
        Ok(())
    }

    async fn warm_up(&self, main: &Phase) -> Result<Measured> {
        let (in_flight, duration) = (main.in_flight.min(64), Duration::from_secs(2));
        let warm = self.phase("warm", main.flow.clone());
        Phase { in_flight, duration, rate: main.rate, span: main.span, ..warm }.run(&self.rig.client).await
    }

    async fn timed(&mut self, phase: Phase, report: impl FnOnce(&mut Report, &Measured)) -> Result<Measured> {
        let cpu_before = report::cpu_seconds();
        let measured = phase.run(&self.rig.client).await?;
        report(self.report, &measured);
        self.report.own_usage(report::cpu_seconds() - cpu_before, measured.latencies_ms.len());
        Ok(measured)
    }

    /// Many small workflows. Returns how many finished each second.
    async fn many(&mut self, flow: Flow, in_flight: u64) -> Result<f64> {
        let main = Phase { duration: self.duration(10), ..self.main_phase(flow.clone(), in_flight) };
        self.first(flow).await?;
        self.warm_up(&main).await?;
        Ok(report::per_second(&self.timed(main, Report::throughput).await?))
    }

    /// A few workflows of `size` steps each.
    async fn large(&mut self, flow: fn(u64) -> Flow, size: u64, count: u64) -> Result<()> {
        let (count, allowed) = (self.args.count.unwrap_or(count), self.args.seconds.unwrap_or(TIMEOUT));
        let main = Phase { count, duration: allowed, timeout: allowed, ..self.main_phase(flow(size), 1) };
        self.first(flow(1)).await?;
        Phase { count: 3, ..self.phase("warm", flow(100)) }.run(&self.rig.client).await?;
        let report = |report: &mut Report, measured: &Measured| {
            let wall_s = report.wall_time(measured);
            report.number("ms_per_step", wall_s * 1e3 / size as f64, 4);
        };
        let measured = self.timed(main, report).await?;
        ensure!(measured.wall_s <= allowed.as_secs_f64(), "not finished after {allowed:?}");
        Ok(())
    }

    /// Starts workflows and leaves them waiting. Returns the phase that would finish them.
    async fn park(&mut self, flow: Flow, count: u64, duration: Duration) -> Result<Phase> {
        let main = Phase { span: Span::Start, count, duration, ..self.main_phase(flow, IN_FLIGHT) };
        let count = self.timed(main.clone(), Report::throughput).await?.latencies_ms.len() as u64;
        Ok(Phase { label: "finish", span: Span::Rest, count, duration: Duration::MAX, rate: None, ..main })
    }

    async fn parked(&mut self) -> Result<()> {
        self.first(Flow::signal(1)).await?;
        let count = self.args.count.unwrap_or(WAITING_INSTANCES);
        let rest = self.park(Flow::signal(1), count, self.duration(60)).await?;
        // They must really be waiting.
        Phase { count: rest.count.min(20), ..rest }.run(&self.rig.client).await.map(drop)
    }

    async fn backlog(&mut self) -> Result<()> {
        let rig = self.rig;
        rig.with_worker(self.first(Flow::chain(1))).await?;
        let count = self.args.count.unwrap_or(WAITING_INSTANCES);
        let rest = self.park(Flow::chain(1), count, self.duration(60)).await?;
        let drained = rig.with_worker(rest.run(&rig.client)).await?;
        self.report.number("drain_s", drained.wall_s, 3);
        self.report.number("drained_per_second", report::per_second(&drained), 1);
        Ok(())
    }

    /// Starts `count` timers that are all due in one second, then reads when each woke.
    async fn burst(&mut self, count: u64) -> Result<()> {
        self.first(Flow::timer()).await?;
        let sample = Phase { span: Span::Start, ..self.main_phase(Flow::timer(), IN_FLIGHT) };
        let starts_per_second = report::per_second(&self.warm_up(&sample).await?);
        let estimate = Duration::from_secs_f64(3.0 + 1.5 * count as f64 / starts_per_second);
        let first = Timestamp::now().checked_add(self.args.seconds.unwrap_or(estimate))?;

        let rest = self.park(Flow::burst(first, count), count, Duration::MAX).await?;
        let left = Timestamp::now().duration_until(first);
        ensure!(left.is_positive(), "timers fell due before all had started; allow more time with --seconds");
        terminal::note(format!("the timers are due in {} s", left.as_secs()));
        // Reading the results sooner would add load while the timers fire.
        tokio::time::sleep(left.unsigned_abs() + Duration::from_secs(2)).await;
        self.report.percentiles("late_", &rest.run(&self.rig.client).await?.lateness_ms);
        Ok(())
    }
}
