use std::net::TcpListener;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tokio::net::TcpSocket;

/// A loopback address that nothing listens on, and that no other test of this run gets. Its port is below
/// the ephemeral ones, so no outgoing connection takes it while its node restarts.
pub fn free_address() -> String {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(std::process::id().wrapping_mul(997)));
    let candidates = (0..1000).map(|_| format!("127.0.0.1:{}", 10_000 + NEXT.fetch_add(1, Relaxed) % 22_000));
    candidates.into_iter().find(|address| TcpListener::bind(address).is_ok()).expect("a free port")
}

/// An address that refuses connections for as long as this is kept.
pub struct DeadEnd {
    pub address: String,
    _bound: TcpSocket,
}

impl DeadEnd {
    pub fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self { address: socket.local_addr().unwrap().to_string(), _bound: socket }
    }
}
