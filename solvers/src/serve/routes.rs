//! Each route, from its request to its answer. `openapi.toml` describes them.

use super::access::{self, Access};
use super::catalogue::Catalogue;
use super::jobs::{FIELD, Job, Jobs, RESULTS, State as JobState};
use super::limits::{MAX_BODY, MAX_STREAMS, PATIENCE};
use super::openapi;
use super::refusal::{Refusal, json};
use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::stream;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;

macro_rules! page_files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

const PAGE: [(&str, &str); 12] = page_files![
    "index.html",
    "style.css",
    "icon.svg",
    "main.js",
    "api.js",
    "dom.js",
    "form.js",
    "numbers.js",
    "run.js",
    "axes.js",
    "plots.js",
    "code.js"
];

/// The bytes of a file that are read at once.
const CHUNK: usize = 256 << 10;
/// Requests that are checked at once.
const CHECKS: usize = 2;

type Answer = Result<Response, Refusal>;

struct Service {
    catalogue: Catalogue,
    jobs: Arc<Jobs>,
    hardware: Value,
    document: Value,
    streams: Arc<Semaphore>,
    turns: Arc<Semaphore>,
}

pub fn router(catalogue: Catalogue, jobs: Arc<Jobs>, access: Arc<Access>, time_limit: u32) -> Router {
    let service = Service {
        hardware: json!(crate::devices::list().keys()),
        document: openapi::document(&catalogue, time_limit),
        streams: Arc::new(Semaphore::new(MAX_STREAMS)),
        turns: Arc::new(Semaphore::new(CHECKS)),
        catalogue,
        jobs,
    };
    let mut router = Router::new()
        .route("/openapi.json", get(async |State(service): State<Arc<Service>>| json(&service.document)))
        .route("/hardware", get(async |State(service): State<Arc<Service>>| json(&service.hardware)))
        .route("/kernels/{solver}", get(kernels))
        .route("/simulation", post(submit).get(list))
        .route("/simulation/{id}", get(status).delete(delete))
        .route("/simulation/{id}/cancel", post(cancel))
        .route("/simulation/{id}/events", get(events))
        .route("/simulation/{id}/field", get(field))
        .route("/simulation/{id}/summary", get(summary))
        .route("/simulation/{id}/files/{name}", get(file))
        .route_layer(from_fn_with_state(access.clone(), access::require_token));
    for (name, text) in PAGE {
        let path = format!("/{}", name.trim_end_matches("index.html"));
        router = router.route(&path, get(async move || ([(header::CONTENT_TYPE, media_type(name))], text)));
    }
    router
        .fallback(async || {
            Refusal::new(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them")
        })
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route has no such method")
        })
        .layer(from_fn_with_state(access, access::guard))
        .with_state(Arc::new(service))
}

/// The named parts of a route's path.
struct Segments(HashMap<String, String>);

impl<S: Send + Sync> FromRequestParts<S> for Segments {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(segments)| Self(segments))
            .map_err(|why| Refusal::new(StatusCode::NOT_FOUND, why.body_text()))
    }
}

/// The job that a route's path names.
struct Named(Arc<Job>);

impl FromRequestParts<Arc<Service>> for Named {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, Refusal> {
        service.jobs.find(&Segments::from_request_parts(parts, service).await?.0["id"]).map(Self)
    }
}

impl Service {
    /// Work that may take a while, or panic, is kept off the thread that answers everyone. It waits its turn
    /// here, where a request whose client has left is dropped.
    async fn aside<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Catalogue) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (turn, service) = (self.turns.clone().acquire_owned().await, self.clone());
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&service.catalogue)
        });
        task.await.map_err(Refusal::internal)?
    }
}

async fn kernels(State(service): State<Arc<Service>>, Segments(path): Segments) -> Answer {
    let inspect = move |catalogue: &Catalogue| {
        let solver = catalogue
            .find(&json!(path["solver"]))
            .map_err(|error| Refusal::new(StatusCode::NOT_FOUND, error))?;
        solver.kernels().as_ref().map(json).map_err(Refusal::internal)
    };
    service.aside(inspect).await
}

