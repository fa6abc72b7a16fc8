//! Carries a connection that was dialled from this machine.
//!
//! TCP can pass on the end of each direction, and a reset, so each side learns what it would with nothing between them.

use std::io;
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use crate::tunnel::local::relay::{IDLE_AT_STOP, READ_SIZE, Relayed};

/// Copies both ways between a client and a server. After `stop`, it delivers what the client has written.
pub async fn relay(
    from_client: impl AsyncRead + Unpin,
    to_client: impl AsyncWrite + Unpin,
    mut server: TcpStream,
    stop: &CancellationToken,
) -> Relayed {
    let (from_server, to_server) = server.split();
    let copied =
        tokio::try_join!(upload(from_client, to_server, stop), download(from_server, to_client, stop));
    match copied {
        Ok(((), relayed)) => relayed,
        Err(error) => {
            let _ = SockRef::from(&server).set_linger(Some(Duration::ZERO));
            debug!("reset a direct connection: {error}");
            Relayed::Dropped
        }
    }
}

async fn upload(
    mut from_client: impl AsyncRead + Unpin,
    mut to_server: impl AsyncWrite + Unpin,
    stop: &CancellationToken,
) -> io::Result<()> {
    let mut buffer = vec![0; READ_SIZE];
    loop {
        let idle_at_stop = async {
            stop.cancelled().await;
            sleep(IDLE_AT_STOP).await;
        };
        let len = tokio::select! {
            biased;
            len = from_client.read(&mut buffer) => len?,
            () = idle_at_stop => return Err(io::Error::other("the tunnel stopped")),
        };
        if len == 0 {
            return to_server.shutdown().await;
        }
        to_server.write_all(&buffer[..len]).await?;
    }
}

async fn download(
    mut from_server: impl AsyncRead + Unpin,
    mut to_client: impl AsyncWrite + Unpin,
    stop: &CancellationToken,
) -> io::Result<Relayed> {
    let copying = tokio::io::copy(&mut from_server, &mut to_client);
    let Some(copied) = stop.run_until_cancelled(copying).await else {
        return Ok(Relayed::Dropped);
    };
    copied?;
    to_client.shutdown().await?;
    Ok(Relayed::Complete)
}
