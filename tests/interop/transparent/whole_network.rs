//! `forward --transparent` and `up`, for every program on the laptop.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};

use harness::island::{AWS_ADDRESS, INTERNET_PORT, LAPTOP, ROUTER};
use harness::programs::program;
use harness::{Run, Signal, assert_echoes, assert_reset, eventually};
use ssm_sim::{Options, TARGET, servers};

use super::{ROUTES, Site};

const REACHES_ROUTED_HOSTS: &str = "
    for family in AF_INET, AF_INET6:
        assert greeting('db.corp.internal', 5432, family) == 'db.corp.internal'
    for host in '10.0.1.5', 'fd00:1::5':
        assert greeting(host, 80) == host";

/// A count of the packets of some kind that reach the router.
struct Tally<'a>(&'a Site);

impl<'a> Tally<'a> {
    fn of(site: &'a Site, condition: &str) -> Self {
        let tally = Self(site);
        let chain = format!("chain in {{ type filter hook prerouting priority -500; {condition} counter; }}");
        tally.nft(&format!("table ip tally {{ {chain}; }}"));
        tally
    }

    #[track_caller]
    fn assert_none(&self) {
        let rules = self.nft("list ruleset");
        assert!(rules.contains("packets 0 "), "{rules}");
    }

    fn nft(&self, words: &str) -> String {
        let mut nft = self.0.rig.command(program("nft"));
        self.0.island.internet.network.run(|| nft.arg(words).run().succeeds().text())
    }
}

#[test]
fn every_user_reaches_routed_hosts_until_a_kill_which_leaves_nothing() {
    let site = Site::start();
    let before = site.network_state();
    for signal in [Signal::SIGKILL, Signal::SIGTERM] {
        let mut forward = site.forward(ROUTES);
        site.python(REACHES_ROUTED_HOSTS).run().succeeds();
        let script = "
            assert greeting('www.example.com', 7000) == 'internet'
            assert failure(send_udp, '203.0.113.7', 7000) is None
            assert failure(send_udp, '10.0.1.5', 7000) == failure(send_udp, address('db.corp.internal'), 7000) == 'EPERM'
            servers = [connect(host, 7000) for host in ('db.corp.internal', '10.0.1.5', 'fd00:1::5') * 5]
            for server in servers:
                server.recv(100)
            print('paused', flush=True)
            for server in servers:
                assert failure(server.recv, 100) == 'ECONNRESET'";
        let mut client = site.python(script).start();
        assert_eq!(client.stdout_line(), "paused");
        forward.signal(signal);
        client.wait().succeeds();
        forward.wait();
        site.assert_nothing_routed_left();
        assert_eq!(site.network_state(), before);
    }
    let script = "
        assert failure(address, 'db.corp.internal') == 'UNKNOWN'
        assert greeting('www.example.com', 7000) == greeting('10.0.1.5', 7000) == 'internet'";
    site.python(script).run().succeeds();
}

#[test]
fn a_socket_that_is_tied_to_an_interface_keeps_its_other_queries_and_sends_out_nothing_routed() {
    let site = Site::start();
    let _forward = site.forward("--route db.*.internal --route 10.0.0.0/16");
    let routed = Tally::of(&site, "ip daddr { 127.0.0.0/8, 248.0.0.0/8, 10.0.0.0/16 }");
    // Only a socket that is tied to the interface can now reach the server.
    site.island.laptop.ip(&format!("route add {ROUTER} dev lo"));
    let script = format!(
        "
        def ask(name):
            client = socket.socket(type=socket.SOCK_DGRAM)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'eth0')
            labels = b''.join(bytes([len(label)]) + label for label in name.split(b'.'))
            client.sendto(bytes([0, 1, 1, 0, 0, 1] + [0] * 6) + labels + bytes([0, 0, 1, 0, 1]), ('{ROUTER}', 53))
            return client
        assert failure(ask, b'db.corp.internal') == 'EPERM'
        assert ask(b'www.example.com').recv(100).endswith(bytes([203, 0, 113, 7]))
        # These are another tunnel's, which has ended.
        assert failure(send_udp, '248.4.0.1', 7000) == 'EPERM'"
    );
    site.python(&script).run().succeeds();
    routed.assert_none();
    site.assert_nothing_routed_left();
}

