//! HTTP on loopback. It answers only its own page, and the page loads nothing from elsewhere.

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::{Ipv4Addr, TcpListener};
use std::rc::Rc;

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

const PAGE: [(&str, &str, &str); 12] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/api.js", SCRIPT, include_str!("page/api.js")),
    ("/differences.js", SCRIPT, include_str!("page/differences.js")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/edits.js", SCRIPT, include_str!("page/edits.js")),
    ("/facts.js", SCRIPT, include_str!("page/facts.js")),
    ("/list.js", SCRIPT, include_str!("page/list.js")),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/picture.js", SCRIPT, include_str!("page/picture.js")),
    ("/scene.js", SCRIPT, include_str!("page/scene.js")),
];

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

    /// Runs until the process is stopped. Requests are answered one at a time.
    pub fn serve(self, review: ReviewSite) -> Result<()> {
        let review = Rc::new(RefCell::new(review));
        let accept = async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            loop {
                let (socket, _) = listener.accept().await?;
                let review = review.clone();
                let service = service_fn(move |request| respond(review.clone(), request));
                tokio::task::spawn_local(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
        let served = runtime.and_then(|runtime| tokio::task::LocalSet::new().block_on(&runtime, accept));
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
/// itself, and no site can forge them.
fn is_from_own_page(request: &Parts) -> bool {
    let header = |name: &str| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header("Host").unwrap_or_default();
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    let reads = request.method == Method::GET;
    matches!(name, "127.0.0.1" | "localhost")
        && header("Origin").map_or(reads, |origin| origin.strip_prefix("http://") == Some(host))
        && header("Sec-Fetch-Site").is_none_or(|site| matches!(site, "same-origin" | "none"))
        && (reads || header("Content-Type") == Some(JSON))
}

fn answer(review: &mut ReviewSite, request: &Parts, body: &[u8]) -> Answer {
    let path = request.uri.path();
    let query = request.uri.query().unwrap_or_default();
    let query: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
    let value = |name: &str| query.get(name).map(|value| value.to_string()).unwrap_or_default();
    let as_json = |value: Value| (200, JSON, value.to_string().into_bytes());
    let outcome = match (&request.method, path) {
        (&Method::POST, "/api/correct") => match serde_json::from_slice(body) {
            Ok(submission) => review.submit(submission).map(as_json),
            Err(cause) => Ok(refusal(400, format!("that is no correction: {cause}"))),
        },
        (&Method::GET, "/api/about") => Ok(as_json(review.about())),
        (&Method::GET, "/api/scene") => review.scene(&value("id")).map(as_json),
        (&Method::GET, "/api/scenes") => {
            let words = value("words");
            let lexical_type = value("type");
            let category = value("category");
            let by_risk = value("order") == "queue";
            let with_gold = value("gold") == "true";
            let offset = value("offset").parse().unwrap_or(0);
            review.search(&Query { words, lexical_type, category, by_risk, with_gold, offset }).map(as_json)
        }
        (&Method::GET, "/picture") => {
            review.picture(&value("id")).map(|(bytes, media_type)| (200, media_type, bytes.into()))
        }
        (&Method::GET, _) if let Some(&(_, media_type, text)) = PAGE.iter().find(|file| file.0 == path) => {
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
