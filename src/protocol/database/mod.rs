//! The messages with which a client logs in to a database. What follows a login is never parsed, apart from [`kills`].
//!
//! The crates for these protocols decode a message into fields and build it anew, which drops what they don't know. Here
//! a message is passed on with all but the login as it came.

pub mod kills;
pub mod mysql;
pub mod postgres;
#[cfg(test)]
mod tests;

/// The size of the largest message in a login. PostgreSQL itself takes 10,000 bytes, and MySQL 64 KiB of attributes.
pub const MAX_LOGIN_MESSAGE: usize = 80 << 10;

/// A message that the protocol doesn't allow where it came. It holds the name of the one that was expected.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("its {0} is not valid")]
pub struct Malformed(pub &'static str);

/// Takes the text that comes before a zero byte, and that byte.
fn take_text<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = rest.iter().position(|&byte| byte == 0)?;
    let text = rest.split_off(..len)?;
    rest.split_off_first();
    Some(text)
}

fn take_array<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn put_text(message: &mut Vec<u8>, text: &[u8]) {
    message.extend(text.iter().filter(|&&byte| byte != 0));
    message.push(0);
}
