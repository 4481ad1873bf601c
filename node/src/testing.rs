//! The internals that the simulation, the store contract and the end-to-end tests use. It is no stable API.

use std::sync::Arc;

pub use crate::api::Api;
pub use crate::cluster::membership::{MemberSet, Membership};
pub use crate::environment::{Clock, Entropy, SeededEntropy};
use crate::node::{Builder, Node};
use crate::peer::PeerHandler;
pub use crate::peer::{PeerError, Transport};

pub mod model {
    pub use crate::model::*;
}

pub mod store {
    pub use crate::store::commit::*;
    pub use crate::store::control::*;
    pub use crate::store::error::*;
    pub use crate::store::partition::*;
    pub use crate::store::records::*;
    pub use crate::store::sql::format::Meta;
    pub use crate::store::sql::{Change, Database, Dialect, Pace, Query, Rows};
    pub use crate::store::visibility::*;
    pub use crate::store::{Postgres, Sqlite, Store};
}

impl Builder {
    /// Replaces the store's time.
    pub fn clock(mut self, clock: Arc<dyn Clock>) -> Self {
        self.clock = Some(clock);
        self
    }

    pub fn entropy(mut self, entropy: Arc<dyn Entropy>) -> Self {
        self.entropy = entropy;
        self
    }

    /// Lets a small load overlap and pace its commits, as a large one does.
    pub fn min_pipelined_batch_size(mut self, size: usize) -> Self {
        self.min_pipelined_batch_size = size;
        self
    }
}

impl Node {
    /// The gRPC services, to call without a network.
    pub fn api(&self) -> Api {
        self.api.clone()
    }

    pub async fn send_call(&self, call: model::Call) -> model::Result<model::Response> {
        self.api.router.send_call(call).await
    }

    /// Where a [`Transport`] other than gRPC delivers a peer's request.
    pub async fn handle_exchange(
        &self,
        request: crate::peer::ExchangeRequest,
    ) -> crate::peer::ExchangeResponse {
        self.api.handle_exchange(request).await
    }
}
