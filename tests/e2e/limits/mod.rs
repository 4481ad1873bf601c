//! Each limit refuses with a message that names it, and works just below it. Past capacity calls are refused, and
//! nobody waits for a slow client. Throughout, a latency probe is served and each node is capped at 1 GiB of memory.
//!
//! The limit on ids and names is in `inputs/text.rs`.

mod counts;
mod instance_data;
mod overload;
mod payloads;
mod slow_clients;
