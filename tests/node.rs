//! Tests of the node as a library, in one executable so that they link once. `tests/run` starts them.

mod simulation;
mod store_contract;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
