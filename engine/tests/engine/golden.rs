//! What stored instances rely on: the numbering of a compiled program, and the encoding of its snapshots.
//!
//! A failure here means that running instances would break. The files in `tests/golden` are never rewritten.

use tassel_engine::*;

use crate::support::{Run, compile, json};

const DEFINITION: &str = include_str!("../golden/definition.yaml");

#[test]
fn a_program_keeps_its_layout() {
    assert_eq!(compile(DEFINITION).describe_layout(), include_str!("../golden/layout.txt"));
}

#[test]
fn a_stored_snapshot_runs_to_its_end() {
    let parse_chunk = |line: &str| {
        let (number, bytes) = line.split_once(' ').unwrap();
        Chunk { number: number.parse().unwrap(), bytes: hex::decode(bytes).unwrap() }
    };
    // The first line is the snapshot.
    let mut chunks = Vec::from_iter(include_str!("../golden/snapshot.txt").lines().map(parse_chunk));
    let snapshot = chunks.remove(0).bytes;
    let instance = Instance::restore(compile(DEFINITION), "test".into(), 1, &snapshot, &chunks).unwrap();
    let mut run = Run::of(instance, Vec::new());
    for task in Vec::from_iter(run.instance.tasks()) {
        run.answer(task.id, task.input).unwrap();
    }
    run.settle();
    assert_eq!(run.instance.output(), Some(&json("[7, [10, 21], 1000]")));

    let reordered = DEFINITION
        .replace("  - {while: \"true\", do: [break]}\n", "")
        .replace("  - confirm", "  - {while: \"true\", do: [break]}\n  - confirm");
    let error = Instance::restore(compile(&reordered), "test".into(), 1, &snapshot, &chunks).unwrap_err();
    assert!(matches!(error, RestoreError::OtherLayout { .. }), "{error}");
}