#[test]
fn a_firewall_that_stops_redirected_connections_is_named_with_a_rule_that_mends_it() {
    let site = Site::start();
    let nft = |words| site.rig.command(program("nft")).arg(words).run().succeeds();
    nft("table inet wall { chain out { type filter hook output priority 0; policy drop; oif lo accept; }; }");
    let before = site.network_state();
    let forward = format!("forward --target {TARGET} --transparent {ROUTES}");
    site.rig.tunnel(&forward).run().exits(6, &["firewall", "ct status dnat"]);
    assert_eq!(site.network_state(), before);

    nft("add rule inet wall out ct status dnat accept");
    let _forward = site.forward(ROUTES);
    site.python(REACHES_ROUTED_HOSTS).run().succeeds();
}

#[test]
fn a_rerun_straight_after_a_kill_starts() {
    let site = Site::start();
    let mut runs = vec![site.forward(ROUTES)];
    for _ in 0..8 {
        runs.last_mut().unwrap().kill();
        runs.push(site.forward(ROUTES));
    }
    site.python(REACHES_ROUTED_HOSTS).run().succeeds();
}

/// Every connection here has the same source port, so the kernel could take each for the one before it.
#[test]
fn a_connection_never_follows_one_from_before_the_start_or_from_an_earlier_run() {
    let site = Site::start();
    // Another program's rules, such as Docker's, keep the kernel tracking before the start and after the end.
    let tracks = "table ip other { chain out { type nat hook postrouting priority 100; ip saddr 172.17.0.0/16 masquerade; }; }";
    site.rig.command(program("nft")).arg(tracks).run().succeeds();
    let blackhole =
        |verb| site.island.internet.network.ip(&format!("route {verb} blackhole 10.0.1.0/24 table local"));
    let script = "
        def dial(host):
            client = socket.socket()
            client.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_SYNCNT, 1)
            client.bind(('', 40000))
            client.setblocking(False)
            client.connect_ex((host, 7000))
            client.setblocking(True)
            return client
        dial('10.0.1.5').close()
        dial('10.0.1.6').close()
        peer = socket.socket()
        peer.setblocking(False)
        peer.connect_ex(('10.0.1.6', 7000))
        pause()
        # The kernel can't track a host apart that the machine was talking to, but nothing may get out to it.
        assert failure(dial('10.0.1.6').recv, 100) == 'ETIMEDOUT'
        for expected in b'10.0.1.5\\n', b'10.0.1.5\\n', b'internet\\n':
            with dial('10.0.1.5') as client:
                assert client.recv(100) == expected
                pause()";
    blackhole("add");
    let mut client = site.python(script).start();
    let mut input = client.take_stdin();
    assert_eq!(client.stdout_line(), "paused");
    let mut go_on = || {
        input.write_all(b"\n").unwrap();
        assert_eq!(client.stdout_line(), "paused");
    };
    let mut first = site.forward(ROUTES);
    blackhole("delete");
    go_on();
    first.kill();
    let mut second = site.forward(ROUTES);
    go_on();
    site.assert_nothing_routed_left();
    second.kill();
    second.wait();
    go_on();
}

