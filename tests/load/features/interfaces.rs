//! One call, made in each of the three ways.

use std::collections::BTreeMap;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;
use tassel_client::Client;
use tassel_proto::MAX_MESSAGE_BYTES;
use tassel_proto::v1::instance_service_client::InstanceServiceClient;
use tassel_proto::v1::workflow_service_client::WorkflowServiceClient;
use tassel_proto::v1::*;
use tokio::io::AsyncWriteExt;
use tonic::transport::Channel;

/// The text in most is an instance's id, or a key or prefix made of it.
pub enum Call {
    Deploy(String),
    Run(&'static str, Value),
    Ask(String, Value),
    Resume(String, Value),
    Publish(String, Value),
    Set(String, Value),
    Get(String),
    History(String),
    List(String),
    Cancel(String),
}

#[derive(PartialEq)]
pub enum Answer {
    Done,
    Json(String),
    Rows(usize),
}

pub enum Interface {
    Grpc(Channel),
    Client(Client),
    Command,
}

impl Interface {
    pub async fn all(address: &str) -> Result<[Self; 3]> {
        let channel = Channel::from_shared(format!("http://{address}"))?.connect().await?;
        Ok([Self::Grpc(channel), Self::Client(Client::connect(address).await?), Self::Command])
    }

    pub async fn make(&self, call: &Call) -> Result<Answer> {
        match self {
            Self::Grpc(channel) => by_grpc(channel.clone(), call).await,
            Self::Client(client) => by_client(client, call).await,
            Self::Command => by_command(call).await,
        }
    }
}

fn done<T>(_: T) -> Answer {
    Answer::Done
}

fn with_prefix(prefix: &str) -> InstanceFilter {
    InstanceFilter { id_prefix: prefix.to_owned(), ..Default::default() }
}

async fn by_grpc(channel: Channel, call: &Call) -> Result<Answer> {
    macro_rules! call {
        ($stub:ident . $method:ident, $request:ident { $($field:ident: $value:expr),* }) => {{
            #[allow(clippy::needless_update)]
            let request = $request { $($field: $value.to_owned().into(),)* ..Default::default() };
            $stub.$method(request).await?.into_inner()
        }};
    }
    let mut workflows = WorkflowServiceClient::new(channel.clone());
    let mut stub = InstanceServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
    Ok(match call {
        Call::Deploy(text) => done(call!(workflows.deploy, DeployRequest { definition: text })),
        Call::Run(name, input) => {
            let ran = call!(
                stub.start,
                StartRequest { workflow: *name, input_json: input.to_string(), wait: true }
            );
            Answer::Json(ran.outcome.unwrap_or_default().output_json)
        }
        Call::Ask(id, data) => Answer::Json(
            call!(
                stub.send,
                SendRequest { instance_id: id, queue: "q", data_json: data.to_string(), wait: true }
            )
            .reply_json,
        ),
        Call::Resume(id, data) => done(call!(
            stub.resume,
            ResumeRequest { instance_id: id, bookmark: "b", data_json: data.to_string() }
        )),
        Call::Publish(key, data) => {
            done(call!(stub.publish, PublishRequest { queue: "q", key: key, data_json: data.to_string() }))
        }
        Call::Set(id, value) => done(call!(
            stub.set_variable,
            SetVariableRequest { instance_id: id, name: "held", value_json: value.to_string() }
        )),
        Call::Get(id) => {
            Answer::Json(call!(stub.get_instance, GetInstanceRequest { instance_id: id }).input_json)
        }
        Call::History(id) => {
            let mut read = 0u64;
            loop {
                let page = call!(
                    stub.get_history,
                    GetHistoryRequest { instance_id: id, after: read, page_size: 1000u32 }
                );
                read += page.entries.len() as u64;
                if read == page.last_number {
                    break Answer::Rows(read as usize);
                }
            }
        }
        Call::List(prefix) => {
            let (mut rows, mut token) = (0, String::new());
            loop {
                let page = call!(
                    stub.list_instances,
                    ListInstancesRequest {
                        filter: with_prefix(prefix),
                        page_size: 1000u32,
                        page_token: token
                    }
                );
                (rows, token) = (rows + page.instances.len(), page.next_page_token);
                if token.is_empty() {
                    break Answer::Rows(rows);
                }
            }
        }
        Call::Cancel(id) => done(call!(stub.cancel, CancelRequest { instance_id: id })),
    })
}

async fn by_client(client: &Client, call: &Call) -> Result<Answer> {
    let json = |raw: Box<RawValue>| Answer::Json(raw.get().to_owned());
    Ok(match call {
        Call::Deploy(text) => done(client.deploy(text).await?),
        Call::Run(name, input) => json(client.start(*name, input).result().await?),
        Call::Ask(id, data) => json(client.instance(id).send("q", data).reply().await?),
        Call::Resume(id, data) => done(client.instance(id).resume("b", data).await?),
        Call::Publish(key, data) => done(client.publish("q", key, data).await?),
        Call::Set(id, value) => done(client.instance(id).set("held", value).await?),
        Call::Get(id) => Answer::Json(client.instance(id).get().await?.input_json),
        Call::History(id) => Answer::Rows(client.instance(id).history().try_collect::<Vec<_>>().await?.len()),
        Call::List(prefix) => {
            Answer::Rows(client.list(with_prefix(prefix)).try_collect::<Vec<_>>().await?.len())
        }
        Call::Cancel(id) => done(client.instance(id).cancel().await?),
    })
}

async fn by_command(call: &Call) -> Result<Answer> {
    let rows = |json: String| anyhow::Ok(Answer::Rows(serde_json::from_str::<Vec<IgnoredAny>>(&json)?.len()));
    Ok(match call {
        Call::Deploy(text) => done(tassel(&["deploy", "/dev/stdin"], text).await?),
        Call::Run(name, input) => Answer::Json(tassel(&["start", name, "--wait", "--input=-"], input).await?),
        Call::Ask(id, data) => Answer::Json(tassel(&["send", id, "q", "--wait", "--data=-"], data).await?),
        Call::Resume(id, data) => done(tassel(&["resume", id, "b", "--data=-"], data).await?),
        Call::Publish(key, data) => done(tassel(&["publish", "q", key, "--data=-"], data).await?),
        Call::Set(id, value) => done(tassel(&["set", id, "held", "--value=-"], value).await?),
        Call::Get(id) => {
            let shown = tassel(&["get", id, "--json"], &"").await?;
            let fields: BTreeMap<&str, &RawValue> = serde_json::from_str(&shown)?;
            Answer::Json(fields.get("input").context("`get` shows no input")?.get().to_owned())
        }
        Call::History(id) => rows(tassel(&["history", id, "--json"], &"").await?)?,
        Call::List(prefix) => rows(tassel(&["list", "--prefix", prefix, "--json"], &"").await?)?,
        Call::Cancel(id) => done(tassel(&["cancel", id], &"").await?),
    })
}

async fn tassel(words: &[&str], stdin: &impl ToString) -> Result<String> {
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_tassel"));
    command.args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    child.stdin.take().context("it has no stdin")?.write_all(stdin.to_string().as_bytes()).await?;
    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
