//! HTTP on loopback. It answers only its own page, and the page loads nothing from elsewhere.

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::{Ipv4Addr, TcpListener};
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use super::{Query, ReviewSite};
use crate::error::{Error, Result};

const LARGEST_BODY: usize = 1 << 20;
const JSON: &str = "application/json";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! scripts {
    ($($name:literal),*) => {
        [$((concat!("/", $name, ".js"), SCRIPT, include_str!(concat!("page/", $name, ".js")))),*]
    };
}

/// A path, its media type and its content.
type PageFile = (&'static str, &'static str, &'static str);

const FRAME: &[PageFile] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
];

const SCRIPTS: &[PageFile] = &scripts![
    "actions",
    "address",
    "api",
    "captions",
    "dom",
    "draw",
    "edits",
    "entities",
    "facts",
    "input",
    "labels",
    "light",
    "list",
    "main",
    "navigation",
    "notes",
    "notice",
    "picture",
    "queue",
    "state",
    "tools",
    "trail",
    "zoom"
];

/// How soon it hears that it should stop.
const TICK: Duration = Duration::from_millis(50);

const HEADERS: [(&str, &str); 4] = [
    ("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
];

/// A status, a media type and a body.
type Answer = (u16, &'static str, Vec<u8>);

fn refusal(status: u16, reason: impl ToString) -> Answer {
    (status, JSON, json!({ "error": reason.to_string() }).to_string().into())
}

pub(crate) struct Server {
    listener: TcpListener,
    pub url: String,
}

impl Server {
    pub fn bind(port: u16) -> Result<Self> {
        let bind = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
            listener.set_nonblocking(true)?;
            std::io::Result::Ok(Self { url: format!("http://{}/", listener.local_addr()?), listener })
        };
        bind().map_err(|cause| {
            Error::Failed(format!("cannot listen on port {port}: {cause}; choose another with --port"))
        })
    }

    /// Runs until it `is_stopped`, and then closes the site. Requests are answered one at a time.
    pub fn serve(self, review: ReviewSite, is_stopped: impl Fn() -> bool) -> Result<()> {
        let review = Rc::new(RefCell::new(review));
        let accept = async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            while !is_stopped() {
                let Ok(connection) = tokio::time::timeout(TICK, listener.accept()).await else { continue };
                let (socket, _) = connection?;
                let review = review.clone();
                let service = service_fn(move |request| respond(review.clone(), request));
                tokio::task::spawn_local(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
            }
            Ok(())
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let served = runtime.and_then(|runtime| tokio::task::LocalSet::new().block_on(&runtime, accept));
        // The connections ended with the runtime, so nothing else holds it.
        if let Some(review) = Rc::into_inner(review) {
            review.into_inner().close();
        }
        served.map_err(|cause| Error::Failed(format!("the server stopped: {cause}")))
    }
}

async fn respond(
    review: Rc<RefCell<ReviewSite>>,
    request: Request<Incoming>,
) -> hyper::http::Result<Response<Full<Bytes>>> {
    let (request, body) = request.into_parts();
    let (status, media_type, body) = match Limited::new(body, LARGEST_BODY).collect().await {
        _ if !is_from_own_page(&request) => {
            refusal(403, "this server answers only its own page, at 127.0.0.1 or localhost")
        }
        Ok(body) => answer(&mut review.borrow_mut(), &request, &body.to_bytes()),
        Err(cause) => refusal(413, cause),
    };
    let response = Response::builder().status(status).header("Content-Type", media_type);
    HEADERS.into_iter().fold(response, |response, (name, value)| response.header(name, value)).body(body.into())
}

/// The host's name stops DNS rebinding. Its port is left free, for tunnels. A browser sets the other two headers
/// itself, and no site can forge them. Any site may link to the page, which is the same for every table.
fn is_from_own_page(request: &Parts) -> bool {
    let header = |name: &str| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header("Host").unwrap_or_default();
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    let reads = request.method == Method::GET;
    matches!(name, "127.0.0.1" | "localhost")
        && header("Origin").map_or(reads, |origin| origin.strip_prefix("http://") == Some(host))
        && header("Sec-Fetch-Site")
            .is_none_or(|site| matches!(site, "same-origin" | "none") || request.uri.path() == "/")
        && (reads || header("Content-Type") == Some(JSON))
}

fn answer(review: &mut ReviewSite, request: &Parts, body: &[u8]) -> Answer {
    let path = request.uri.path();
    let query = request.uri.query().unwrap_or_default();
    let query: HashMap<String, String> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let id = query.get("id").cloned().unwrap_or_default();
    let as_json = |value: Value| (200, JSON, value.to_string().into_bytes());
    let outcome = match (&request.method, path) {
        (&Method::POST, "/api/correct") => match serde_json::from_slice(body) {
            Ok(submission) => review.submit(submission).map(as_json),
            Err(cause) => Ok(refusal(400, format!("that is no correction: {cause}"))),
        },
        (&Method::GET, "/api/about") => review.about().map(as_json),
        (&Method::GET, "/api/scene") => review.scene(&id).map(as_json),
        (&Method::GET, "/api/scenes") => review.search(&Query::new(query)).map(as_json),
        (&Method::GET, "/api/picture-fault") => review.picture_of(&id).map(|(folder, scene)| {
            as_json(json!({ "fault": folder.decode(&scene).err().map(|fault| fault.to_string()) }))
        }),
        (&Method::GET, "/picture") => {
            let picture = review.picture_of(&id).and_then(|(folder, scene)| folder.read_for_browser(&scene));
            picture.map(|(bytes, media_type)| (200, media_type, bytes.into()))
        }
        (&Method::GET, _)
            if let Some(&(_, media_type, text)) = FRAME.iter().chain(SCRIPTS).find(|file| file.0 == path) =>
        {
            Ok((200, media_type, text.into()))
        }
        _ => Ok(refusal(404, "there is no such page")),
    };
    outcome.unwrap_or_else(|error| match error {
        Error::Scene(_) => refusal(404, error),
        Error::Usage(_) => refusal(409, error),
        _ => refusal(500, error),
    })
}
