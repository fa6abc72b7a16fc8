//! A server that stands between a client and the simulator.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use ssm_sim::servers::{self, Server};

/// Passes connections on to `to`, and keeps what each client sent. Given a `last_word`, it hangs up on the first client
/// whose bytes have that in them, and passes on none of them.
pub fn relay(to: SocketAddr, last_word: Option<&'static str>) -> (Server, Arc<Mutex<Vec<String>>>) {
    let (heard, last_word) = (Arc::new(Mutex::new(Vec::new())), Mutex::new(last_word));
    let kept = heard.clone();
    let server = servers::serve(move |client| {
        let (upstream, mut buffer, mut text) = (TcpStream::connect(to)?, [0; 16384], String::new());
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &upstream, &mut &client));
            while let Ok(len @ 1..) = (&client).read(&mut buffer) {
                text += &String::from_utf8_lossy(&buffer[..len]);
                if last_word.lock().unwrap().take_if(|word| text.contains(*word)).is_some() {
                    break;
                }
                (&upstream).write_all(&buffer[..len])?;
            }
            kept.lock().unwrap().push(text);
            upstream.shutdown(Shutdown::Both).and(client.shutdown(Shutdown::Both))
        })
    });
    (server, heard)
}
