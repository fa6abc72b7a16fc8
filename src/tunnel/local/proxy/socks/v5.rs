//! SOCKS5, as in RFC 1928.

use std::io;
use std::net::IpAddr;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::{HandshakeError, check_command, read_array};
use crate::protocol::socks::{
    ADDRESS_IPV4, ADDRESS_IPV6, ADDRESS_NAME, METHOD_NO_LOGIN, METHOD_NONE_ACCEPTABLE, ReplyCode, VERSION,
};
use crate::tunnel::local::proxy::client::ProxyClient;

/// Agrees on no login, and reads the request.
pub async fn handshake(client: &mut ProxyClient<'_>) -> Result<(String, u16), HandshakeError> {
    let ProxyClient { input, writer, .. } = client;
    read_version(input).await?;
    let methods = read_with_length(input).await?;
    if !methods.contains(&METHOD_NO_LOGIN) {
        writer.write_all(&[VERSION, METHOD_NONE_ACCEPTABLE]).await?;
        return Err(HandshakeError::NeedsLogin);
    }
    writer.write_all(&[VERSION, METHOD_NO_LOGIN]).await?;

    read_version(input).await?;
    let [command, _reserved, address_type] = read_array(input).await?;
    let host = match address_type {
        ADDRESS_IPV4 => IpAddr::from(read_array::<4>(input).await?).to_string(),
        ADDRESS_IPV6 => IpAddr::from(read_array::<16>(input).await?).to_string(),
        // The router refuses a name that isn't plain ASCII.
        ADDRESS_NAME => String::from_utf8_lossy(&read_with_length(input).await?).into_owned(),
        other => return Err(HandshakeError::UnknownAddressType(other)),
    };
    let port = input.read_u16().await?;
    check_command(command)?;
    Ok((host, port))
}

pub fn reply(code: ReplyCode) -> Vec<u8> {
    vec![VERSION, code as u8, 0, ADDRESS_IPV4, 0, 0, 0, 0, 0, 0]
}

async fn read_version(reader: &mut (impl AsyncRead + Unpin)) -> Result<(), HandshakeError> {
    match reader.read_u8().await? {
        VERSION => Ok(()),
        other => Err(HandshakeError::UnknownVersion(other)),
    }
}

/// Reads a byte that gives a length, and then that many bytes.
async fn read_with_length(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let len = reader.read_u8().await?;
    let mut bytes = vec![0; len.into()];
    reader.read_exact(&mut bytes).await?;
    Ok(bytes)
}
