//! Runs the target that `TASSEL_FUZZ` names. The targets are ordinary functions in the engine's tests.

#![no_main]

#[expect(dead_code, reason = "the engine's tests use the rest")]
#[path = "../../engine/tests/engine/support.rs"]
mod support;
#[path = "../../engine/tests/engine/targets.rs"]
mod targets;

use std::path::Path;
use std::sync::LazyLock;

use targets::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("TASSEL_FUZZ").expect("TASSEL_FUZZ names a target");
    TARGETS.iter().find(|target| target.name == name).expect("there is a target of that name")
});

fn prepare() {
    // The fuzzer's own hook aborts even on a panic that is caught. One that leaves the target still aborts.
    drop(std::panic::take_hook());
    let corpus = Path::new("corpus").join(TARGET.name);
    for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{number}")), seed).expect("the corpus can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: prepare(), |input: &[u8]| (TARGET.run)(input));
