//! Inputs of kinds that have broken other engines. Each gets the right result while a latency probe is served.

mod corruption;
mod crowds;
mod races;
mod runaways;
mod text;
