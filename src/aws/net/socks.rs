//! The client's side of SOCKS5.

use fast_socks5::client::{Config, Socks5Stream};
use fast_socks5::consts::{SOCKS5_CMD_TCP_CONNECT, SOCKS5_REPLY_ADDRESS_TYPE_NOT_SUPPORTED, SOCKS5_VERSION};
use fast_socks5::util::target_addr::{ToTargetAddr, read_address};
use fast_socks5::{AuthenticationMethod, ReplyError, SocksError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Io, Server};

/// Turns a connection to a proxy into one to `destination`. The proxy always resolves the name, since a machine that
/// needs one often can't.
pub async fn connect(
    io: Box<dyn Io>,
    destination: &Server,
    login: Option<[Vec<u8>; 2]>,
) -> Result<Box<dyn Io>, SocksError> {
    let login = login.map(|login| {
        let [username, password] = login.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        AuthenticationMethod::Password { username, password }
    });
    let mut io = Socks5Stream::use_stream(io, login, Config::default()).await?.get_socket();
    // The library's own request would panic on a reply code that SOCKS doesn't define.
    let address = (destination.host.as_str(), destination.port).to_target_addr()?.to_be_bytes()?;
    io.write_all(&[&[SOCKS5_VERSION, SOCKS5_CMD_TCP_CONNECT, 0], &address[..]].concat()).await?;
    let [_version, code, _reserved, address_type] = io.read_u32().await?.to_be_bytes();
    match code {
        0 => read_address(&mut io, address_type).await.map(|_| io).map_err(Into::into),
        1..=SOCKS5_REPLY_ADDRESS_TYPE_NOT_SUPPORTED => Err(ReplyError::from_u8(code).into()),
        _ => Err(ReplyError::GeneralFailure.into()),
    }
}
