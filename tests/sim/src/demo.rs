//! Fetches a page through the real `ssm-tunnel forward`, with the simulator in AWS's place.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::{Sim, TARGET, servers};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const INTRODUCTION: &str = "\
This is a simulator, not AWS. It plays the APIs, the gateway and an instance on this machine,
with a web server behind the instance at web:80. Only ssm-tunnel is the real thing.
";
const PAGE: &str = "<h1>Hello from the private host \"web\"</h1>\n";
const PATIENCE: Duration = Duration::from_secs(60);
const ARGUMENTS: [&str; 10] =
    ["forward", "--target", TARGET, "--remote-host", "web", "--port", "80", "--local-port", "0", "--json"];

/// Tells the story on `out`, with what the forward printed in its place.
pub fn run(ssm_tunnel: &Path, sim: &Sim, out: &mut impl Write) -> Result {
    let web = servers::serve(serve_page);
    sim.map_port("web", 80, web.addr());
    writeln!(out, "{INTRODUCTION}")?;

    let mut forward = Forward::start(ssm_tunnel, sim, out)?;
    let endpoint = forward.endpoint(out)?;
    writeln!(out, "\nGET http://{endpoint}/")?;
    let page = fetch(&endpoint).map_err(|error| format!("cannot fetch the page: {error}"));
    writeln!(out, "{}", page.as_deref().unwrap_or_default())?;

    // Before judging the page, so that the forward's own account of a failure is shown.
    forward.interrupt(out)?;
    if page? != PAGE {
        return Err("that is not the page that the server sent".into());
    }
    if !sim.view().all_ended() {
        return Err("the forward exited, but left its session open".into());
    }
    writeln!(out, "\nThe page came through the tunnel, and the simulated session has ended.")?;
    Ok(())
}

/// Killed when dropped, so that a failed demo leaves nothing running.
struct Forward {
    process: Child,
    /// Stdout and stderr share a pipe, which keeps their lines in order.
    lines: Receiver<io::Result<String>>,
}

impl Forward {
    fn start(program: &Path, sim: &Sim, out: &mut impl Write) -> Result<Self> {
        // Without a home of its own, the SDK would find the user's AWS configuration.
        let env = [sim.env(), vec![("HOME", "/nonexistent".into())]].concat();
        writeln!(out, "$ env -i \\")?;
        for (name, value) in &env {
            writeln!(out, "    {name}={} \\", shell_words::quote(value))?;
        }
        writeln!(out, "    {} {}", shell_words::quote(&program.to_string_lossy()), ARGUMENTS.join(" "))?;

        let (reader, writer) = io::pipe()?;
        let mut command = Command::new(program);
        command.args(ARGUMENTS).env_clear().envs(env);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let process =
            command.spawn().map_err(|error| format!("cannot run {}: {error}", program.display()))?;
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || BufReader::new(reader).lines().try_for_each(|line| sender.send(line)));
        Ok(Self { process, lines })
    }

    /// Shows and returns the next line that it prints, or `None` once it has exited.
    fn relay_line(&self, out: &mut impl Write) -> Result<Option<String>> {
        let line = match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => line?,
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => return Err("the forward is not responding".into()),
        };
        writeln!(out, "{line}")?;
        Ok(Some(line))
    }

    fn endpoint(&self, out: &mut impl Write) -> Result<String> {
        while let Some(line) = self.relay_line(out)? {
            if let Ok(ready) = serde_json::from_str::<Value>(&line) {
                return Ok(ready["local_endpoint"]
                    .as_str()
                    .ok_or("the forward printed no local_endpoint")?
                    .into());
            }
        }
        Err("the forward exited before it was ready".into())
    }

    fn interrupt(&mut self, out: &mut impl Write) -> Result {
        writeln!(out, "$ kill -INT {}", self.process.id())?;
        kill(Pid::from_raw(self.process.id().try_into()?), Signal::SIGINT)?;
        while self.relay_line(out)?.is_some() {}
        let status = self.process.wait()?;
        if status.success() { Ok(()) } else { Err(format!("the forward ended with {status}").into()) }
    }
}

impl Drop for Forward {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn serve_page(mut stream: TcpStream) -> io::Result<()> {
    for line in BufReader::new(&stream).lines() {
        if line?.is_empty() {
            break;
        }
    }
    let head = format!("HTTP/1.0 200 OK\r\nContent-Type: text/html\r\nContent-Length: {}", PAGE.len());
    stream.write_all(format!("{head}\r\n\r\n{PAGE}").as_bytes())
}

fn fetch(endpoint: &str) -> Result<String> {
    let mut stream = TcpStream::connect(endpoint)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(b"GET / HTTP/1.0\r\nHost: web\r\n\r\n")?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    Ok(response.split_once("\r\n\r\n").ok_or("the response has no body")?.1.into())
}
