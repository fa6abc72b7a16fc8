//! Just enough LDAP to judge a password. It is how a test sees the one that PostgreSQL received, since PAM
//! can't be set up without changing /etc.

use std::io::{self, Read, Write};

use ssm_sim::servers::{self, Server};

const INVALID_CREDENTIALS: u8 = 49;

/// Answers a simple bind of `cn=USER` as `accepts(user, password)` says.
pub fn serve(accepts: impl Fn(&str, &str) -> bool + Send + Sync + 'static) -> Server {
    servers::serve(move |mut stream| {
        let message = &mut &element(&mut stream)?[..];
        let id = element(message)?[0];
        let bind = &mut &element(message)?[..];
        let mut text = || element(bind).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let (_version, name, password) = (text()?, text()?, text()?);
        let is_accepted = name.strip_prefix("cn=").is_some_and(|user| accepts(user, &password));
        let result = if is_accepted { 0 } else { INVALID_CREDENTIALS };
        // A BindResponse, with no matched name and no message.
        stream.write_all(&[0x30, 12, 0x02, 1, id, 0x61, 7, 0x0a, 1, result, 0x04, 0, 0x04, 0])?;
        io::copy(&mut stream, &mut io::sink()).map(drop)
    })
}

/// The content of the next BER element.
fn element(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut take = |len: usize| {
        let mut bytes = vec![0; len];
        input.read_exact(&mut bytes).map(|()| bytes)
    };
    let len = match usize::from(take(2)?[1]) {
        short @ ..0x80 => short,
        long => take(long - 0x80)?.into_iter().fold(0, |len, byte| (len << 8) | usize::from(byte)),
    };
    take(len)
}