async fn submit(State(service): State<Arc<Service>>, headers: HeaderMap, body: Body) -> Answer {
    let body = read(body).await?;
    let media = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !media.is_some_and(|media| media.trim().eq_ignore_ascii_case("application/json")) {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send `Content-Type: application/json`",
        ));
    }
    let status = service.jobs.submit(service.aside(move |catalogue| catalogue.order(&body)).await?)?;
    let location = [(header::LOCATION, format!("/simulation/{}", status.id))];
    Ok((StatusCode::ACCEPTED, location, json(&status)).into_response())
}

async fn read(body: Body) -> Result<Bytes, Refusal> {
    let too_long = || {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body must be whole, and at most {MAX_BODY} bytes"),
        )
    };
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_long());
    }
    let bytes = tokio::time::timeout(PATIENCE, axum::body::to_bytes(body, MAX_BODY)).await;
    bytes
        .map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))?
        .map_err(|_| too_long())
}

async fn list(State(service): State<Arc<Service>>) -> Response {
    json(&service.jobs.all().iter().map(|job| job.status.borrow().clone()).collect::<Vec<_>>())
}

async fn status(Named(job): Named) -> Response {
    json(&*job.status.borrow())
}

async fn cancel(State(service): State<Arc<Service>>, Named(job): Named) -> Response {
    service.jobs.cancel(&job).await;
    status(Named(job)).await
}

async fn delete(State(service): State<Arc<Service>>, Named(job): Named) -> StatusCode {
    service.jobs.cancel(&job).await;
    service.jobs.forget(&job);
    StatusCode::NO_CONTENT
}

/// A slow reader misses states in between, and never holds any up.
async fn events(State(service): State<Arc<Service>>, Named(job): Named) -> Answer {
    let permit = service.streams.clone().try_acquire_owned().map_err(|_| {
        Refusal::new(
            StatusCode::TOO_MANY_REQUESTS,
            format!("{MAX_STREAMS} event streams are open; ask for the status instead"),
        )
    })?;
    let mut changes = job.status.subscribe();
    changes.mark_changed();
    let events = stream::unfold(Some((changes, permit)), async |open| {
        let (mut changes, permit) = open?;
        changes.changed().await.ok()?;
        let status = changes.borrow_and_update().clone();
        let event = Event::default().data(json!(status).to_string());
        Some((Ok::<_, Infallible>(event), (!status.has_ended()).then_some((changes, permit))))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

async fn field(Named(job): Named) -> Answer {
    if job.status.borrow().frames == 0 {
        return Err(Refusal::new(StatusCode::CONFLICT, "the job has shown no field so far"));
    }
    send(job.folder.path(), FIELD).await
}

async fn summary(Named(job): Named) -> Answer {
    result(&job, "summary.json").await
}

async fn file(Named(job): Named, Segments(path): Segments) -> Answer {
    let response = result(&job, &path["name"]).await?;
    Ok(([(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}\"", path["name"]))], response)
        .into_response())
}

/// Only a name that the job has listed ever reaches the file system.
async fn result(job: &Job, name: &str) -> Answer {
    let status = job.status.borrow().clone();
    if status.state != JobState::Done {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            format!("the job has no results: its state is {}", json!(status.state)),
        ));
    }
    match status.files.iter().find(|file| file.name == name) {
        Some(file) => send(&job.folder.path().join(RESULTS), &file.name).await,
        None => Err(Refusal::new(StatusCode::NOT_FOUND, "the job has no such file; its status lists them")),
    }
}

async fn send(folder: &std::path::Path, name: &str) -> Answer {
    let file = tokio::fs::File::open(folder.join(name)).await.map_err(Refusal::internal)?;
    let length = file.metadata().await.map_err(Refusal::internal)?.len();
    let chunks = stream::try_unfold(file, async |mut file| {
        let mut chunk = Vec::with_capacity(CHUNK);
        std::io::Result::Ok((file.read_buf(&mut chunk).await? > 0).then_some((chunk, file)))
    });
    let headers =
        [(header::CONTENT_TYPE, media_type(name).into()), (header::CONTENT_LENGTH, length.to_string())];
    Ok((headers, Body::from_stream(chunks)).into_response())
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("csv") => "text/csv; charset=utf-8",
        Some("json") => "application/json",
        Some("png") => "image/png",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    }
}
