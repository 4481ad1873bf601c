//! The web console: static files, compiled into the binary. They hold no data, so they need no token; the
//! page calls the JSON API with its user's.

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use rust_embed::Embed;

#[derive(Embed)]
#[folder = "src/api/console/assets"]
struct Assets;

/// Only our own files run or load, nothing may frame the page, and no string can become markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const COMMON_HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    // Browsers keep the files but ask each time, so an upgrade shows at once.
    (header::CACHE_CONTROL, "no-cache"),
];

/// Serves the page at `/`, and its files under `/console/`. Every link is relative, so a proxy may add a prefix.
pub(crate) fn routes() -> Router {
    Router::new()
        .route("/", get(async |request: HeaderMap| serve("index.html", &request)))
        .route("/console", get(async || Redirect::to("./")))
        .route("/console/", get(async || Redirect::to("../")))
        .route(
            "/console/{*path}",
            get(async |Path(path): Path<String>, request: HeaderMap| serve(&path, &request)),
        )
}

fn serve(path: &str, request: &HeaderMap) -> Response {
    let Some(file) = Assets::get(path) else {
        return (StatusCode::NOT_FOUND, COMMON_HEADERS, "The console has no such file.\n").into_response();
    };
    let etag = format!("\"{:016x}\"", xxhash_rust::xxh3::xxh3_64(&file.metadata.sha256_hash()));
    // The header is a list, and a proxy that compresses makes its tags weak.
    let cached = request
        .get_all(header::IF_NONE_MATCH)
        .iter()
        .any(|tags| tags.to_str().is_ok_and(|tags| tags.contains(&etag)));
    let headers = [(header::ETAG, etag.as_str()), (header::CONTENT_TYPE, file.metadata.mimetype())];
    if cached {
        (StatusCode::NOT_MODIFIED, COMMON_HEADERS, headers).into_response()
    } else {
        (COMMON_HEADERS, headers, file.data).into_response()
    }
}
