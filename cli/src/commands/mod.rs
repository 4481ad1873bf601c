//! One module for each command, or small family of commands.

pub mod bench;
pub mod check;
pub mod cluster;
pub mod completions;
pub mod deploy;
pub mod generate_secrets;
pub mod get;
pub mod graph;
pub mod history;
pub mod list;
pub mod messages;
pub mod repair;
pub mod run;
pub mod serve;
pub mod start;
pub mod test;
pub mod worker;
