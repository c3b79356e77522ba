//! HTTP on loopback. It answers only its own page, and the page loads nothing from elsewhere.

use std::collections::HashMap;
use std::io::Read;
use std::net::Ipv4Addr;

use serde_json::{Value, json};
use tiny_http::{Header, Method, Request, Response};

use super::{Query, Review};
use crate::error::{Error, Result};

const LARGEST_BODY: usize = 1 << 20;
const JSON: &str = "application/json";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const PAGE: [(&str, &str, &str); 11] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/api.js", SCRIPT, include_str!("page/api.js")),
    ("/differences.js", SCRIPT, include_str!("page/differences.js")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/edits.js", SCRIPT, include_str!("page/edits.js")),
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

pub(crate) struct Server(tiny_http::Server);

impl Server {
    pub fn bind(port: u16) -> Result<Self> {
        let bound = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port));
        bound.map(Self).map_err(|cause| {
            Error::Failed(format!("cannot listen on port {port}: {cause}; choose another with --port"))
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.0.server_addr())
    }

    /// Runs until the process is stopped.
    pub fn serve(&self, review: &mut Review) {
        for mut request in self.0.incoming_requests() {
            if request.body_length().is_some_and(|length| length > 64 * LARGEST_BODY) {
                // Dropping it would have tiny_http make room for all that it claims to bring.
                std::mem::forget(request);
                continue;
            }
            let (status, media_type, body) = match is_from_own_page(&request) {
                true => answer(review, &mut request),
                false => refusal(403, "this server answers only its own page, at 127.0.0.1 or localhost"),
            };
            let headers = HEADERS
                .into_iter()
                .chain([("Content-Type", media_type)])
                .filter_map(|(name, value)| Header::from_bytes(name, value).ok());
            // A browser that has moved on is no failure.
            let _ = request
                .respond(headers.fold(Response::from_data(body).with_status_code(status), Response::with_header));
        }
    }
}

/// The host's name stops DNS rebinding. Its port is left free, for tunnels. A browser sets the other two headers
/// itself, and no site can forge them.
fn is_from_own_page(request: &Request) -> bool {
    let header = |name: &'static str| {
        request.headers().iter().find(|header| header.field.equiv(name)).map(|header| header.value.as_str())
    };
    let host = header("Host").unwrap_or_default();
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    let reads = matches!(request.method(), Method::Get | Method::Head);
    matches!(name, "127.0.0.1" | "localhost")
        && header("Origin").map_or(reads, |origin| origin.strip_prefix("http://") == Some(host))
        && header("Sec-Fetch-Site").is_none_or(|site| matches!(site, "same-origin" | "none"))
        && (reads || header("Content-Type") == Some(JSON))
}

fn answer(review: &mut Review, request: &mut Request) -> Answer {
    let url = request.url().to_owned();
    let (path, query) = url.split_once('?').unwrap_or((&url, ""));
    let query: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
    let value = |name: &str| query.get(name).map(|value| value.to_string()).unwrap_or_default();
    let as_json = |value: Value| (200, JSON, value.to_string().into_bytes());
    let outcome = match (request.method(), path) {
        (Method::Post, "/api/correct") => {
            match serde_json::from_reader(request.as_reader().take(LARGEST_BODY as u64)) {
                Ok(submission) => review.submit(submission).map(as_json),
                Err(cause) => Ok(refusal(400, format!("that is no correction: {cause}"))),
            }
        }
        (Method::Get, "/api/about") => Ok(as_json(review.about())),
        (Method::Get, "/api/scene") => review.scene(&value("id")).map(as_json),
        (Method::Get, "/api/scenes") => {
            let (words, lexical_type, category) = (value("words"), value("type"), value("category"));
            let (by_risk, with_gold, offset) =
                (value("order") == "queue", value("gold") == "true", value("offset").parse().unwrap_or(0));
            review.search(&Query { words, lexical_type, category, by_risk, with_gold, offset }).map(as_json)
        }
        (Method::Get, "/picture") => {
            review.picture(&value("id")).map(|(bytes, media_type)| (200, media_type, bytes.into()))
        }
        (Method::Get | Method::Head, _)
            if let Some(&(_, media_type, text)) = PAGE.iter().find(|file| file.0 == path) =>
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