#[test]
fn a_namespace_with_no_routes_is_given_them_for_as_long_as_it_needs_them() {
    let site = Site::start();
    site.island.laptop.ip("link delete eth0");
    harness::island::replace_file("/etc/resolv.conf", "nameserver 127.0.0.11\n");
    let before = site.network_state();
    let mut forward = site.forward(ROUTES);
    site.python(REACHES_ROUTED_HOSTS).run().succeeds();

    // Once the machine is online, its own traffic to a routed range must take its own way.
    site.island.laptop.ip("route add default dev lo");
    let has_our_route = || site.island.laptop.ip("route show 10.0.0.0/16").contains("ssm-tunnel");
    eventually("the route to go", || (!has_our_route()).then_some(()));
    site.python(REACHES_ROUTED_HOSTS).run().succeeds();
    site.island.laptop.ip("route delete default dev lo");
    forward.kill();
    forward.wait();
    assert_eq!(site.network_state(), before);
}

#[test]
fn a_sidecar_needs_only_net_admin_and_keeps_dockers_resolver() {
    let site = Site::start();
    // Docker's server is on a free port of 127.0.0.11, and a rule sends port 53 there.
    let rules = format!(
        "table ip nat {{ chain output {{ type nat hook output priority -100; \
         ip daddr 127.0.0.11 udp dport 53 dnat to {ROUTER}:53; }}; \
         chain postrouting {{ type nat hook postrouting priority 100; oif eth0 masquerade; }}; }}"
    );
    site.rig.command(program("nft")).arg(rules).run().succeeds();
    fs::write("/proc/sys/net/ipv4/conf/all/route_localnet", "1").unwrap();
    harness::island::replace_file("/etc/resolv.conf", "nameserver 127.0.0.11\noptions ndots:0\n");
    harness::island::bind("/dev/null".as_ref(), "/dev/net/tun".as_ref());

    let mut sidecar = site.rig.command(program("setpriv"));
    sidecar
        .args(["--bounding-set=-all,+net_admin", "--"])
        .arg(harness::island::shared_binary())
        .current_dir("/");
    sidecar.env("HOME", "/").args([
        "forward",
        "--target",
        TARGET,
        "--transparent",
        "--route",
        "*.corp.internal",
    ]);
    let sidecar = sidecar.start();
    sidecar.wait_for_stderr("Forwarding");
    let script = "
        assert greeting('db.corp.internal', 80) == 'db.corp.internal'
        assert greeting('www.example.com', 7000) == 'internet'";
    site.python(script).run().succeeds();
    site.assert_nothing_routed_left();

    let no_ipv6 = format!("forward --target {TARGET} --transparent --route fd00:1::/64");
    site.rig.tunnel(&no_ipv6).run().exits(6, &["no route to fd00:1::/64", "/dev/net/tun"]);
}

#[test]
fn our_own_way_to_aws_is_not_routed_although_its_name_and_its_address_match() {
    const ENDPOINT: &str = "ssm.sim.test";
    let mut site = Site::with(Options { tls: true, host: ENDPOINT.into(), ..Options::default() });
    let address = SocketAddr::from((AWS_ADDRESS, site.rig.sim.addr().port()));
    site.island.laptop.ip(&format!("address add {} dev lo", address.ip()));
    site.island.laptop.expose_on(TcpListener::bind(address).unwrap(), site.rig.sim.addr());
    site.add_host("db.sim.test", super::greeter("rds"));

    let _forward = site.forward("--route *.sim.test --route 0.0.0.0/0");
    let script = "
        assert greeting('db.sim.test', 5432) == 'rds'
        assert greeting('10.0.1.5', 80) == '10.0.1.5'
        assert failure(connect, 'localhost', 9) == 'ECONNREFUSED'";
    site.python(script).run().succeeds();
    assert_eq!(site.audited(), ["db.sim.test 5432", "10.0.1.5 80"]);
}

