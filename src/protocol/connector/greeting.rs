//! The first bytes of a link, which say who is speaking and which tunnel the link belongs to.
//!
//! Each end starts with a [`preface`], without waiting for the other's. That part never changes, so any two versions can
//! tell the user that they differ. The tunnel goes on with a [`Hello`], and the connector answers with an [`Admission`].

use bytes::{Buf, BufMut, BytesMut};

/// The version of everything after the preface.
pub const VERSION: u16 = 1;

const NAME: &[u8] = b"ssm-tunnel connector\n";
const PREFACE_LEN: usize = NAME.len() + size_of::<u16>();

/// The random bytes that a tunnel makes up, and that a link must bring in order to join it.
#[derive(Clone, Copy)]
pub struct Secret(pub [u8; 16]);

/// A link's request to belong to a tunnel.
pub struct Hello {
    pub secret: Secret,
    /// Whether the link is the tunnel's first. Any other must find it there, since a restart forgets all streams.
    pub is_first: bool,
    /// The id of the link's session, for the connector's log.
    pub session: String,
}

/// The connector's answer to a [`Hello`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    Admitted = 0,
    UnknownTunnel = 1,
    /// The connector has as many tunnels as it takes, or the tunnel has as many links.
    Full = 2,
}

/// Why a link can't be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BadGreeting {
    OtherProgram,
    OtherVersion(u16),
}

pub fn preface() -> Vec<u8> {
    [NAME, &VERSION.to_be_bytes()].concat()
}

impl Hello {
    /// Encodes it behind a preface.
    pub fn encode(&self) -> Vec<u8> {
        let session = &self.session.as_bytes()[..self.session.len().min(u8::MAX.into())];
        let mut bytes = preface();
        bytes.put_slice(&self.secret.0);
        bytes.put_u8(self.is_first.into());
        bytes.put_u8(session.len() as u8);
        bytes.put_slice(session);
        bytes
    }

    /// Takes a preface and a hello from the front of `received`, once both are there.
    pub fn take(received: &mut BytesMut) -> Result<Option<Self>, BadGreeting> {
        let Some(body) = after_preface(received)? else { return Ok(None) };
        let Some((secret, [is_first, len, rest @ ..])) = body.split_first_chunk() else { return Ok(None) };
        let Some((session, rest)) = rest.split_at_checked((*len).into()) else { return Ok(None) };
        let session = String::from_utf8_lossy(session).into_owned();
        let hello = Self { secret: Secret(*secret), is_first: *is_first != 0, session };
        received.advance(received.len() - rest.len());
        Ok(Some(hello))
    }
}

impl Admission {
    /// Takes a preface and an admission from the front of `received`, once both are there.
    pub fn take(received: &mut BytesMut) -> Result<Option<Self>, BadGreeting> {
        let admission = match after_preface(received)? {
            None | Some([]) => return Ok(None),
            Some([0, ..]) => Self::Admitted,
            Some([1, ..]) => Self::UnknownTunnel,
            Some([2, ..]) => Self::Full,
            Some(_) => return Err(BadGreeting::OtherProgram),
        };
        received.advance(PREFACE_LEN + 1);
        Ok(Some(admission))
    }
}

/// Returns what follows the preface, once that is whole. Another program is found out by its first wrong byte.
fn after_preface(received: &[u8]) -> Result<Option<&[u8]>, BadGreeting> {
    if !NAME.starts_with(&received[..received.len().min(NAME.len())]) {
        return Err(BadGreeting::OtherProgram);
    }
    let Some((preface, body)) = received.split_at_checked(PREFACE_LEN) else { return Ok(None) };
    match (&preface[NAME.len()..]).get_u16() {
        VERSION => Ok(Some(body)),
        other => Err(BadGreeting::OtherVersion(other)),
    }
}
