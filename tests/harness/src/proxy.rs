//! `forward -D`, and the HTTP that is spoken to it.

use std::io::Read;
use std::net::TcpStream;

use ssm_sim::TARGET;

use crate::{Forward, Rig};

pub fn proxy(rig: &Rig, flags: &str) -> Forward {
    Forward::start(&mut rig.tunnel(&format!("forward --target {TARGET} -D 0 {flags}")))
}

/// Reads the head of a request or a response, and not a byte more.
pub fn read_head(mut stream: &TcpStream) -> std::io::Result<String> {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") {
        stream.read_exact(&mut byte)?;
        head.push(byte[0]);
    }
    Ok(String::from_utf8_lossy(&head).into())
}
