//! SOCKS4, and the extension 4a, in which the proxy resolves the name.

use std::net::Ipv4Addr;

use tokio::io::{AsyncRead, AsyncReadExt};

use super::{HandshakeError, check_command, read_array};
use crate::protocol::socks::ReplyCode;

pub const VERSION: u8 = 4;
/// The longest user or host that is read.
pub const MAX_TEXT: usize = 1024;

const GRANTED: u8 = 90;
const REJECTED: u8 = 91;

pub async fn read_request(reader: &mut (impl AsyncRead + Unpin)) -> Result<(String, u16), HandshakeError> {
    let [_version, command] = read_array(reader).await?;
    let port = reader.read_u16().await?;
    let address = read_array(reader).await?;
    let _user = read_text(reader).await?;
    let host = match address {
        // Such an address stands for the name that follows.
        [0, 0, 0, 1..=255] => read_text(reader).await?,
        _ => Ipv4Addr::from(address).to_string(),
    };
    check_command(command)?;
    Ok((host, port))
}

/// This version has one code for every refusal.
pub fn reply(code: ReplyCode) -> Vec<u8> {
    let code = if code == ReplyCode::Succeeded { GRANTED } else { REJECTED };
    vec![0, code, 0, 0, 0, 0, 0, 0]
}

/// Reads text that ends with a zero.
async fn read_text(reader: &mut (impl AsyncRead + Unpin)) -> Result<String, HandshakeError> {
    let mut text = Vec::new();
    while text.len() <= MAX_TEXT {
        match reader.read_u8().await? {
            0 => return Ok(String::from_utf8_lossy(&text).into_owned()),
            byte => text.push(byte),
        }
    }
    Err(HandshakeError::TooLong)
}
