//! The login of MySQL and MariaDB.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use bytes::BufMut;

use super::{MAX_LOGIN_MESSAGE, Malformed, put_text, take_array, take_text};

pub const PORT: u16 = 3306;
pub const HEADER_LEN: usize = 4;

/// The payload of the command that ends a connection.
pub const QUIT: &[u8] = &[0x01];
/// The payload with which `caching_sha2_password` accepts a scramble.
pub const FAST_AUTH_SUCCESS: &[u8] = &[0x01, 0x03];
/// The code of "Access denied for user".
pub const ACCESS_DENIED: u16 = 1045;

const PROTOCOL_VERSION: u8 = 10;
const OK: u8 = 0x00;
const AUTH_SWITCH: u8 = 0xfe;
const ERROR: u8 = 0xff;

// The capabilities that change the login itself.
const CONNECT_WITH_DB: u32 = 1 << 3;
const COMPRESS: u32 = 1 << 5;
const PROTOCOL_41: u32 = 1 << 9;
const SSL: u32 = 1 << 11;
const SECURE_CONNECTION: u32 = 1 << 15;
const PLUGIN_AUTH: u32 = 1 << 19;
const CONNECT_ATTRS: u32 = 1 << 20;
const LENENC_AUTH_DATA: u32 = 1 << 21;
const ZSTD_COMPRESSION: u32 = 1 << 26;
/// Those that our own side of a login uses, whatever the client has.
const OUR_LOGIN: u32 = PROTOCOL_41 | SSL | SECURE_CONNECTION | PLUGIN_AUTH;

/// The random bytes with which a password is scrambled.
pub type Nonce = [u8; 20];
const FIRST_NONCE_PART: usize = 8;
const UTF8MB4: u8 = 45;

/// The server's first message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Greeting {
    pub version: Vec<u8>,
    pub connection_id: u32,
    pub nonce: Nonce,
    capabilities: u32,
    collation: u8,
    status: [u8; 2],
    /// Bytes that MySQL leaves empty. MariaDB has more capabilities in the last four.
    reserved: [u8; 10],
    pub plugin: Plugin,
}

/// A client's answer to the greeting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Response {
    capabilities: u32,
    /// Its largest packet, its collation, and reserved bytes that end as a greeting's do.
    settings: [u8; 28],
    pub user: Vec<u8>,
    pub proof: Vec<u8>,
    database: Option<Vec<u8>>,
    /// The plugin that made the proof, if it is one that we know.
    pub plugin: Option<Plugin>,
    /// Its attributes, and whatever follows those.
    rest: Vec<u8>,
}

/// A way to prove a password.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Plugin {
    Native,
    CachingSha2,
    Clear,
}

/// What a server's message means for a login.
#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    Ok,
    Error(ServerError),
    WantsClearPassword,
    /// It asks for a method that a token can't satisfy.
    WantsAnotherMethod,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ServerError {
    pub code: u16,
    pub message: String,
}

/// Reads a packet's header, and returns the size of its payload and its sequence number.
pub fn parse_header([low, middle, high, sequence]: [u8; HEADER_LEN]) -> (usize, u8) {
    (u32::from_le_bytes([low, middle, high, 0]) as usize, sequence)
}

pub fn check_login_len(len: usize) -> Result<(), Malformed> {
    if len <= MAX_LOGIN_MESSAGE { Ok(()) } else { Err(Malformed("packet's length")) }
}

pub fn packet(sequence: u8, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_le_bytes()[..3], &[sequence], payload].concat()
}

/// Whether a client's payload is a request for TLS, which is a response with no user.
pub fn is_ssl_request(payload: &[u8]) -> bool {
    payload.len() == 32 && payload.first_chunk().is_some_and(|&flags| u32::from_le_bytes(flags) & SSL != 0)
}

impl Greeting {
    /// A greeting for while the server's own is unknown. It is good only for asking a client's password.
    pub fn provisional() -> Self {
        Self {
            version: b"8.0.0-ssm-tunnel".into(),
            connection_id: 0,
            nonce: Nonce::default(),
            // The lowest bit tells MySQL from MariaDB.
            capabilities: 1 | OUR_LOGIN | CONNECT_WITH_DB | CONNECT_ATTRS | LENENC_AUTH_DATA,
            collation: UTF8MB4,
            status: [0; 2],
            reserved: [0; 10],
            plugin: Plugin::Native,
        }
    }

    pub fn parse(payload: &[u8]) -> Result<Self, Malformed> {
        Self::try_parse(payload).ok_or(Malformed("greeting"))
    }

