//! PostgreSQL's login.

use super::{MAX_LOGIN_MESSAGE, Malformed, put_text, take_array, take_text};

pub const PORT: u16 = 5432;

pub const SSL_REQUEST: &[u8] = b"\0\0\0\x08\x04\xd2\x16\x2f";
/// The answers to a request for encryption.
pub const ACCEPTED: u8 = b'S';
pub const DECLINED: u8 = b'N';
/// The request for a password in clear text.
pub const PASSWORD_REQUEST: &[u8] = b"R\0\0\0\x08\0\0\0\x03";
/// The name by which a client that starts with TLS asks for this protocol.
pub const ALPN: &[u8] = b"postgresql";

const CANCEL_CODE: u32 = 80_877_102;
const SSL_CODE: u32 = 80_877_103;
const GSS_CODE: u32 = 80_877_104;
const MAJOR_VERSION: u32 = 3;

const AUTHENTICATION: u8 = b'R';
const BACKEND_KEY_DATA: u8 = b'K';
pub const ERROR_RESPONSE: u8 = b'E';
const PASSWORD: u8 = b'p';
const READY_FOR_QUERY: u8 = b'Z';

/// What a client opens a connection with.
#[derive(Debug, PartialEq, Eq)]
pub enum Opening<'a> {
    SslRequest,
    GssRequest,
    /// A request to cancel the query of the connection that has this key.
    Cancel {
        key: &'a [u8],
    },
    Startup {
        user: &'a [u8],
    },
}

/// What a server's message means for a login.
#[derive(Debug, PartialEq, Eq)]
pub enum Reply<'a> {
    WantsClearPassword,
    /// It asks for a method that a token can't satisfy, such as SCRAM.
    WantsAnotherMethod,
    CancelKey(&'a [u8]),
    Error(ServerError),
    Ready,
    /// Anything else, which is for the client.
    Other,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ServerError {
    pub code: String,
    pub message: String,
}

/// The size of a message's body, from a header that ends with its length.
pub fn body_len(header: &[u8]) -> Result<usize, Malformed> {
    match header
        .last_chunk()
        .and_then(|&length| (u32::from_be_bytes(length) as usize).checked_sub(length.len()))
    {
        Some(len @ ..=MAX_LOGIN_MESSAGE) => Ok(len),
        _ => Err(Malformed("message's length")),
    }
}

impl<'a> Opening<'a> {
    /// Parses a whole message, with its length.
    pub fn parse(message: &'a [u8]) -> Result<Self, Malformed> {
        Self::try_parse(message).ok_or(Malformed("startup message"))
    }

    fn try_parse(message: &'a [u8]) -> Option<Self> {
        let mut rest = message.get(4..)?;
        match u32::from_be_bytes(take_array(&mut rest)?) {
            SSL_CODE => Some(Self::SslRequest),
            GSS_CODE => Some(Self::GssRequest),
            CANCEL_CODE => Some(Self::Cancel { key: rest }),
            version if version >> 16 == MAJOR_VERSION => Some(Self::Startup { user: user_among(rest)? }),
            _ => None,
        }
    }
}

/// Finds the user among a startup message's parameters. Of several, the server takes the last.
fn user_among(mut parameters: &[u8]) -> Option<&[u8]> {
    let mut user = None;
    loop {
        let name = take_text(&mut parameters)?;
        if name.is_empty() {
            // An empty name ends the list, and nothing may follow.
            return if parameters.is_empty() { user } else { None };
        }
        let value = take_text(&mut parameters)?;
        if name == b"user" {
            user = Some(value);
        }
    }
}

/// Finds the password in a whole message, with its tag and length.
pub fn parse_password(message: &[u8]) -> Result<&[u8], Malformed> {
    match message {
        [PASSWORD, _, _, _, _, password @ .., 0] => Ok(password),
        _ => Err(Malformed("password message")),
    }
}

impl<'a> Reply<'a> {
    /// Parses a whole message, with its tag and length.
    pub fn parse(message: &'a [u8]) -> Result<Self, Malformed> {
        const AUTHENTICATION_OK: &[u8] = &[0; 4];
        let malformed = Malformed("answer to the login");
        let body = message.get(5..).ok_or(malformed)?;
        Ok(match message[0] {
            AUTHENTICATION if body == AUTHENTICATION_OK => Self::Other,
            AUTHENTICATION if message == PASSWORD_REQUEST => Self::WantsClearPassword,
            AUTHENTICATION => Self::WantsAnotherMethod,
            BACKEND_KEY_DATA => Self::CancelKey(body),
            ERROR_RESPONSE => Self::Error(ServerError::parse(body).ok_or(malformed)?),
            READY_FOR_QUERY => Self::Ready,
            _ => Self::Other,
        })
    }
}

impl ServerError {
    fn parse(mut fields: &[u8]) -> Option<Self> {
        let mut error = Self { code: String::new(), message: String::new() };
        while let Some((kind, value)) = take_text(&mut fields)?.split_first() {
            match kind {
                b'C' => error.code = String::from_utf8_lossy(value).into(),
                b'M' => error.message = String::from_utf8_lossy(value).into(),
                _ => {}
            }
        }
        Some(error)
    }

    /// Whether it is of the class "invalid authorization specification".
    pub fn denies_access(&self) -> bool {
        self.code.starts_with("28")
    }
}

/// Encodes an error that ends a connection.
pub fn fatal_error(code: &str, text: &str) -> Vec<u8> {
    let mut fields = Vec::new();
    for (kind, value) in [(b'S', "FATAL"), (b'V', "FATAL"), (b'C', code), (b'M', text)] {
        fields.push(kind);
        put_text(&mut fields, value.as_bytes());
    }
    fields.push(0);
    tagged(ERROR_RESPONSE, &fields)
}

pub fn password_message(password: &str) -> Vec<u8> {
    let mut body = Vec::new();
    put_text(&mut body, password.as_bytes());
    tagged(PASSWORD, &body)
}

fn tagged(tag: u8, body: &[u8]) -> Vec<u8> {
    let length = body.len() as u32 + 4;
    [&[tag][..], &length.to_be_bytes(), body].concat()
}
