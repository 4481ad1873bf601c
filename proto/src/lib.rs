//! Tassel's gRPC contract, generated from the `.proto` files beside this crate.

/// The public API.
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/tassel.v1.rs"));
}

/// The nodes' own service.
pub mod peer {
    include!(concat!(env!("OUT_DIR"), "/tassel.peer.v1.rs"));
}

/// What a node stores.
pub mod store {
    include!(concat!(env!("OUT_DIR"), "/tassel.store.v1.rs"));
}

/// The encoded `FileDescriptorSet` of all services, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The largest HTTP/2 frame that nodes and clients accept. The default of 16 KiB costs a system call for each.
pub const MAX_FRAME_BYTES: u32 = 256 << 10;

/// The largest gRPC message that nodes and clients take: a few payloads at their limit, with headroom.
pub const MAX_MESSAGE_BYTES: usize = 80 << 20;