    fn try_parse(payload: &[u8]) -> Option<Self> {
        let mut rest = payload.strip_prefix(&[PROTOCOL_VERSION])?;
        let version = take_text(&mut rest)?.into();
        let connection_id = u32::from_le_bytes(take_array(&mut rest)?);
        let first_part = rest.split_off(..FIRST_NONCE_PART)?;
        let [_, a, b, collation] = take_array(&mut rest)?;
        let status = take_array(&mut rest)?;
        let [c, d, nonce_len] = take_array(&mut rest)?;
        let reserved = take_array(&mut rest)?;
        let second_part =
            rest.split_off(..usize::from(nonce_len).saturating_sub(FIRST_NONCE_PART).max(13))?;
        let nonce = *[first_part, second_part].concat().first_chunk()?;
        let plugin = match take_text(&mut rest).and_then(Plugin::named) {
            Some(Plugin::CachingSha2) => Plugin::CachingSha2,
            _ => Plugin::Native,
        };
        let capabilities = u32::from_le_bytes([a, b, c, d]);
        Some(Self { version, connection_id, nonce, capabilities, collation, status, reserved, plugin })
    }

    /// Encodes it for a client of ours, who is offered TLS whatever the server does.
    pub fn encode(&self) -> Vec<u8> {
        let [a, b, c, d] = (self.capabilities | OUR_LOGIN).to_le_bytes();
        let (first_part, second_part) = self.nonce.split_at(FIRST_NONCE_PART);
        let mut payload = vec![PROTOCOL_VERSION];
        put_text(&mut payload, &self.version);
        payload.put_u32_le(self.connection_id);
        payload.put_slice(first_part);
        payload.put_slice(&[0, a, b, self.collation]);
        payload.put_slice(&self.status);
        payload.put_slice(&[c, d, self.nonce.len() as u8 + 1]);
        payload.put_slice(&self.reserved);
        payload.put_slice(second_part);
        payload.put_u8(0);
        put_text(&mut payload, self.plugin.name());
        payload
    }

    pub fn offers_tls(&self) -> bool {
        self.capabilities & OUR_LOGIN == OUR_LOGIN
    }

    /// Whether a client that was given this greeting would have done the same with `other`. It chooses its packets'
    /// formats by the capabilities, and its SQL by the version.
    pub fn stands_for(&self, other: &Self) -> bool {
        self.capabilities == other.capabilities
            && self.reserved == other.reserved
            && self.collation == other.collation
            && self.series() == other.series()
    }

    /// The first two numbers of the version. MariaDB 10 puts a false one before its own.
    fn series(&self) -> Vec<&[u8]> {
        let version = self.version.strip_prefix(b"5.5.5-").unwrap_or(&self.version);
        version.split(|&byte| byte == b'.').take(2).collect()
    }
}

impl Response {
    /// A response that asks for nothing but the login.
    pub fn minimal(user: &str) -> Self {
        let mut settings = [0; 28];
        settings[..5].copy_from_slice(&[0, 0, 0, 1, UTF8MB4]);
        Self {
            capabilities: 1 | OUR_LOGIN,
            settings,
            user: user.into(),
            proof: Vec::new(),
            database: None,
            plugin: None,
            rest: Vec::new(),
        }
    }

    pub fn parse(payload: &[u8]) -> Result<Self, Malformed> {
        Self::try_parse(payload).ok_or(Malformed("handshake response"))
    }

    fn try_parse(mut rest: &[u8]) -> Option<Self> {
        let capabilities = u32::from_le_bytes(take_array(&mut rest)?);
        let has = |capability| capabilities & capability != 0;
        if !has(PROTOCOL_41) {
            return None;
        }
        let settings = take_array(&mut rest)?;
        let user = take_text(&mut rest)?.into();
        let proof_len = match *rest.split_off_first()? {
            0xfc if has(LENENC_AUTH_DATA) => u16::from_le_bytes(take_array(&mut rest)?),
            len => len.into(),
        };
        let proof = rest.split_off(..usize::from(proof_len))?.into();
        // Some clients announce these two, and then leave them out.
        let mut optional = |capability| match has(capability) && !rest.is_empty() {
            true => take_text(&mut rest).map(Some),
            false => Some(None),
        };
        let database = optional(CONNECT_WITH_DB)?.map(Vec::from);
        let plugin = match optional(PLUGIN_AUTH)? {
            None | Some(b"") => Some(Plugin::Native),
            Some(name) => Plugin::named(name),
        };
        Some(Self { capabilities, settings, user, proof, database, plugin, rest: rest.into() })
    }

