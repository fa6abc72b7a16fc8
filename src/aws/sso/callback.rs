//! The page on loopback to which a portal sends the browser back.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::time::Duration;

use http::header::{CACHE_CONTROL, CONTENT_TYPE, REFERRER_POLICY};
use http::{Response, StatusCode, Uri};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;
use uuid::Uuid;

use super::errors::refused;
use crate::base::backoff::ACCEPT_PAUSE;
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::os;

/// The address that is registered. A portal lets a program on loopback add any port.
pub const REDIRECT_URI: &str = "http://127.0.0.1/oauth/callback";
const PATH: &str = "/oauth/callback";

const BACKLOG: u32 = 64;
/// How long a browser gets to take the last page.
const LAST_PAGE_TIME: Duration = Duration::from_secs(2);

/// A listener for the answer to one request to log in.
pub struct Callback {
    listener: TcpListener,
    pub uri: String,
    /// The secret that the portal hands back. Any program or web page can reach the port, but none knows this.
    pub state: String,
}

/// A request that had the right state.
struct PortalAnswer {
    code: Result<String, Failure>,
    page: oneshot::Sender<BrowserPage>,
    /// A token that is cancelled once its connection has ended.
    served: CancellationToken,
}

/// What the browser is shown. No page holds any text from the request.
#[derive(Clone, Copy)]
enum BrowserPage {
    LoggedIn,
    Failed,
    WrongState,
    NotFound,
}

impl Callback {
    pub fn bind() -> Result<Self, Failure> {
        let failed = |error| {
            Kind::Bind
                .because(format!("can't listen for the browser: {error}"))
                .caused_by(Cause::NoPortForBrowser)
        };
        let listener = os::listen((Ipv4Addr::LOCALHOST, 0).into(), BACKLOG).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        Ok(Self { listener, uri: format!("http://{address}{PATH}"), state: Uuid::new_v4().to_string() })
    }

    /// Waits for the portal's code and has it redeemed. Only then is the browser told how that went.
    pub async fn receive<Redeeming>(self, redeem: impl FnOnce(String) -> Redeeming) -> Result<(), Failure>
    where
        Redeeming: Future<Output = Result<(), Failure>>,
    {
        // Browsers open connections that they never use, so each is served by itself.
        let mut connections = JoinSet::new();
        let (sender, mut answers) = mpsc::channel(1);
        let PortalAnswer { code, page, served } = loop {
            tokio::select! {
                Some(answer) = answers.recv() => break answer,
                Some(_) = connections.join_next() => {}
                accepted = self.listener.accept() => match accepted {
                    Ok((socket, _)) => {
                        connections.spawn(serve(socket, self.state.clone(), sender.clone()));
                    }
                    Err(_) => sleep(ACCEPT_PAUSE).await,
                },
            }
        };
        let outcome = match code {
            Ok(code) => redeem(code).await,
            Err(failure) => Err(failure),
        };
        let _ = page.send(if outcome.is_ok() { BrowserPage::LoggedIn } else { BrowserPage::Failed });
        let _ = timeout(LAST_PAGE_TIME, served.cancelled()).await;
        outcome
    }
}

async fn serve(socket: TcpStream, state: String, answers: mpsc::Sender<PortalAnswer>) {
    let served = CancellationToken::new();
    let respond = async |uri: Uri| {
        let page = match read_code(&uri, &state) {
            Ok(code) => {
                let (page, chosen) = oneshot::channel();
                let _ = answers.send(PortalAnswer { code, page, served: served.clone() }).await;
                chosen.await.unwrap_or(BrowserPage::Failed)
            }
            Err(page) => page,
        };
        Ok::<_, Infallible>(page.response())
    };
    let service = service_fn(|request| respond(request.uri().clone()));
    let _ = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), service).await;
    served.cancel();
}

/// Reads the portal's code or its refusal. A request from anyone else gets a page, and ends nothing.
fn read_code(uri: &Uri, state: &str) -> Result<Result<String, Failure>, BrowserPage> {
    let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let mut query: HashMap<String, String> = query.into_owned().collect();
    if uri.path() != PATH {
        return Err(BrowserPage::NotFound);
    }
    if query.get("state").is_none_or(|given| given != state) {
        warn!("ignored an answer from the browser that is not for this login");
        return Err(BrowserPage::WrongState);
    }
    let error = query.remove("error");
    if error.is_none()
        && let Some(code) = query.remove("code")
    {
        return Ok(Ok(code));
    }
    let reason = query.remove("error_description").or(error);
    Ok(Err(refused(reason.as_deref().unwrap_or("no code came back"))))
}

impl BrowserPage {
    fn response(self) -> Response<String> {
        let (status, heading, text) = match self {
            Self::LoggedIn => (StatusCode::OK, "You are logged in", "You can close this page."),
            Self::Failed => (StatusCode::FORBIDDEN, "The login failed", "The reason is in your terminal."),
            Self::WrongState => (
                StatusCode::BAD_REQUEST,
                "This is not the current login",
                "Open the page that your terminal shows.",
            ),
            Self::NotFound => (StatusCode::NOT_FOUND, "Not found", "There is no such page."),
        };
        let html = format!(
            "<!doctype html><html lang=en><meta name=color-scheme content=\"light dark\"><title>ssm-tunnel</title>\
             <body style=\"font-family:system-ui,sans-serif;text-align:center;margin-top:20vh\">\
             <h1>{heading}</h1><p>{text}</p>"
        );
        Response::builder()
            .status(status)
            .header(CONTENT_TYPE, "text/html; charset=utf-8")
            .header(CACHE_CONTROL, "no-store")
            .header(REFERRER_POLICY, "no-referrer")
            .body(html)
            .expect("the headers are valid")
    }
}
