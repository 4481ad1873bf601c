//! Tests of the `tassel` command as people run it: real processes, PostgreSQL and etcd. `tests/run` starts them.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

mod access;
mod api;
mod bad_input;
mod bench;
mod between_instances;
mod bulk_repair;
mod commands;
mod configuration;
mod deployment;
mod exactly_once;
mod extending;
mod failover;
mod faults;
mod http;
mod inputs;
mod limits;
mod offline;
mod ownership;
mod paging;
mod single_repair;
mod starting;
mod store;
mod task_handlers;
mod task_lifecycle;
mod telemetry;
mod tls;
mod work_batches;
mod workers;
