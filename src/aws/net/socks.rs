//! The client's side of SOCKS5, as in RFC 1928, with the passwords of RFC 1929.

use std::io;
use std::net::IpAddr;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::protocol::socks::{
    ADDRESS_IPV4, ADDRESS_IPV6, ADDRESS_NAME, COMMAND_CONNECT, METHOD_NO_LOGIN, METHOD_PASSWORD, ReplyCode,
    VERSION,
};

const PASSWORD_VERSION: u8 = 1;
const PASSWORD_ACCEPTED: u8 = 0;

/// Why a proxy made no connection. No case quotes the user, which may be a token.
#[derive(Debug, thiserror::Error)]
pub enum SocksError {
    #[error("it refused the login")]
    LoginRefused,
    #[error("it answered that {}", describe_reply(*.0))]
    Refused(u8),
    #[error("its answer is not SOCKS5")]
    Malformed,
    #[error("SOCKS5 allows a host, a user or a password only 255 bytes")]
    TooLong,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Turns a connection to a proxy into one to `host`. The proxy always resolves the name, since a machine that needs one
/// often can't.
pub async fn connect(
    io: &mut (impl AsyncRead + AsyncWrite + Unpin),
    host: &str,
    port: u16,
    login: Option<[Vec<u8>; 2]>,
) -> Result<(), SocksError> {
    log_in(io, login).await?;

    let mut request = vec![VERSION, COMMAND_CONNECT, 0];
    match host.parse() {
        Ok(IpAddr::V4(address)) => {
            request.push(ADDRESS_IPV4);
            request.extend(address.octets());
        }
        Ok(IpAddr::V6(address)) => {
            request.push(ADDRESS_IPV6);
            request.extend(address.octets());
        }
        Err(_) => {
            request.push(ADDRESS_NAME);
            push_with_length(&mut request, host.as_bytes())?;
        }
    }
    request.extend(port.to_be_bytes());
    io.write_all(&request).await?;

    let [_version, reply, _reserved, address_kind] = io.read_u32().await?.to_be_bytes();
    if reply != ReplyCode::Succeeded as u8 {
        return Err(SocksError::Refused(reply));
    }
    // The proxy's own address and port are of no use, but they come before the destination's bytes.
    let address_len = match address_kind {
        ADDRESS_IPV4 => 4,
        ADDRESS_IPV6 => 16,
        ADDRESS_NAME => io.read_u8().await?.into(),
        _ => return Err(SocksError::Malformed),
    };
    io.read_exact(&mut vec![0; address_len + size_of::<u16>()]).await?;
    Ok(())
}

async fn log_in(
    io: &mut (impl AsyncRead + AsyncWrite + Unpin),
    login: Option<[Vec<u8>; 2]>,
) -> Result<(), SocksError> {
    let greeting: &[u8] = match login {
        Some(_) => &[VERSION, 2, METHOD_NO_LOGIN, METHOD_PASSWORD],
        None => &[VERSION, 1, METHOD_NO_LOGIN],
    };
    io.write_all(greeting).await?;
    let [version, method] = io.read_u16().await?.to_be_bytes();
    if version != VERSION {
        return Err(SocksError::Malformed);
    }
    let [user, password] = match (method, login) {
        (METHOD_NO_LOGIN, _) => return Ok(()),
        (METHOD_PASSWORD, Some(login)) => login,
        _ => return Err(SocksError::LoginRefused),
    };
    let mut request = vec![PASSWORD_VERSION];
    push_with_length(&mut request, &user)?;
    push_with_length(&mut request, &password)?;
    io.write_all(&request).await?;
    let [_version, status] = io.read_u16().await?.to_be_bytes();
    if status != PASSWORD_ACCEPTED {
        return Err(SocksError::LoginRefused);
    }
    Ok(())
}

fn push_with_length(request: &mut Vec<u8>, field: &[u8]) -> Result<(), SocksError> {
    request.push(field.len().try_into().map_err(|_| SocksError::TooLong)?);
    request.extend(field);
    Ok(())
}

fn describe_reply(reply: u8) -> &'static str {
    match reply {
        2 => "its rules don't allow the connection",
        3 => "the network is unreachable",
        4 => "the host is unreachable",
        5 => "the connection was refused",
        6 => "the connection timed out",
        7 | 8 => "it doesn't support the request",
        _ => "it has failed",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Connects through a proxy that gives these `answers`. Returns the outcome, what was sent, and what was not read.
    async fn exchange(
        host: &str,
        has_login: bool,
        mut answers: &[u8],
    ) -> (Result<(), SocksError>, Vec<u8>, Vec<u8>) {
        let login = has_login.then(|| [b"jo".to_vec(), b"\xffpw".to_vec()]);
        let mut sent = Vec::new();
        let outcome = connect(&mut tokio::io::join(&mut answers, &mut sent), host, 443, login).await;
        (outcome, sent, answers.to_vec())
    }

    #[tokio::test]
    async fn a_name_and_a_password_are_sent_as_they_are_and_only_the_reply_is_read() {
        let (outcome, sent, unread) =
            exchange("ssm", true, b"\x05\x02\x01\x00\x05\x00\x00\x03\x02me\x00\x01next").await;
        outcome.unwrap();
        assert_eq!(sent, b"\x05\x02\x00\x02\x01\x02jo\x03\xffpw\x05\x01\x00\x03\x03ssm\x01\xbb");
        assert_eq!(unread, b"next");
    }

    #[tokio::test]
    async fn an_address_is_sent_as_one() {
        let (outcome, sent, unread) =
            exchange("10.0.0.1", false, b"\x05\x00\x05\x00\x00\x01\0\0\0\0\0\0next").await;
        outcome.unwrap();
        assert_eq!(sent, b"\x05\x01\x00\x05\x01\x00\x01\x0a\x00\x00\x01\x01\xbb");
        assert_eq!(unread, b"next");
    }

    #[tokio::test]
    async fn each_refusal_is_told_apart() {
        for (has_login, answers, expected) in [
            (false, &b"\x05\xff"[..], "it refused the login"),
            (false, b"\x05\x02", "it refused the login"),
            (true, b"\x05\x02\x01\x01", "it refused the login"),
            (false, b"\x05\x00\x05\x02\x00\x01", "it answered that its rules don't allow the connection"),
            (false, b"\x05\x00\x05\xf0\x00\x01", "it answered that it has failed"),
            (false, b"HTTP/1.1 400", "its answer is not SOCKS5"),
        ] {
            assert_eq!(exchange("ssm", has_login, answers).await.0.unwrap_err().to_string(), expected);
        }
    }
}
