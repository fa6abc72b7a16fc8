//! Several addresses to listen on, who may connect, and a tunnel that a service manager or a container runs.

use std::net::{IpAddr, SocketAddr, TcpStream};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixDatagram};

use harness::{Forward, PATIENCE, Run, assert_echoes, assert_reset, named};
use socket2::{Domain, Socket, Type};
use ssm_sim::{Action, Fault, TARGET};

const TO_DB: &str = "--remote-host db.internal --port 80";

fn connect_from(source: &str, address: &str, port: u16) -> std::io::Result<TcpStream> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.bind(&SocketAddr::new(source.parse().unwrap(), 0).into())?;
    socket.connect(&SocketAddr::new(address.parse::<IpAddr>().unwrap(), port).into())?;
    socket.set_read_timeout(Some(PATIENCE))?;
    Ok(socket.into())
}

#[test]
fn every_address_has_the_same_port_and_no_other_does() {
    let (rig, _echo) = named::start();
    let forward = rig.forward(&format!("{TO_DB} --bind 127.0.0.2 --bind 127.0.0.3 --bind 127.0.0.2"));
    for address in ["127.0.0.2", "127.0.0.3"] {
        assert_echoes(&connect_from("127.0.0.1", address, forward.port()).unwrap(), b"hello");
    }
    assert!(connect_from("127.0.0.1", "127.0.0.4", forward.port()).is_err());
    assert_eq!(forward.report["other_endpoints"][0], format!("127.0.0.3:{}", forward.port()));

    let taken =
        format!("forward {TARGET} {TO_DB} --local-port {} --bind 127.0.0.5 --bind 127.0.0.3", forward.port());
    rig.tunnel(&taken).run().exits(6, &["on 127.0.0.3"]);
}

#[test]
fn a_later_address_that_is_open_to_others_counts_as_much_as_the_first() {
    let (rig, _echo) = named::start();
    let both = "--bind localhost --bind 0.0.0.0";
    let forward = rig.forward(&format!("{TO_DB} {both}"));
    forward.process.wait_for_stderr("is open to other machines");
    assert_echoes(&forward.connect(), b"hello");
    rig.tunnel(&format!("forward {TARGET} -D 0 {both}"))
        .run()
        .exits(2, &["would let other machines reach any host"]);
}

#[test]
fn a_client_outside_the_ranges_is_reset_and_reaches_nothing() {
    let (rig, echo) = named::start();
    let forward =
        rig.forward(&format!("{TO_DB} --bind 0.0.0.0 --allow-from 127.0.1.0/24 --allow-from 127.0.0.9"));
    for source in ["127.0.0.1", "127.0.2.1"] {
        // The reset may come before the client has seen that it is connected.
        if let Ok(refused) = connect_from(source, "127.0.0.1", forward.port()) {
            assert_reset(&refused);
        }
        forward.process.wait_for_stderr(&format!("from {source}, which --allow-from leaves out"));
    }
    assert_eq!(echo.connections(), 0);
    for source in ["127.0.1.7", "127.0.0.9"] {
        assert_echoes(&connect_from(source, "127.0.0.1", forward.port()).unwrap(), b"hello");
    }
    rig.tunnel("forward --allow-from 10.1.2.3/8").run().exits(2, &["is part of 10.0.0.0/8"]);
}

#[test]
fn up_runs_with_nowhere_to_keep_its_state() {
    let (rig, _echo) = named::start();
    rig.write("t.toml", format!("[tunnels.db]\ntarget = '{TARGET}'\nremote-host = 'db.internal'\nport = 80"));
    let mut up = rig.tunnel("up db --config t.toml --restart");
    let mut forward = Forward::start(up.env("HOME", "/proc"));
    assert_echoes(&forward.connect(), b"hello");
    forward.process.stop().exits(0, &["`status` and `stop` won't see it"]);
    assert!(rig.sim.view().all_ended());
}

#[test]
fn systemd_is_told_once_the_tunnels_are_usable_and_never_if_none_is() {
    let (rig, _echo) = named::start();
    rig.write("ssm-tunnel.toml", format!("[tunnels.db]\ntarget = '{TARGET}'\nport = 80"));
    let path = rig.home().join("notify").display().to_string();
    let in_a_file = (path.clone(), UnixDatagram::bind(&path).unwrap());
    let name = net::SocketAddr::from_abstract_name(&path).unwrap();
    let abstracted = (format!("@{path}"), UnixDatagram::bind_addr(&name).unwrap());
    for (command, (name, socket)) in
        [("up db".into(), in_a_file), (format!("forward {TARGET} --port 80"), abstracted)]
    {
        let mut message = [0; 64];
        rig.sim.fault(Action::StartSession, Fault::Deny);
        rig.tunnel(&command).env("NOTIFY_SOCKET", &name).run().exits(3, &[]);
        socket.set_nonblocking(true).unwrap();
        assert!(socket.recv(&mut message).is_err());

        rig.sim.clear_fault(Action::StartSession);
        socket.set_nonblocking(false).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let _process = rig.tunnel(&command).env("NOTIFY_SOCKET", &name).start();
        let len = socket.recv(&mut message).unwrap();
        assert_eq!(&message[..len], b"READY=1\n");
    }
}
