//! The numbers of SOCKS5 (RFC 1928), which our own proxy and our client of other proxies share.

pub const VERSION: u8 = 5;

pub const METHOD_NO_LOGIN: u8 = 0;
pub const METHOD_PASSWORD: u8 = 2;
pub const METHOD_NONE_ACCEPTABLE: u8 = 0xff;

pub const COMMAND_CONNECT: u8 = 1;
pub const COMMAND_BIND: u8 = 2;
pub const COMMAND_UDP: u8 = 3;

pub const ADDRESS_IPV4: u8 = 1;
pub const ADDRESS_NAME: u8 = 3;
pub const ADDRESS_IPV6: u8 = 4;

/// The codes with which our proxy answers a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplyCode {
    Succeeded = 0,
    GeneralFailure = 1,
    NotAllowed = 2,
    NetworkUnreachable = 3,
    HostUnreachable = 4,
    ConnectionRefused = 5,
    CommandNotSupported = 7,
    AddressTypeNotSupported = 8,
}