#[test]
fn connections_that_were_open_before_it_started_or_that_come_from_a_routed_range_are_left_alone() {
    let site = Site::start();
    let mut earlier = TcpStream::connect(("10.0.1.5", INTERNET_PORT)).unwrap();
    earlier.read_exact(&mut [0; "internet\n".len()]).unwrap();
    let _forward = site.forward(ROUTES);
    assert_echoes(&earlier, b"still here");

    let echo = servers::echo();
    site.island.laptop.expose_on(TcpListener::bind((LAPTOP, 22)).unwrap(), echo.addr());
    site.island.internet.network.ip("address add 10.0.7.7/32 dev lo");
    site.island.internet.network.ip(&format!("route add {LAPTOP} dev eth0 src 10.0.7.7"));
    let inward = site.island.internet.network.run(|| TcpStream::connect((LAPTOP, 22)).unwrap());
    assert_eq!(inward.local_addr().unwrap().ip().to_string(), "10.0.7.7");
    assert_echoes(&inward, b"welcome");
    assert!(site.audited().is_empty());
}

#[test]
fn what_a_client_writes_on_a_connection_that_the_kernel_has_forgotten_is_not_sent_out() {
    let mut site = Site::start();
    site.add_host("10.0.1.6", servers::serve(|_| Ok(())));
    let _forward = site.forward(ROUTES);
    for state in ["fin_wait", "close_wait"] {
        fs::write(format!("/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_{state}"), "1").unwrap();
    }
    let sent_out = Tally::of(&site, "ip daddr 10.0.1.6");

    let mut client = TcpStream::connect("10.0.1.6:80").unwrap();
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
    let is_tracked = || site.rig.command(program("conntrack")).arg("-L").run().text().contains("10.0.1.6");
    eventually("the kernel to forget it", || (!is_tracked()).then_some(()));
    client.write_all(b"secret").unwrap();
    eventually("a reset", || client.write_all(b"secret").err());
    sent_out.assert_none();
}

/// The kernel forgets one that is silent for a minute, so this looks for the timer that breaks the silence.
#[test]
fn a_half_closed_connection_is_kept_known_to_the_kernel() {
    let site = Site::start();
    let _forward = site.forward(ROUTES);
    let mut client = TcpStream::connect("db.corp.internal:80").unwrap();
    client.read_exact(&mut [0]).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    let seconds: u32 = eventually("the timer", || {
        let sockets = site.rig.command(program("ss")).args(["-Hto", "state", "close-wait"]).run().text();
        sockets.split_once("keepalive,")?.1.split_once("sec")?.0.parse().ok()
    });
    assert!(seconds <= 30);
}

#[test]
fn a_slow_reader_gets_its_whole_reply_or_a_reset_and_never_waits_for_ever() {
    const SIZE: usize = 500_000;
    let mut site = Site::start();
    site.add_host("file.corp.internal", servers::serve(|mut client| client.write_all(&[7; SIZE])));
    for signal in [None, Some(Signal::SIGTERM), Some(Signal::SIGKILL)] {
        let mut forward = site.forward(ROUTES);
        let script = "
            client = socket.socket()
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 100_000)
            client.connect(('file.corp.internal', 80))
            pause()
            print(failure(lambda: print(len(client.makefile('rb').read()))) or 'closed')";
        let mut client = site.python(script).start();
        assert_eq!(client.stdout_line(), "paused");
        eventually("the whole reply to wait in the kernel", || {
            let sockets = site.rig.command(program("ss")).args(["-Ht", "state", "fin-wait-1"]).run().text();
            sockets.lines().next().map(drop)
        });
        if let Some(signal) = signal {
            forward.signal(signal);
            forward.wait();
        }
        drop(client.take_stdin());
        let expected = if signal.is_some() { "ECONNRESET\n".into() } else { format!("{SIZE}\nclosed\n") };
        assert_eq!(client.wait().succeeds().text(), expected);
    }
}

#[test]
fn a_thousand_routes_are_all_in_force() {
    let mut site = Site::start();
    site.add_host("10.3.231.1", super::greeter("last"));
    let routes: String = (0..1000).map(|it| format!("--route 10.{}.{}.0/24 ", it / 256, it % 256)).collect();
    let _forward = site.forward(&routes);
    site.python("assert greeting('10.3.231.1', 7000) == 'last'").run().succeeds();
}

