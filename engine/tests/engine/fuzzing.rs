//! The fuzz targets on some of their seeds, and what fuzzing has found.

use tassel_engine::*;

use crate::support::{Run, resealed};
use crate::targets::TARGETS;

#[test]
fn the_targets_take_their_seeds() {
    for target in TARGETS {
        let seeds = (target.seeds)();
        assert!(seeds.len() > 5, "`{}` has few seeds", target.name);
        seeds.iter().step_by(seeds.len().div_ceil(20)).for_each(|seed| (target.run)(seed));
    }
}

/// Why the snapshot is refused once the last `old` in it is `new`, with a true checksum.
fn refusal(mut run: Run, old: &[u8], new: &[u8]) -> String {
    run.save();
    let mut snapshot = run.snapshot.clone();
    let at = snapshot[..snapshot.len() - 5].windows(old.len()).rposition(|bytes| bytes == old).unwrap();
    snapshot[at..at + old.len()].copy_from_slice(new);
    run.restore(&resealed(snapshot), &[]).unwrap_err().to_string()
}

#[test]
fn a_snapshot_that_would_make_a_step_its_own_ancestor_is_refused() {
    let run = Run::new("{name: w, do: {receive: q}}");
    // Field 5 holds the last key of the executions.
    assert!(refusal(run, &[5 << 3 | 2, 1, 3], &[5 << 3 | 2, 1, 1]).contains("used again"));
}

#[test]
fn a_snapshot_that_would_write_past_the_variables_is_refused() {
    let mut run = Run::new("{name: w, vars: {a: 1}, do: {transaction: {sql: select 1}}}");
    run.operate(Action::Set { name: "a".into(), scope: None, value: Value::Null }).unwrap();
    // Fields 3 and 4 of the waiting `set` are its execution and its variable's position.
    assert!(refusal(run, &[3 << 3, 1, 4 << 3, 1], &[3 << 3, 1, 4 << 3, 127]).contains("does not fit"));
}
