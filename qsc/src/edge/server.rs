//! The monitor's HTTP server, on loopback.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use oxhttp::Server;
use oxhttp::model::{Body, Method, Request, Response, StatusCode, header};

use super::observer::Observer;
use super::{Failure, token};
use crate::pages::access;
use crate::pages::live::{self, Window};

const CONNECTIONS: usize = 256;
/// Longer than Prometheus's default pause between scrapes, for which it keeps its connection.
const IDLE: Duration = Duration::from_secs(90);
const TEXT: &str = "text/plain; charset=utf-8";
/// In letters. Whatever follows is no part of a search.
const LONGEST_SEARCH: usize = 200;

struct Handler {
    observer: Arc<Observer>,
    token: String,
    nonce: String,
}

impl Handler {
    /// The status, the type and the content.
    fn content(&self, request: &Request<Body>) -> (StatusCode, &'static str, Vec<u8>) {
        let text = |name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or("");
        let refusal = |status, why: &str| (status, TEXT, format!("{why}\n").into());
        if !access::is_loopback(text(header::HOST)) {
            return refusal(StatusCode::FORBIDDEN, "Call this server 127.0.0.1 or localhost.");
        }
        if !access::has_token(request.uri().query().unwrap_or(""), text(header::AUTHORIZATION), &self.token) {
            let advice = "Open the URL that `qsc monitor` printed, with its token.";
            return refusal(StatusCode::UNAUTHORIZED, advice);
        }
        if request.method() != Method::GET {
            return refusal(StatusCode::METHOD_NOT_ALLOWED, "Only GET is served.");
        }
        let query = || form_urlencoded::parse(request.uri().query().unwrap_or("").as_bytes());
        let asked =
            |name: &str| query().find(|(key, _)| key == name).map(|(_, value)| value).unwrap_or_default();
        match request.uri().path() {
            "/" => (StatusCode::OK, "text/html; charset=utf-8", live::page(&self.nonce).into()),
            "/view" => {
                let search = String::from_iter(asked("search").chars().take(LONGEST_SEARCH));
                (StatusCode::OK, "application/json", self.observer.view(&search).into())
            }
            "/chart" => {
                let number = |name| asked(name).parse().ok().filter(|number: &f64| number.is_finite());
                match (serde_json::from_str(&asked("of")), ["from", "to", "pixels"].map(number)) {
                    (Ok(choice), [Some(from), Some(to), Some(pixels)]) if from < to => {
                        let chart = self.observer.chart(&choice, Window { seconds: [from, to], pixels });
                        (StatusCode::OK, "application/octet-stream", chart)
                    }
                    _ => refusal(StatusCode::BAD_REQUEST, "A chart needs `of`, `from`, `to` and `pixels`."),
                }
            }
            "/metrics" => {
                (StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", self.observer.metrics().into())
            }
            _ => refusal(StatusCode::NOT_FOUND, "There are / and /metrics."),
        }
    }

    fn respond(&self, request: &Request<Body>) -> Response<Body> {
        let (status, kind, content) = self.content(request);
        let policy = format!(
            "default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; img-src data:; \
             connect-src 'self'; base-uri 'none'; frame-ancestors 'none'",
            self.nonce
        );
        let response = Response::builder()
            .status(status)
            .header(header::CONTENT_TYPE, kind)
            .header(header::CONTENT_SECURITY_POLICY, policy)
            .header(header::CACHE_CONTROL, "no-store")
            .header(header::REFERRER_POLICY, "no-referrer")
            .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
        let response = match status {
            StatusCode::UNAUTHORIZED => response.header(header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::METHOD_NOT_ALLOWED => response.header(header::ALLOW, "GET"),
            _ => response,
        };
        response.body(content.into()).expect("the headers are ASCII")
    }
}

/// Serves on threads of its own, and returns the page's URL. Port 0 is any that is free.
pub fn start(observer: Arc<Observer>, port: u16, token: String) -> Result<String, Failure> {
    let failure = |error| format!("cannot listen on port {port}: {error}; give another --port");
    // The server does not tell which port it got, so one is found for it.
    let probe = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let address: SocketAddr = probe.and_then(|probe| probe.local_addr()).map_err(failure)?;
    let url = format!("http://{address}/?token={token}");
    let handler = Handler { observer, token, nonce: token::random()? };
    let server = Server::new(move |request| handler.respond(request)).bind(address);
    server.with_global_timeout(IDLE).with_max_concurrent_connections(CONNECTIONS).spawn().map_err(failure)?;
    Ok(url)
}
