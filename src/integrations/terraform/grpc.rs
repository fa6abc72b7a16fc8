//! Just enough gRPC: unary calls, served side by side on one HTTP/2 connection.

use anyhow::{Result, ensure};
use bytes::{BufMut, Bytes};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use h2::RecvStream;
use h2::server::SendResponse;
use http::{HeaderMap, HeaderValue, Request, Response};
use tokio::io::{AsyncRead, AsyncWrite};
use tracing::debug;

use super::provider::{Method, Provider};

/// The size of what comes before a message: a flag for compression, and the message's length.
const PREFIX: usize = 5;
const MAX_REQUEST: usize = 4 << 20;

const OK: u16 = 0;
const UNIMPLEMENTED: u16 = 12;

/// Answers calls until the connection closes, which is the only notice that a killed Terraform gives.
pub async fn serve(io: impl AsyncRead + AsyncWrite + Unpin, provider: &Provider) -> Result<(), h2::Error> {
    let mut connection = h2::server::handshake(io).await?;
    let mut calls = FuturesUnordered::new();
    loop {
        tokio::select! {
            call = connection.accept() => {
                let Some((request, respond)) = call.transpose()? else { return Ok(()) };
                calls.push(answer(request, respond, provider));
            }
            Some(outcome) = calls.next() => match outcome {
                // This sends the reply on its way, and then lets `accept` report the end.
                Ok(Some(Method::Shutdown)) => connection.graceful_shutdown(),
                Ok(_) => {}
                Err(error) => debug!("a call from Terraform failed: {error:#}"),
            },
        }
    }
}

async fn answer(
    request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
    provider: &Provider,
) -> Result<Option<Method>> {
    let response = Response::builder().header("content-type", "application/grpc");
    // This is decided before the body is read, because some of the calls we don't serve are streams that never end.
    let Some(method) = Method::at(request.uri().path()) else {
        respond.send_response(response.header("grpc-status", UNIMPLEMENTED).body(())?, true)?;
        return Ok(None);
    };
    let message = provider.call(method, &read_message(request.into_body()).await?).await?;

    let mut framed = Vec::with_capacity(PREFIX + message.len());
    framed.put_u8(0);
    framed.put_u32(message.len().try_into()?);
    framed.extend(message);
    let mut body = respond.send_response(response.body(())?, false)?;
    body.send_data(framed.into(), false)?;
    body.send_trailers(HeaderMap::from_iter([("grpc-status".try_into()?, HeaderValue::from(OK))]))?;
    Ok(Some(method))
}

async fn read_message(mut body: RecvStream) -> Result<Vec<u8>> {
    let mut framed = Vec::new();
    while let Some(chunk) = body.data().await.transpose()? {
        body.flow_control().release_capacity(chunk.len())?;
        framed.extend(chunk);
        ensure!(framed.len() <= MAX_REQUEST, "the request is too large");
    }
    ensure!(framed.len() >= PREFIX && framed[0] == 0, "the request is not one uncompressed message");
    Ok(framed.split_off(PREFIX))
}
