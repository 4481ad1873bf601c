use std::path::PathBuf;
use std::{env, io};

const PROTOS: [&str; 5] = [
    "tassel/v1/workflow.proto",
    "tassel/v1/instance.proto",
    "tassel/v1/worker.proto",
    "tassel/v1/cluster.proto",
    "tassel/peer/v1/peer.proto",
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=tassel");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    // Reflection does not list the stored messages.
    tonic_prost_build::configure().compile_protos(&["tassel/store/v1/store.proto"], &["."])?;
    tonic_prost_build::configure()
        .file_descriptor_set_path(out.join("descriptors.bin"))
        .compile_protos(&PROTOS, &["."])
}
