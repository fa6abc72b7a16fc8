//! Port sessions without smux: one stream for ssh, or an old agent's one connection at a time.

use std::future;

use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::channel::{Channel, Input};
use super::{Features, OpenStream, Port, dial};
use crate::Ending;
use crate::message::{flag, payload};

enum Request {
    Data(Bytes),
    Disconnect,
    Terminate,
}

/// Why one connection to the destination is over.
enum Closed {
    ByDestination,
    ByClient,
    Terminated,
}

pub async fn serve(channel: &Channel, port: &Port, features: Features, mut input: Input) -> Ending {
    let Ok(mut socket) = dial(&channel.session, port.route).await else { return refused(channel, port) };
    channel.listen();
    let mut first = Bytes::new();
    loop {
        match carry(channel, socket, first, features, &mut input).await {
            Closed::Terminated => return Ending::Terminated,
            _ if !port.destination.forwarding => return Ending::Finished,
            // An old agent has no way to tell the client that the destination closed.
            Closed::ByDestination | Closed::ByClient => {}
        }
        first = loop {
            match next(&mut input, features).await {
                Request::Data(data) => break data,
                Request::Disconnect => {}
                Request::Terminate => return Ending::Terminated,
            }
        };
        match dial(&channel.session, port.route).await {
            Ok(again) => socket = again,
            Err(_) => return refused(channel, port),
        }
    }
}

async fn carry(
    channel: &Channel,
    mut socket: TcpStream,
    first: Bytes,
    features: Features,
    input: &mut Input,
) -> Closed {
    let _open = OpenStream::new(&channel.session);
    let (reader, mut writer) = socket.split();
    let upload = async {
        let mut data = first;
        loop {
            // A destination that has gone may have left a reply, so only the reading side gives up on it.
            if writer.write_all(&data).await.is_err() {
                return future::pending().await;
            }
            match next(input, features).await {
                Request::Data(more) => data = more,
                Request::Disconnect => return Closed::ByClient,
                Request::Terminate => return Closed::Terminated,
            }
        }
    };
    tokio::select! {
        biased;
        closed = upload => closed,
        () = channel.pump(reader) => Closed::ByDestination,
    }
}

async fn next(input: &mut Input, features: Features) -> Request {
    while let Some(message) = input.recv().await {
        match (message.payload_type, &*message.payload) {
            (payload::DATA, _) => return Request::Data(message.payload),
            (payload::FLAG, flag::DISCONNECT) => return Request::Disconnect,
            (payload::FLAG, flag::TERMINATE) if features.terminate_flag => return Request::Terminate,
            _ => {}
        }
    }
    future::pending().await
}

fn refused(channel: &Channel, port: &Port) -> Ending {
    if !channel.session.world.settings.lock().explain_refusal {
        return Ending::Failed(String::new());
    }
    let (host, number) = (port.destination.host.as_deref().unwrap_or("127.0.0.1"), port.destination.port);
    Ending::Failed(format!("Unable to start port: dial tcp {host}:{number}: connect: connection refused"))
}
