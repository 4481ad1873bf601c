//! Every request passes here first. A refusal needs only the headers, so no body is read for it.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::response::IntoResponse;
use futures_util::TryFutureExt;
use futures_util::future::{Either, MapOk};
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, HeaderName, Method, Request, Response, Version};
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::Service;

use super::bodies;
use super::http::Refusal;
use crate::admission::MemoryBudget;
use crate::model::Permission;
use crate::security::{Access, Caller, Role};

type RouteFuture = MapOk<<Routes as Service<Request<Body>>>::Future, fn(Response<Body>) -> Response<Body>>;

/// Sends gRPC to the services, and everything else to the JSON API and the console.
#[derive(Clone)]
pub(super) struct AuthService {
    access: Arc<Access>,
    request_budget: MemoryBudget,
    grpc: Routes,
    http_routes: Routes,
}

impl AuthService {
    pub fn new(access: Arc<Access>, request_budget: MemoryBudget, grpc: Routes) -> Self {
        let grpc = grpc.prepare();
        let http_routes =
            Routes::from(super::http::routes(access.clone(), request_budget.clone(), grpc.clone())).prepare();
        Self { access, request_budget, grpc, http_routes }
    }

    fn admit_grpc(&self, request: &mut Request<Body>) -> Result<(), Status> {
        check_origin(&self.access, request)?;
        if let Some(actor) = authorize(&self.access, request.uri().path(), request.headers())? {
            request.extensions_mut().insert(actor);
        }
        // What a peer forwards, it has admitted.
        if let Some(method) = request.uri().path().strip_prefix("/tassel.v1.") {
            let is_stream = method == "WorkerService/Work";
            let is_worker_call = method.starts_with("WorkerService/");
            let mut body = std::mem::take(request.body_mut());
            if is_worker_call {
                body = super::field_limit::limit_fields(body, is_stream);
            }
            *request.body_mut() = bodies::admit_body(body, self.request_budget.clone(), is_stream);
        }
        Ok(())
    }
}

impl Service<Request<Body>> for AuthService {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Either<RouteFuture, Ready<Result<Response<Body>, Infallible>>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let route_request = |routes: &mut Routes, request| {
            Either::Left(routes.call(request).map_ok(bodies::hold_permit as fn(_) -> _))
        };
        let refusal = if is_grpc(&request) {
            match self.admit_grpc(&mut request) {
                Ok(()) => return route_request(&mut self.grpc, request),
                Err(status) => status.into_http(),
            }
        } else {
            match check_host(&self.access, &request).and_then(|()| check_origin(&self.access, &request)) {
                Ok(()) => return route_request(&mut self.http_routes, request),
                Err(status) => Refusal::from(status).into_response().map(Body::new),
            }
        };
        Either::Right(ready(Ok(refusal)))
    }
}

fn is_grpc(request: &Request<Body>) -> bool {
    request.version() == Version::HTTP_2
        && request.method() == Method::POST
        && request
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(b"application/grpc"))
}

/// The name and role of a call's token. It is empty on a node without tokens, which allows everything.
#[derive(Clone, Default)]
pub(super) struct Actor(Option<(Arc<str>, Role)>);

impl Actor {
    pub fn split<T>(mut request: tonic::Request<T>) -> (Self, T) {
        (request.extensions_mut().remove().unwrap_or_default(), request.into_inner())
    }

    pub fn get_name(&self) -> &str {
        self.0.as_ref().map_or(Caller::ANONYMOUS, |(name, _)| name)
    }

    pub fn check_permission(&self, permission: Permission) -> Result<(), Status> {
        self.0.as_ref().map_or(Ok(()), |(_, role)| check_role(*role, permission))
    }
}

fn check_role(role: Role, permission: Permission) -> Result<(), Status> {
    if permission.list_roles().contains(&role) {
        return Ok(());
    }
    let roles = Vec::from_iter(permission.list_roles().iter().map(|role| role.name())).join(" or ");
    Err(Status::permission_denied(format!(
        "this call needs the role {roles}, and the token has {}",
        role.name()
    )))
}

/// Whose token the request carries. `None` if the node has no tokens.
pub(super) fn authenticate<'a>(
    access: &'a Access,
    headers: &HeaderMap,
) -> Result<Option<&'a Caller>, Status> {
    let Access::Tokens(tokens) = access else { return Ok(None) };
    let credentials = headers.get(AUTHORIZATION).and_then(|header| header.as_bytes().split_at_checked(7));
    let Some((_, token)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer ")) else {
        return Err(Status::unauthenticated("this node needs a token, as `authorization: Bearer TOKEN`"));
    };
    let unknown = || Status::unauthenticated("this node does not know the token");
    tokens.caller(token.trim_ascii()).map(Some).ok_or_else(unknown)
}

/// Checks a call of the method with this gRPC path.
pub(super) fn authorize(access: &Access, path: &str, headers: &HeaderMap) -> Result<Option<Actor>, Status> {
    let permission = Permission::for_method(path);
    if permission == Permission::Public {
        return Ok(None);
    }
    let Some(caller) = authenticate(access, headers)? else { return Ok(None) };
    check_role(caller.role, permission)?;
    Ok(Some(Actor(Some((caller.name.clone(), caller.role)))))
}

/// A browser names the calling page in every POST. With tokens there is nothing to check, since it never adds
/// one by itself.
fn check_origin(access: &Access, request: &Request<Body>) -> Result<(), Status> {
    if matches!(access, Access::Tokens(_)) || !request.headers().contains_key(ORIGIN) {
        return Ok(());
    }
    let origin = header(request, ORIGIN).split_once("://").map(|(_, authority)| authority);
    // Behind a proxy that rewrites the host, only the browser can tell.
    let is_vouched_for = header(request, HeaderName::from_static("sec-fetch-site")) == "same-origin";
    if is_vouched_for || origin.is_some_and(|origin| origin.eq_ignore_ascii_case(host(request))) {
        return Ok(());
    }
    Err(Status::permission_denied("a node without tokens takes no calls from pages of another origin"))
}

/// Whoever owns a DNS name can point it at loopback, which makes their page the node's own origin.
fn check_host(access: &Access, request: &Request<Body>) -> Result<(), Status> {
    let is_local = |authority: Authority| {
        let name = authority.host().to_ascii_lowercase();
        name.rsplit('.').next() == Some("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    if !matches!(access, Access::Local) || host(request).parse().is_ok_and(is_local) {
        return Ok(());
    }
    Err(Status::permission_denied(
        "a node without tokens answers only to the host `localhost` or an IP address",
    ))
}

fn host(request: &Request<Body>) -> &str {
    request.uri().authority().map_or_else(|| header(request, HOST), Authority::as_str)
}

fn header(request: &Request<Body>, name: HeaderName) -> &str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
