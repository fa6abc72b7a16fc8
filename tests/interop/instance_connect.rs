//! OpenSSH through an Instance Connect endpoint, and the AWS CLI's own client as a check on the simulator's.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::{fs, thread};

use harness::daemons::Sshd;
use harness::programs::program;
use harness::{Rig, Run, binary, random_bytes};
use ssm_sim::{Action, Endpoint, Options, TARGET, Target, servers};

/// An instance with no agent, and an endpoint that leads to it.
pub fn rig() -> Rig {
    let rig = Rig::with(Options { tls: true, ..Options::default() });
    rig.sim.add_target(Target::new(TARGET).without_agent());
    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    rig
}

#[test]
fn ssh_runs_a_command_and_scp_copies_both_ways() {
    let (rig, sshd) = (rig(), Sshd::start());
    rig.sim.map_target_port(22, sshd.addr());
    let binary = binary().display().to_string();
    let proxy = format!("{} stdio --via instance-connect --target %h --port %p", shell_words::quote(&binary));
    let config = sshd.client_config(&proxy);
    let client = |name| {
        let mut command = rig.command(program(name));
        command.arg("-F").arg(&config);
        command
    };
    let finished = client("ssh").args([TARGET, "tr a-z A-Z; exit 42"]).feed("hello\n");
    assert_eq!((finished.code, &*finished.text(), &*finished.stderr), (Some(42), "HELLO\n", ""));

    let (data, remote) = (random_bytes(1, 10_000_000), format!("{TARGET}:{}/remote", rig.home().display()));
    rig.write("original", &data);
    client("scp").args(["original", &remote]).run().succeeds();
    client("scp").args([&remote, "copy"]).run().succeeds();
    assert!(fs::read(rig.home().join("copy")).unwrap() == data);
    assert_eq!(rig.sim.view().count(Action::OpenTunnel), 3);
}

#[test]
fn the_aws_cli_opens_a_tunnel_through_the_simulator() {
    let (rig, echo) = (rig(), servers::echo());
    rig.sim.map_target_port(22, echo.addr());
    // The CLI always dials port 443, so a proxy leads it to the simulator.
    rig.sim.add_endpoint(Endpoint { dns_name: Some("localhost".into()), ..Endpoint::new("eice-1") });
    let simulator = rig.sim.addr();
    let proxy = servers::serve(move |mut client| {
        BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let server = TcpStream::connect(simulator)?;
        let copy = |mut from: &TcpStream, mut to: &TcpStream| {
            io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write))
        };
        thread::scope(|scope| {
            scope.spawn(|| copy(&client, &server));
            copy(&server, &client)
        })
    });
    let mut aws = rig.command(program("aws"));
    aws.args(["ec2-instance-connect", "open-tunnel", "--instance-id", TARGET]);
    let mut aws = aws.env("HTTPS_PROXY", format!("http://user:password@{}", proxy.addr())).start();

    let (data, mut stdin) = (random_bytes(2, 300_000), aws.take_stdin());
    let (mut echoed, mut stdout) = (vec![0; data.len()], aws.take_stdout());
    thread::scope(|scope| {
        scope.spawn(|| stdin.write_all(&data));
        stdout.read_exact(&mut echoed).unwrap();
    });
    assert!(echoed == data);
    assert_eq!(rig.sim.view().count(Action::OpenTunnel), 1);
}
