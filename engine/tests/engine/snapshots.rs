//! Stored bytes that are damaged, newer, or not the instance's own.

use tassel_engine::*;

use crate::generate::SeededRng;
use crate::support::{Run, compile, resealed};

const RICH: &str = "{name: w, do: [
    {receive: big, into: big},
    {for: i, in: range(500), do: {log: a, undo: {log: '${i} is undone, with enough text to seal its page ${big}'}}},
    {parallel: [
        {task: t, timeout: 1h},
        {log: '${1 / 0 + input}'},
        {listen: [{receive: q, key: k}, {bookmark: b}, {sleep: 1d}]},
        {transaction: [{set: {big: 1}}, {send: q, to: x}, {publish: q, key: k}, {sql: select 1}]}]}]}";

fn rich() -> Run {
    let mut run = Run::new(RICH);
    run.send("big", "x".repeat(3000));
    run.send("later", 1);
    run.save();
    assert!(run.instance.batch().is_some() && run.chunks().len() > 2);
    run
}

#[test]
fn damage_is_found() {
    let run = rich();
    let (snapshot, chunks) = (&run.snapshot, run.chunks());
    for position in 0..snapshot.len() {
        let mut flipped = snapshot.clone();
        flipped[position] ^= 1 << (position % 8);
        assert!(run.restore(&flipped, &chunks).is_err());
        assert!(run.restore(&snapshot[..position], &chunks).is_err());
    }
    for position in 0..chunks.len() {
        let mut damaged = chunks.clone();
        damaged[position].bytes[7] ^= 1;
        assert!(run.restore(snapshot, &damaged).is_err());
        damaged.remove(position);
        assert!(run.restore(snapshot, &damaged).is_err());
        damaged.push(damaged[0].clone());
        assert!(run.restore(snapshot, &damaged).is_err());
    }
}

#[test]
fn no_bytes_make_restoring_panic() {
    let (run, mut rng, mut refused) = (rich(), SeededRng(7), 0);
    assert_eq!(resealed(run.snapshot.clone()), run.snapshot);
    for _ in 0..1500 {
        let (mut snapshot, mut chunks) = (run.snapshot.clone(), run.chunks());
        let chunk = rng.below(chunks.len());
        let bytes = if rng.one_in(2) { &mut snapshot } else { &mut chunks[chunk].bytes };
        for _ in 0..=rng.below(3) {
            let position = rng.below(bytes.len() - 5);
            bytes[position] = if rng.one_in(2) { rng.below(256) as u8 } else { bytes[position] ^ 1 };
        }
        *bytes = resealed(bytes.clone());
        match run.restore(&snapshot, &chunks) {
            Ok(instance) => drop(instance.view()),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 300);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let run = rich();
    let mut snapshot = run.snapshot.clone();
    snapshot[1] += 1;
    let error = run.restore(&snapshot, &run.chunks()).unwrap_err();
    assert_eq!(error, RestoreError::NewerFormat { found: 3, known: 2 });
    assert!(error.to_string().contains("upgrade"));
}

#[test]
fn a_snapshot_of_another_program_is_refused() {
    let run = rich();
    let other = compile("{name: w, do: {log: a}}");
    assert!(Instance::restore(other, "test".into(), 1, &run.snapshot, &run.chunks()).is_err());
}
