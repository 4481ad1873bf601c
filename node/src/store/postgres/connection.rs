//! One connection, and transactions that take one round trip.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use futures_util::future::{self, BoxFuture};
use futures_util::{FutureExt, TryFutureExt};
use rustc_hash::FxHashMap;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_postgres::error::Severity;
use tokio_postgres::{AsyncMessage, Client, Error, Socket, Statement};
use tokio_util::task::AbortOnDropHandle;

use super::requests::{self, Request};
use super::user_sql::SessionKind;
use super::{Failure, primary};
use crate::store::sql::Rows;

#[derive(Clone, Copy)]
pub enum Transaction<'a> {
    /// One statement, which commits itself.
    Alone(&'a Request<'a>),
    /// The SQL that begins it, and its statements.
    Opened(&'a str, &'a [Request<'a>]),
}

impl<'a> Transaction<'a> {
    pub fn requests(self) -> &'a [Request<'a>] {
        match self {
            Self::Alone(request) => std::slice::from_ref(request),
            Self::Opened(_, requests) => requests,
        }
    }
}

pub struct Connection {
    pub client: Client,
    /// The connector's generation when it was opened.
    pub generation: u64,
    /// Read before its first user statement.
    pub session_kind: Option<Arc<SessionKind>>,
    prepared: FxHashMap<String, Statement>,
    /// Whether the server has stopped waiting for a synchronous replica, and reported the commit as a success.
    is_unreplicated: Arc<AtomicBool>,
    _socket: AbortOnDropHandle<()>,
}

/// The result of a transaction that is known to have ended, so that its connection can be used again.
type Outcome = Result<Vec<Rows>, Failure>;

impl Connection {
    pub fn new(
        client: Client,
        mut socket: tokio_postgres::Connection<Socket, impl AsyncRead + AsyncWrite + Unpin + Send + 'static>,
        generation: u64,
    ) -> Self {
        let is_unreplicated = Arc::<AtomicBool>::default();
        let flag = is_unreplicated.clone();
        // The driver yields a notice before it delivers the responses that follow it.
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = future::poll_fn(|context| socket.poll_message(context)).await {
                // The warning has no SQLSTATE of its own, and its text is translated.
                if matches!(message, AsyncMessage::Notice(notice) if notice.routine() == Some("SyncRepWaitForLSN"))
                {
                    flag.store(true, Ordering::SeqCst);
                }
            }
        });
        let (prepared, _socket) = (FxHashMap::default(), AbortOnDropHandle::new(driver));
        Self { client, generation, session_kind: None, prepared, is_unreplicated, _socket }
    }

    pub async fn prepare(&mut self, requests: &[Request<'_>]) -> Result<Vec<Statement>, Error> {
        let mut statements = Vec::with_capacity(requests.len());
        for request in requests {
            if !self.prepared.contains_key(&*request.sql) {
                let statement = self.client.prepare_typed(&request.sql, &request.types()).await?;
                self.prepared.insert(request.sql.to_string(), statement);
            }
            statements.push(self.prepared[&*request.sql].clone());
        }
        Ok(statements)
    }

    /// Returns the rows of each request. After an outer error the connection is of no further use.
    pub async fn run(&mut self, transaction: Transaction<'_>) -> Result<Outcome, Error> {
        let prepared = self.prepare(transaction.requests()).await?;
        let result = match transaction {
            Transaction::Alone(request) => match self.query(request, &prepared[0]).await {
                Err(error) if !is_refusal(&error) => return Err(error),
                result => result.map(|rows| vec![rows]),
            },
            Transaction::Opened(opening, requests) => self.run_pipeline(opening, requests, &prepared).await?,
        };
        if self.is_unreplicated.swap(false, Ordering::SeqCst) {
            return Ok(Err(primary::build_unreplicated_failure()));
        }
        Ok(result.map_err(Failure::from))
    }

    /// It returns only after the server is ready again, and so after any commit.
    pub async fn query(&self, request: &Request<'_>, statement: &Statement) -> Result<Rows, Error> {
        requests::rows(self.client.query(statement, &request.params()).await?)
    }

    /// Sends `opening`, the requests and `commit` at once. After an inner error the transaction was rolled back.
    async fn run_pipeline(
        &self,
        opening: &str,
        requests: &[Request<'_>],
        prepared: &[Statement],
    ) -> Result<Result<Vec<Rows>, Error>, Error> {
        let command = |sql| self.client.batch_execute(sql).map_ok(|()| Vec::new()).boxed();
        let mut calls = vec![command(opening)];
        for (request, statement) in requests.iter().zip(prepared) {
            calls.push(self.query(request, statement).boxed());
        }
        calls.push(command("commit"));
        let mut answers = Vec::with_capacity(calls.len());
        for call in send(calls).await? {
            answers.push(call.await);
        }
        // `commit` also succeeds when it rolls back a failed transaction, so every answer counts.
        let ended = answers.pop().transpose();
        match (answers.into_iter().collect::<Result<Vec<_>, _>>(), ended) {
            (Ok(mut rows), Ok(_)) => Ok(Ok(rows.split_off(1))),
            (Err(error), Ok(_)) => Ok(Err(error)),
            (Err(error), Err(_)) | (Ok(_), Err(error)) => Err(error),
        }
    }
}

/// Whether a server that goes on has refused the statement.
pub fn is_refusal(error: &Error) -> bool {
    error.as_db_error().is_some_and(|error| error.parsed_severity() == Some(Severity::Error))
}

pub type Call<'a, T> = BoxFuture<'a, Result<T, Error>>;

/// The driver sends a call when it is first polled. This sends them in order, and none after one that has
/// failed without the server's knowledge, for the server would run the rest without it. Await them in order.
pub async fn send<'a, T: Send + 'a>(calls: Vec<Call<'a, T>>) -> Result<Vec<Call<'a, T>>, Error> {
    let mut sent = Vec::with_capacity(calls.len());
    for mut call in calls {
        sent.push(match future::poll_fn(|context| Poll::Ready(Pin::new(&mut call).poll(context))).await {
            Poll::Pending => call,
            Poll::Ready(Err(error)) if error.as_db_error().is_none() => return Err(error),
            Poll::Ready(answer) => future::ready(answer).boxed(),
        });
    }
    Ok(sent)
}
