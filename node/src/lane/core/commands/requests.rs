//! Applies a call with a request id once, and gives a repeated call the stored response.

use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use tassel_engine::Time;
use tassel_proto::store::RequestResponse;

use super::CommandContext;
use super::calls::Completion;
use crate::lane::core::waiters::WaitCondition;
use crate::model::{Call, Code, Error, Response, Result, Target};
use crate::store::{RequestKey, RequestRow};

const REQUEST_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// The only error that is stored is `WrongState`.
const STORED_ERROR_CODE: i32 = 4;

/// The engine's name for a sender that waits. It holds all that is needed to store the reply.
pub struct ReplyAddress {
    digest: i64,
    pub request_id: Arc<str>,
}

impl ReplyAddress {
    pub(super) fn for_call(call: &Call) -> Option<Self> {
        Some(Self { request_id: call.request_id.clone()?, digest: call.command.compute_digest()? })
    }

    /// Snapshots hold this text.
    pub(super) fn encode(&self) -> String {
        format!("{}:{}", self.digest, self.request_id)
    }

    pub fn decode(text: &str) -> Option<Self> {
        let (digest, request_id) = text.split_once(':')?;
        Some(Self { digest: digest.parse().ok()?, request_id: request_id.into() })
    }

    /// `incarnation` is that of the instance which the call reached, or 0. Without a `response`, a reply is awaited.
    pub fn create_row(
        &self,
        target: Target,
        incarnation: u128,
        response: Option<&Result<Response>>,
        now: Time,
    ) -> RequestRow {
        let mut stored = RequestResponse { incarnation: incarnation as u64, ..RequestResponse::default() };
        match response {
            None => stored.awaits_reply = true,
            Some(Ok(Response::Reply(json))) => stored.reply_json.clone_from(json),
            Some(Ok(_)) => {}
            Some(Err(error)) => {
                (stored.error_code, stored.error_message) = (STORED_ERROR_CODE, error.message.clone())
            }
        }
        let key = RequestKey { target, id: self.request_id.clone() };
        RequestRow {
            key,
            digest: self.digest,
            response: stored.encode_to_vec(),
            expires_at: now + REQUEST_LIFETIME,
        }
    }
}

impl CommandContext<'_> {
    pub(super) fn execute_once(&mut self, call: &Call, address: ReplyAddress) -> Result<Completion> {
        let key = RequestKey { target: self.target.clone(), id: address.request_id.clone() };
        let earlier = self.pending.requests.get(&key.id).or_else(|| self.loaded.requests.get(&key));
        if let Some(earlier) = earlier.filter(|row| row.expires_at > self.now.time) {
            return self.replay_response(earlier, address);
        }
        let completion = self.execute_command(call, Some(&address))?;
        let response =
            if let Completion::Ready(response) = &completion { Some(Ok(response.clone())) } else { None };
        let row =
            address.create_row(key.target, self.state.get_incarnation(), response.as_ref(), self.now.time);
        self.pending.requests.insert(key.id, row);
        Ok(completion)
    }

    fn replay_response(
        &self,
        row: &RequestRow,
        ReplyAddress { digest, request_id }: ReplyAddress,
    ) -> Result<Completion> {
        let create_error =
            |detail| Error::new(Code::Taken, format!("request id `{request_id}` was already used, {detail}"));
        if row.digest != digest {
            return Err(create_error("with other content"));
        }
        let stored = RequestResponse::decode(&*row.response)
            .map_err(|error| Error::new(Code::Internal, error.to_string()))?;
        let incarnations = [stored.incarnation, self.state.get_incarnation() as u64];
        if !incarnations.contains(&0) && incarnations[0] != incarnations[1] {
            return Err(create_error(&format!(
                "on an instance `{}` that has since been deleted",
                self.get_id()
            )));
        }
        match stored {
            RequestResponse { awaits_reply: true, .. } => {
                Ok(Completion::Waiting(WaitCondition::Reply(request_id)))
            }
            RequestResponse { error_code: 1.., error_message, .. } => {
                Err(Error::new(Code::WrongState, error_message))
            }
            RequestResponse { reply_json, .. } if reply_json.is_empty() => {
                Ok(Completion::Ready(Response::Done))
            }
            RequestResponse { reply_json, .. } => Ok(Completion::Ready(Response::Reply(reply_json))),
        }
    }
}
