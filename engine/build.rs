fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=../proto/tassel/engine");
    tonic_prost_build::configure()
        .boxed(".tassel.engine.v1.Snapshot.batch")
        .boxed(".tassel.engine.v1.Row.body.arrival")
        .boxed(".tassel.engine.v1.Row.body.parked")
        .compile_protos(&["tassel/engine/v1/snapshot.proto"], &["../proto"])
}
