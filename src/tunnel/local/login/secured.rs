//! A stream to a database, with TLS that ends in this process.

use std::io::{BufRead, Write};

use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;
use rustls::ClientConnection;
use tokio::sync::SetOnce;

use crate::protocol::{End, StreamEnd};
use crate::tunnel::transport::stream::{RemoteStream, StreamStatus};
use crate::tunnel::transport::target_stream::TargetStream;

/// A function that is given all input on its way, and returns what to send for it.
pub type InputFilter = Box<dyn FnMut(&[u8]) -> Vec<u8> + Send>;

/// A stream that is plain until [TLS starts](Self::start_tls).
///
/// It never ends TLS. A database closes at its client's goodbye and reads no further, and closing with bytes unread would
/// drop the end of its reply.
pub struct SecuredStream {
    stream: TargetStream,
    state: Mutex<State>,
    /// The error that broke TLS, after which nothing is passed on.
    fault: SetOnce<rustls::Error>,
}

#[derive(Default)]
struct State {
    tls: Option<ClientConnection>,
    /// The output that has yet to be taken, in plain text.
    output: BytesMut,
    filter: Option<InputFilter>,
}

/// Why a stream has no more to give.
pub enum Broken {
    Ended(StreamEnd),
    Tls(rustls::Error),
}

impl SecuredStream {
    pub fn new(stream: TargetStream) -> Self {
        Self { stream, state: Mutex::default(), fault: SetOnce::new() }
    }

    /// Sends the first message of a TLS handshake.
    pub fn start_tls(&mut self, mut tls: ClientConnection) -> Result<(), Broken> {
        let state = self.state.get_mut();
        // These would pass for the checked server's, and anyone on the way may have added them.
        if !state.output.is_empty() {
            return Err(Broken::Tls(rustls::Error::General("it sent plain text ahead of TLS".into())));
        }
        // The relay waits for room in the stream beneath.
        tls.set_buffer_limit(None);
        send_records(&mut tls, &self.stream);
        state.tls = Some(tls);
        Ok(())
    }

    /// Returns once the handshake is over, and the server's certificate is accepted.
    pub async fn handshake(&self) -> Result<(), Broken> {
        while self.state.lock().tls.as_ref().is_some_and(|tls| tls.is_handshaking()) {
            self.receive().await?;
        }
        Ok(())
    }

    /// Takes exactly `len` bytes of output.
    pub async fn read(&self, len: usize) -> Result<Bytes, Broken> {
        while self.state.lock().output.len() < len {
            self.receive().await?;
        }
        Ok(self.state.lock().output.split_to(len).freeze())
    }

    /// Puts bytes in front of the output.
    pub fn prepend_output(&mut self, bytes: &[u8]) {
        let output = &mut self.state.get_mut().output;
        *output = [bytes, output].concat()[..].into();
    }

    pub fn filter_input(&mut self, filter: InputFilter) {
        self.state.get_mut().filter = Some(filter);
    }

    /// Takes in the next of the server's bytes, which may add nothing to the output. It is safe to cancel.
    async fn receive(&self) -> Result<(), Broken> {
        if let Some(fault) = self.fault.get() {
            return Err(Broken::Tls(fault.clone()));
        }
        let chunk = self.stream.read().await.map_err(Broken::Ended)?;
        let State { tls, output, .. } = &mut *self.state.lock();
        let Some(tls) = tls else {
            output.extend_from_slice(&chunk);
            return Ok(());
        };
        if let Err(fault) = decrypt(tls, &chunk, output) {
            let _ = self.fault.set(fault);
        }
        send_records(tls, &self.stream);
        Ok(())
    }

    fn end_by_fault(fault: &rustls::Error) -> StreamEnd {
        StreamEnd::Lost(End::Failed(format!("its TLS failed: {fault}")))
    }
}

fn decrypt(
    tls: &mut ClientConnection,
    mut records: &[u8],
    output: &mut BytesMut,
) -> Result<(), rustls::Error> {
    // It reads nothing once the server has ended TLS.
    while !records.is_empty()
        && tls.read_tls(&mut records).map_err(|it| rustls::Error::General(it.to_string()))? > 0
    {
        tls.process_new_packets()?;
        let mut reader = tls.reader();
        while let Ok(text @ [_, ..]) = reader.fill_buf() {
            let len = text.len();
            output.extend_from_slice(text);
            reader.consume(len);
        }
    }
    Ok(())
}

/// Queues the records that are ready, and returns false if the stream is closed.
fn send_records(tls: &mut ClientConnection, stream: &TargetStream) -> bool {
    let mut records = Vec::new();
    while tls.wants_write() {
        tls.write_tls(&mut records).expect("a Vec takes every write");
    }
    records.is_empty() || stream.queue(&records)
}

impl RemoteStream for SecuredStream {
    fn has_half_close(&self) -> bool {
        self.stream.has_half_close()
    }

    fn queue(&self, data: &[u8]) -> bool {
        let State { tls, filter, .. } = &mut *self.state.lock();
        let filtered = filter.as_mut().map(|filter| filter(data));
        let data = filtered.as_deref().unwrap_or(data);
        let Some(tls) = tls else { return self.stream.queue(data) };
        !self.fault.initialized() && tls.writer().write_all(data).is_ok() && send_records(tls, &self.stream)
    }

    async fn has_room(&self) {
        self.stream.has_room().await;
    }

    fn half_close(&self) {
        self.stream.half_close();
    }

    fn finish(&self) {
        self.stream.finish();
    }

    fn close(&self) {
        self.stream.close();
    }

    fn reset(&self) {
        self.stream.reset();
    }

    async fn next_output(&self) -> Option<Bytes> {
        while self.state.lock().output.is_empty() {
            self.receive().await.ok()?;
        }
        Some(std::mem::take(&mut self.state.lock().output).freeze())
    }

    fn end(&self) -> Option<StreamEnd> {
        self.fault.get().map(Self::end_by_fault).or_else(|| self.stream.end())
    }

    async fn ended(&self) -> StreamEnd {
        tokio::select! {
            biased;
            fault = self.fault.wait() => Self::end_by_fault(fault),
            end = self.stream.ended() => end,
        }
    }

    fn status(&self) -> StreamStatus {
        let status = self.stream.status();
        StreamStatus {
            is_output_over: status.is_output_over && self.state.lock().output.is_empty(),
            ..status
        }
    }
}
