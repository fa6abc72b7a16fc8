//! The one HTTP server in front of the APIs and the gateway.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::wire::Wire;
use crate::world::World;
use crate::{api, gateway};

pub type Request = hyper::Request<Bytes>;
pub type Response = hyper::Response<Full<Bytes>>;

pub async fn serve(world: Arc<World>, listener: TcpListener, tls: Option<TlsAcceptor>) {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => drop(tokio::spawn(connect(world.clone(), socket, tls.clone()))),
            // Out of descriptors, most likely, until some connection ends.
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}

async fn connect(world: Arc<World>, socket: TcpStream, tls: Option<TlsAcceptor>) {
    let (wire, stream) = Wire::lay(world.clone(), socket);
    let Some(tls) = tls else { return converse(world, wire, stream).await };
    if let Ok(stream) = tls.accept(stream).await {
        converse(world, wire, stream).await;
    }
}

async fn converse(world: Arc<World>, wire: Wire, io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
    let service = service_fn(|request| route(world.clone(), wire.clone(), request));
    http1::Builder::new().serve_connection(TokioIo::new(io), service).with_upgrades().await.ok();
}

async fn route(world: Arc<World>, wire: Wire, request: hyper::Request<Incoming>) -> hyper::Result<Response> {
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, body.collect().await?.to_bytes());
    Ok(if request.uri().path().starts_with(gateway::PATH) {
        gateway::upgrade(&world, wire, request).await
    } else {
        api::answer(&world, &request).await
    })
}

pub fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}
