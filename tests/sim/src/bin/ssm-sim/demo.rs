//! Fetches a page through the real `ssm-tunnel forward`, with the simulator in AWS's place.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use ssm_sim::{Sim, TARGET, servers};

use crate::{Result, check_rules};

const PAGE: &str = "<h1>Hello from the private host \"web\"</h1>\n";
const PATIENCE: Duration = Duration::from_secs(20);
const ARGUMENTS: [&str; 10] =
    ["forward", "--target", TARGET, "--remote-host", "web", "--port", "80", "--local-port", "0", "--json"];

pub fn run(ssm_tunnel: &Path) -> Result {
    let sim = Sim::start();
    let web = servers::serve(serve_page);
    sim.map_port("web", 80, web.addr());
    println!("This is a simulator, not AWS. It plays the APIs, the gateway and an instance on this machine,");
    println!("with a web server behind the instance at web:80. Only ssm-tunnel is the real thing.\n");

    let mut forward = Forward::start(ssm_tunnel, &sim)?;
    let endpoint = forward.endpoint()?;
    println!("\nGET http://{endpoint}/");
    let page = fetch(&endpoint).map_err(|error| format!("cannot fetch the page: {error}"))?;
    println!("{page}");
    if page != PAGE {
        return Err("that is not the page that the server sent".into());
    }

    forward.interrupt()?;
    if !sim.view().all_ended() {
        return Err("the forward exited, but left its session open".into());
    }
    check_rules(&sim)?;
    println!("The page came through the tunnel, and the simulated session has ended.");
    Ok(())
}

/// Killed when dropped, so that a failed demo leaves nothing running.
struct Forward(Child);

impl Forward {
    fn start(program: &Path, sim: &Sim) -> Result<Self> {
        // Without a home of its own, the SDK would find the user's AWS configuration.
        let env = [sim.env(), vec![("HOME", "/nonexistent".into())]].concat();
        println!("$ env -i \\");
        for (name, value) in &env {
            println!("    {name}={} \\", shell_words::quote(value));
        }
        println!("    {} {}", program.display(), ARGUMENTS.join(" "));
        let mut command = Command::new(program);
        command.args(ARGUMENTS).env_clear().envs(env).stdin(Stdio::null()).stdout(Stdio::piped());
        Ok(Self(command.spawn().map_err(|error| format!("cannot run {}: {error}", program.display()))?))
    }

    fn endpoint(&mut self) -> Result<String> {
        let stdout = self.0.stdout.take().ok_or("the forward has no stdout")?;
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || BufReader::new(stdout).lines().try_for_each(|line| sender.send(line)));
        let line = lines.recv_timeout(PATIENCE).map_err(|_| "the forward never became ready")??;
        println!("{line}");
        let ready: Value = serde_json::from_str(&line)?;
        Ok(ready["local_endpoint"].as_str().ok_or("the forward printed no local_endpoint")?.into())
    }

    fn interrupt(&mut self) -> Result {
        println!("$ kill -INT {}", self.0.id());
        kill(Pid::from_raw(self.0.id().try_into()?), Signal::SIGINT)?;
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            match self.0.try_wait()? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(format!("the forward ended with {status}").into()),
                None => thread::sleep(Duration::from_millis(10)),
            }
        }
        Err("the forward did not stop".into())
    }
}

impl Drop for Forward {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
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
