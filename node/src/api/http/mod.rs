//! JSON over HTTP. Each request becomes a gRPC call, by the descriptors alone, so no method is written twice.

mod headers;
mod refusal;
mod request;
mod response;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use bytes::{BufMut, Bytes};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use http_body_util::BodyExt;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use tokio::time::timeout;
use tonic::service::Routes;
use tonic::{Code, Status};
use tower::ServiceExt;

pub(super) use self::refusal::Refusal;
pub(crate) use self::refusal::code_name;
use super::auth::{authenticate, authorize};
use super::bodies::{FRAME_HEADER, UPLOAD_TIMEOUT, create_timeout_status};
use crate::admission::{MemoryBudget, ResponsePermit, SMALL_BYTES};
use crate::model::Error;
use crate::security::{Access, Caller, Role};

/// Two payloads at their limit, as a `Send` may have, and the other fields.
const BODY_BYTES: usize = 40 << 20;
pub(crate) const PUBLIC_PACKAGE: &str = "tassel.v1";
/// A field named `x_json` holds JSON text in gRPC, and is the plain value `x` here.
const PAYLOAD_SUFFIX: &str = "_json";

struct Bridge {
    access: Arc<Access>,
    request_budget: MemoryBudget,
    grpc: Routes,
    /// By HTTP path, with its gRPC path.
    methods: HashMap<String, (MethodDescriptor, Uri)>,
}

/// All that the port serves beside gRPC.
pub(super) fn routes(access: Arc<Access>, request_budget: MemoryBudget, grpc: Routes) -> Router {
    Router::new()
        .route("/v1/whoami", get(whoami))
        .route("/v1/{*method}", any(call))
        .with_state(Arc::new(Bridge { access, request_budget, grpc, methods: methods() }))
        .merge(super::console::routes())
        .fallback(async || Refusal::no_method())
}

pub(crate) fn methods() -> HashMap<String, (MethodDescriptor, Uri)> {
    let pool = DescriptorPool::decode(tassel_proto::DESCRIPTORS).expect("the build made these descriptors");
    let mut methods = HashMap::new();
    for service in pool.services() {
        for method in service.methods() {
            let path = format!("/v1/{}/{}", service.name().trim_end_matches("Service"), method.name());
            let grpc_path = format!("/{}/{}", service.full_name(), method.name());
            methods.insert(path, (method, grpc_path.parse().expect("protobuf names are ASCII words")));
        }
    }
    methods
}

async fn whoami(State(bridge): State<Arc<Bridge>>, headers: HeaderMap) -> Result<Response, Refusal> {
    let caller = authenticate(&bridge.access, &headers)?;
    let (role, name) = caller.map_or((Role::Admin, Caller::ANONYMOUS), |caller| (caller.role, &caller.name));
    Ok(json(serde_json::json!({"role": role.name(), "name": name}).to_string()))
}

async fn call(State(bridge): State<Arc<Bridge>>, request: Request) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    let Some((method, grpc_path)) = bridge.methods.get(parts.uri.path()) else {
        authenticate(&bridge.access, &parts.headers)?;
        return Err(Refusal::no_method());
    };
    if let Some(actor) = authorize(&bridge.access, grpc_path.path(), &parts.headers)? {
        parts.extensions.insert(actor);
    }
    check_form(method, &parts)?;
    let body = timeout(UPLOAD_TIMEOUT, read_body(body, &bridge.request_budget))
        .await
        .map_err(|_| create_timeout_status())??;
    let message = request::read(method.input(), parts.uri.query().unwrap_or_default(), &body)
        .and_then(|message| headers::apply_idempotency_key(message, &parts.headers))
        .map_err(|why| Status::from(Error::invalid(why)))?;
    drop(body);
    parts.uri = grpc_path.clone();
    let (output, permit) = exchange(bridge.grpc.clone(), parts, message).await?;
    let output = DynamicMessage::decode(method.output(), output).map_err(internal)?;
    let mut response = json(response::write(&output).map_err(internal)?);
    if let Some(permit) = permit {
        response.extensions_mut().insert(permit);
    }
    Ok(response)
}

fn check_form(method: &MethodDescriptor, request: &Parts) -> Result<(), Refusal> {
    let streams = method.is_client_streaming() || method.is_server_streaming();
    if streams || method.parent_service().package_name() != PUBLIC_PACKAGE {
        return Err(Status::unimplemented(format!("{} is served only over gRPC", method.name())).into());
    }
    if request.method != Method::POST {
        return Err(Refusal::malformed(StatusCode::METHOD_NOT_ALLOWED, "every call is a POST"));
    }
    // A page of another origin cannot send these types without asking first, and it is never told yes.
    if !headers::has_json_content_type(&request.headers) {
        let message =
            "a call needs the header `content-type: application/json`, or a type that ends in `+json`";
        return Err(Refusal::malformed(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    Ok(())
}

async fn read_body(mut body: Body, budget: &MemoryBudget) -> Result<Vec<u8>, Refusal> {
    let too_large = || {
        let message = format!("the body is larger than the limit of {} MiB", BODY_BYTES >> 20);
        Refusal::malformed(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > BODY_BYTES as u64 {
        return Err(too_large());
    }
    let max_bytes = body.size_hint().exact().map_or(BODY_BYTES, |bytes| bytes as usize);
    let (mut whole, mut permit) = (Vec::new(), None);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Status::invalid_argument("the body was cut short"))?;
        whole.extend_from_slice(&frame.into_data().unwrap_or_default());
        if whole.len() > BODY_BYTES {
            return Err(too_large());
        }
        if whole.len() > SMALL_BYTES && permit.is_none() {
            permit = Some(budget.reserve(max_bytes).map_err(Status::from)?);
        }
    }
    Ok(whole)
}

/// Makes a unary gRPC call within this process. The request keeps its headers, such as `traceparent`.
async fn exchange(
    grpc: Routes,
    request: Parts,
    message: DynamicMessage,
) -> Result<(Bytes, Option<ResponsePermit>), Status> {
    let length = message.encoded_len();
    let mut frame = Vec::with_capacity(FRAME_HEADER + length);
    frame.put_u8(0);
    frame.put_u32(length.try_into().map_err(internal)?);
    message.encode(&mut frame).map_err(internal)?;
    drop(message);

    let Ok(response) = grpc.oneshot(Request::from_parts(request, Body::from(frame))).await;
    let (mut head, body) = response.into_parts();
    let body = body.collect().await?;
    match Status::from_header_map(body.trailers().unwrap_or(&head.headers)) {
        Some(status) if status.code() == Code::Ok => {
            Ok((body.to_bytes().slice(FRAME_HEADER..), head.extensions.remove()))
        }
        status => Err(status.unwrap_or_else(|| internal("the answer has no status"))),
    }
}

fn internal(cause: impl ToString) -> Status {
    Status::internal(cause.to_string())
}

fn json(body: String) -> Response {
    let headers = [
        (header::CONTENT_TYPE, HeaderValue::from_static("application/json")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    ];
    (headers, body + "\n").into_response()
}