    /// Encodes the request for TLS that goes before it.
    pub fn ssl_request(&self) -> Vec<u8> {
        [&(self.capabilities | OUR_LOGIN).to_le_bytes()[..], &self.settings].concat()
    }

    /// Encodes it for the server, with a scramble of `password` in place of the client's proof.
    pub fn encode_for(&self, greeting: &Greeting, password: &str) -> Vec<u8> {
        let proof = Plugin::Native.proof(password, &greeting.nonce);
        let mut payload = self.ssl_request();
        put_text(&mut payload, &self.user);
        payload.put_u8(proof.len() as u8);
        payload.put_slice(&proof);
        if self.capabilities & CONNECT_WITH_DB != 0 {
            put_text(&mut payload, self.database.as_deref().unwrap_or_default());
        }
        put_text(&mut payload, Plugin::Native.name());
        payload.put_slice(&self.rest);
        payload
    }

    /// Whether its attributes name `mysqladmin`, by either of its names.
    pub fn is_from_mysqladmin(&self) -> bool {
        let attributes = String::from_utf8_lossy(&self.rest);
        attributes.contains("mysqladmin") || attributes.contains("mariadb-admin")
    }

    pub fn can_switch_plugins(&self) -> bool {
        self.capabilities & PLUGIN_AUTH != 0
    }

    /// Whether the packets after the login are wrapped in those of the compressed protocol.
    pub fn is_compressed(&self, greeting: &Greeting) -> bool {
        self.capabilities & greeting.capabilities & (COMPRESS | ZSTD_COMPRESSION) != 0
    }
}

impl Plugin {
    fn name(self) -> &'static [u8] {
        match self {
            Self::Native => b"mysql_native_password",
            Self::CachingSha2 => b"caching_sha2_password",
            Self::Clear => b"mysql_clear_password",
        }
    }

    fn named(name: &[u8]) -> Option<Self> {
        [Self::Native, Self::CachingSha2, Self::Clear].into_iter().find(|plugin| plugin.name() == name)
    }

    /// What a client that knows `password` sends.
    pub fn proof(self, password: &str, nonce: &Nonce) -> Vec<u8> {
        let algorithm = match self {
            Self::Native => &SHA1_FOR_LEGACY_USE_ONLY,
            Self::CachingSha2 => &SHA256,
            Self::Clear => return [password.as_bytes(), &[0]].concat(),
        };
        let once = digest(algorithm, password.as_bytes());
        let twice = digest(algorithm, once.as_ref());
        let salted = if self == Self::Native { [nonce, twice.as_ref()] } else { [twice.as_ref(), nonce] };
        let mask = digest(algorithm, &salted.concat());
        once.as_ref().iter().zip(mask.as_ref()).map(|(byte, mask)| byte ^ mask).collect()
    }

    /// Encodes the request that a client prove its password in this way.
    pub fn switch_request(self, nonce: &Nonce) -> Vec<u8> {
        [&[AUTH_SWITCH], self.name(), &[0], nonce, &[0]].concat()
    }
}

impl Reply {
    pub fn parse(payload: &[u8]) -> Result<Self, Malformed> {
        let malformed = Malformed("answer to the login");
        let (&kind, mut rest) = payload.split_first().ok_or(malformed)?;
        Ok(match kind {
            OK => Self::Ok,
            ERROR => Self::Error(ServerError::parse(payload).ok_or(malformed)?),
            AUTH_SWITCH if take_text(&mut rest) == Some(Plugin::Clear.name()) => Self::WantsClearPassword,
            _ => Self::WantsAnotherMethod,
        })
    }
}

impl ServerError {
    /// Parses a payload, if it is an error.
    pub fn parse(payload: &[u8]) -> Option<Self> {
        let mut rest = payload.strip_prefix(&[ERROR])?;
        let code = u16::from_le_bytes(take_array(&mut rest)?);
        // One that takes the place of the greeting has no SQL state.
        let message = if rest.starts_with(b"#") { rest.get(6..)? } else { rest };
        Some(Self { code, message: String::from_utf8_lossy(message).into() })
    }
}

/// Encodes an error. Clients show its first 511 bytes.
pub fn error(code: u16, state: &str, text: &str) -> Vec<u8> {
    [&[ERROR][..], &code.to_le_bytes(), b"#", state.as_bytes(), text.as_bytes()].concat()
}
