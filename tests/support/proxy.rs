//! A network between two processes that a test can break.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::free_address;

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum Link {
    #[default]
    Open,
    /// Nothing arrives until the link is open again, as when packets are dropped.
    Silent,
    /// Connections break, and new ones are refused.
    Refusing,
}

/// How much of a marked write is held back.
#[derive(Debug, Clone, Copy)]
pub enum Catch {
    Whole,
    /// PostgreSQL gets the marked statement and runs it, but not the Sync message that follows.
    FromTheSync,
}

#[derive(Default)]
enum Trap {
    #[default]
    Unset,
    Set(String, Catch),
    Sprung,
}

#[derive(Default)]
struct State {
    link: Link,
    trap: Trap,
    target: String,
}

/// Forwards TCP connections, until it is dropped.
pub struct Proxy {
    pub address: String,
    state: watch::Sender<State>,
    _serving: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(target: &str) -> Self {
        let (address, state) =
            (free_address(), watch::Sender::new(State { target: target.to_owned(), ..State::default() }));
        let listener = TcpListener::bind(&address).await.unwrap();
        let serving = tokio::spawn(serve(listener, state.clone()));
        Self { address, state, _serving: AbortOnDropHandle::new(serving) }
    }

    pub fn set(&self, link: Link) {
        self.state.send_modify(|state| state.link = link);
    }

    /// Sends new connections there. Open ones stay, as after a DNS change.
    pub fn set_target(&self, target: &str) {
        self.state.send_modify(|state| state.target = target.to_owned());
    }

    /// Stops the next connection that carries this text to the target, and no other.
    pub fn set_trap(&self, mark: &str, catch: Catch) {
        self.state.send_modify(|state| state.trap = Trap::Set(mark.to_owned(), catch));
    }

    pub fn has_caught(&self) -> bool {
        matches!(self.state.borrow().trap, Trap::Sprung)
    }

    /// Delivers what was caught, even if its sender has died.
    pub fn release(&self) {
        self.state.send_modify(|state| state.trap = Trap::Unset);
    }
}

async fn wait_for(state: &watch::Sender<State>, holds: impl FnMut(&State) -> bool) {
    _ = state.subscribe().wait_for(holds).await;
}

async fn serve(mut listener: TcpListener, state: watch::Sender<State>) {
    let address = listener.local_addr().unwrap();
    loop {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Ok((near, _)) = listener.accept() => {
                    connections.spawn(join(near, state.clone()));
                }
                () = wait_for(&state, |state| state.link == Link::Refusing) => break,
            }
        }
        drop((listener, connections));
        wait_for(&state, |state| state.link != Link::Refusing).await;
        listener = TcpListener::bind(address).await.unwrap();
    }
}

async fn join(mut near: TcpStream, state: watch::Sender<State>) {
    let target = state.borrow().target.clone();
    let Ok(mut far) = TcpStream::connect(&*target).await else { return };
    _ = (near.set_nodelay(true), far.set_nodelay(true));
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    tokio::join!(pump(from_near, to_far, &state, true), pump(from_far, to_near, &state, false));
}

/// A failed write does not end it: the other side may still have to read a dead sender's last bytes.
async fn pump(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, state: &watch::Sender<State>, may_catch: bool) {
    let mut buffer = vec![0; 256 << 10];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        let mut bytes = &buffer[..length];
        if may_catch && let Some(passing) = spring_trap(state, bytes) {
            _ = to.write_all(&bytes[..passing]).await;
            bytes = &bytes[passing..];
            wait_for(state, |state| !matches!(state.trap, Trap::Sprung)).await;
        }
        wait_for(state, |state| state.link == Link::Open).await;
        if length == 0 {
            return drop(to.shutdown().await);
        }
        _ = to.write_all(bytes).await;
    }
}

/// If the bytes hold the mark, returns how many of them get through.
fn spring_trap(state: &watch::Sender<State>, bytes: &[u8]) -> Option<usize> {
    let mut passing = None;
    state.send_if_modified(|state| {
        if let Trap::Set(mark, catch) = &state.trap
            && let Some(at) = find(bytes, mark.as_bytes())
        {
            passing = Some(match catch {
                Catch::Whole => 0,
                Catch::FromTheSync => at + find(&bytes[at..], b"S\0\0\0\x04").unwrap_or(0),
            });
            state.trap = Trap::Sprung;
        }
        passing.is_some()
    });
    passing
}

fn find(bytes: &[u8], what: &[u8]) -> Option<usize> {
    bytes.windows(what.len()).position(|window| window == what)
}