#[test]
fn other_machines_get_nothing_even_through_a_laptop_that_forwards_and_opens_its_loopback() {
    let site = Site::start();
    let _forward = site.forward(ROUTES);
    let neighbour = &site.island.internet.network;
    neighbour.ip("route delete local default dev lo");
    neighbour.ip("route flush table local root 127.0.0.0/8");
    neighbour.ip(&format!("route add default via {LAPTOP}"));
    let open_up = || fs::write("/proc/sys/net/ipv4/conf/all/route_localnet", "1").unwrap();
    neighbour.run(open_up);
    open_up();
    fs::write("/proc/sys/net/ipv4/ip_forward", "1").unwrap();
    site.island.laptop.ip("route add prohibit 10.0.0.0/16");
    assert!(neighbour.run(|| TcpStream::connect("10.0.1.5:80")).is_err());

    let sockets = site.rig.command(program("ss")).args(["-Hlntup", "-4"]).run().succeeds().text();
    let ours: Vec<_> = sockets.lines().filter(|line| line.contains("ssm-tunnel")).collect();
    assert_eq!(ours.len(), 3, "{sockets}");
    let asker = neighbour.run(|| UdpSocket::bind((ROUTER, 0)).unwrap());
    for line in ours {
        let address: SocketAddr = line.split_whitespace().nth(4).unwrap().parse().unwrap();
        assert_eq!(address.ip(), Ipv4Addr::LOCALHOST);
        if line.starts_with("udp") {
            asker
                .send_to(b"\0\x01\x01\0\0\x01\0\0\0\0\0\0\x02db\x04corp\x08internal\0\0\x01\0\x01", address)
                .unwrap();
        } else if let Ok(client) = neighbour.run(|| TcpStream::connect(address)) {
            assert_eq!(assert_reset(&client), b"");
        }
    }
    // Queries are answered in order, so any answer to the neighbour's has been sent by now.
    site.python("address('db.corp.internal')").run().succeeds();
    asker.set_nonblocking(true).unwrap();
    assert!(asker.recv(&mut [0; 512]).is_err());
    assert!(site.audited().is_empty());
}

#[test]
fn saved_tunnels_run_side_by_side_in_the_background_unless_they_share_a_host() {
    let site = Site::start();
    let before = site.network_state();
    let tunnel = |name, route| {
        format!("[tunnels.{name}]\ntarget = '{TARGET}'\ntransparent = true\nroute = '{route}'\n")
    };
    let file = [tunnel("db", "db.corp.internal"), tunnel("cache", "cache.corp.internal")].concat();
    site.rig.write("tunnels.toml", file);
    std::os::unix::fs::chown(site.rig.home(), Some(0), None).unwrap();
    harness::copy::set_mode(site.rig.home(), 0o755);
    let script = "
        for host in 'db.corp.internal', 'cache.corp.internal':
            assert greeting(host, 80) == host
        assert greeting('www.example.com', 7000) == 'internet'";
    for flags in ["", "", "--restart"] {
        site.rig.tunnel(&format!("up --all --detach --config tunnels.toml {flags}")).run().succeeds();
        site.python(script).run().succeeds();
    }
    site.assert_nothing_routed_left();
    let status = &site.rig.status()[1];
    assert_eq!(status["forwards"][0]["transparent"]["routes"][0], "db.corp.internal");
    assert_eq!(status["destinations"][0]["host"], "db.corp.internal");

    let overlapping = format!("forward --target {TARGET} --transparent --route *.corp.internal");
    site.rig
        .tunnel(&overlapping)
        .run()
        .exits(6, &["can't route *.corp.internal", "another transparent tunnel"]);

    site.rig.tunnel("stop db").run().succeeds();
    let script = "
        assert failure(address, 'db.corp.internal') == 'UNKNOWN'
        assert greeting('cache.corp.internal', 80) == 'cache.corp.internal'";
    site.python(script).run().succeeds();
    site.rig.tunnel("stop cache").run().succeeds();
    assert_eq!(site.network_state(), before);
}
