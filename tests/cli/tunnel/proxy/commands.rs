//! The proxy in `exec`, saved tunnels, the background and `status`, and as our own way to AWS.

use std::io::{Read, Write};

use harness::named::start;
use harness::{Forward, Rig, Run, assert_echoes, eventually, socks};
use serde_json::json;
use ssm_sim::{Action, Options, TARGET, servers};

use super::proxy;

#[test]
fn exec_sets_the_variables_and_numbers_the_proxy_after_the_forwards() {
    let (rig, _echo) = start();
    let names = "HTTP_PROXY http_proxy HTTPS_PROXY https_proxy ALL_PROXY SSM_TUNNEL_PROXY";
    let steps: String = names.split(' ').map(|name| format!(" print-variable {name}")).collect();
    let script = format!("say {{proxy}} say http://{{host_2}}:{{port_2}} {steps} print-variable no_proxy");
    let mut command =
        rig.tunnel(&format!("exec --target {TARGET} -D 0 -L 0:db.internal:80 -- stand-in {script}"));
    let output = command.env("no_proxy", ".internal").run().succeeds().text();
    let mut lines: Vec<_> = output.lines().collect();
    let no_proxy = lines.pop().unwrap();
    assert!(no_proxy.contains("127.0.0.1") && !no_proxy.contains(".internal"), "{no_proxy}");
    for metadata in ["169.254.169.254", "fd00:ec2::254", "169.254.170.23", "fd00:ec2::23"] {
        assert!(no_proxy.split(',').any(|host| host == metadata), "{no_proxy}");
    }
    assert!(lines[0].starts_with("http://127.0.0.1:") && lines == [lines[0]; 8], "{output}");
}

#[test]
fn a_saved_proxy_runs_in_the_background_and_status_shows_each_destination() {
    let (rig, echo) = start();
    let table =
        format!("[tunnels.vpc]\ntarget = '{TARGET}'\nD = 0\nroute = ['*.internal']\nmax-sessions = 2\n");
    rig.write("ssm-tunnel.toml", &table);
    let report = rig.tunnel("up vpc --detach --json").run().succeeds().json();
    let port = report["local_port"].as_u64().unwrap() as u16;
    let url = format!("http://127.0.0.1:{port}");
    assert_eq!(
        report["proxy"],
        json!({ "url": url, "pac_url": format!("{url}/proxy.pac"), "routes": ["*.internal"] })
    );
    assert_eq!(rig.tunnel("up vpc --detach --json").run().exits(0, &["already"]).json(), report);

    let streams = [("db.internal", 80), ("db.internal", 80), ("127.0.0.1", echo.port())];
    let streams = streams.map(|(host, remote_port)| socks(port, host, remote_port).unwrap());
    streams.iter().for_each(|stream| assert_echoes(stream, &[0; 1500]));
    let counts = |host, port, count: u64| {
        json!({
            "host": host, "port": port, "open_connections": count, "total_connections": count,
            "sent_bytes": 1500 * count, "received_bytes": 1500 * count,
        })
    };
    let expected = json!([counts(Some("db.internal"), Some(80), 2), counts(None, None, 1)]);
    eventually("the counts", || (rig.status()[0]["destinations"] == expected).then_some(()));
    let table = rig.tunnel("status").run().succeeds().text().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(table.contains("vpc db.internal:80 2 2 3.0 kB 3.0 kB vpc (dialled directly) 1 1"), "{table}");
    rig.tunnel("stop vpc").run().succeeds();
}

#[test]
fn a_file_that_was_found_cannot_open_a_proxy_to_other_machines() {
    let rig = Rig::start();
    rig.write(
        "ssm-tunnel.toml",
        format!("[tunnels.vpc]\ntarget = '{TARGET}'\nroute = 'db'\nD = '0.0.0.0:0'\n"),
    );
    rig.tunnel("up vpc").run().exits(2, &["line 4", "an address to listen on can't be set"]);
}

#[test]
fn a_detached_proxy_is_named_after_its_port() {
    let rig = Rig::start();
    let port = harness::free_port();
    rig.tunnel(&format!("forward --target {TARGET} -D {port} --detach"))
        .run()
        .exits(0, &[&format!("stop proxy-{port}")]);
}

#[test]
fn aws_is_reached_through_a_socks_proxy_which_resolves_its_names() {
    // The inner simulator's name exists only behind the outer one's target.
    let (outer, echo) = (Rig::start(), servers::echo());
    let inner = Rig::with(Options { tls: true, host: "ssm.sim.test".into(), ..Options::default() });
    outer.sim.map_host("ssm.sim.test", inner.sim.addr());
    inner.sim.map_host("db.internal", echo.addr());
    let gateway = proxy(&outer, "");
    for scheme in ["socks5", "socks5h"] {
        let mut command = inner.tunnel(&format!("forward --target {TARGET} -L 0:db.internal:80"));
        let mut forward =
            Forward::start(command.env("HTTPS_PROXY", format!("{scheme}://127.0.0.1:{}", gateway.port())));
        assert_echoes(&forward.connect(), b"through both");
        forward.process.stop().succeeds();
    }
    assert_eq!(inner.sim.view().count(Action::TerminateSession), 2);
}

#[test]
fn a_socks_proxy_gets_the_login_from_its_url_and_its_refusals_are_explained() {
    let rig = Rig::start();
    let server = servers::serve(|mut stream| {
        let (mut methods, mut login) = ([0; 4], [0; 12]);
        stream.read_exact(&mut methods).and_then(|()| stream.write_all(&[5, 2]))?;
        stream.read_exact(&mut login)?;
        // The right password leads to a code that SOCKS doesn't have.
        let answer: &[u8] = if login == *b"\x01\x02jo\x07hunt@r2" { &[1, 0, 5, 99, 0, 1] } else { &[1, 1] };
        stream.write_all(answer).and_then(|()| stream.read_to_end(&mut Vec::new())).map(drop)
    });
    for (password, code, why) in
        [("hunt%40r2", 7, "through the proxy"), ("hunter3", 2, "user name and password")]
    {
        let mut command = rig.tunnel(&format!("-vv forward --target {TARGET} -L 0:db.internal:80"));
        command.env("HTTP_PROXY", format!("socks5://jo:{password}@{}", server.addr()));
        assert!(!command.run().exits(code, &[why]).stderr.contains("hunt"));
    }
    assert!(rig.sim.calls().is_empty());
}
