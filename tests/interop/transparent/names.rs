//! What becomes of names and made-up addresses, under `exec` and for a whole network alike.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use harness::island::{ROUTER, SHARED, bind, replace_file};
use harness::programs::{program, unpacked};
use harness::{Process, Run, eventually, resident_bytes};
use ssm_sim::TARGET;

use super::{ROUTES, Site, python};

/// Runs a script under `exec`, and then beside `forward`.
#[track_caller]
fn in_both_modes(site: &Site, script: &str, prepare: impl Fn(&mut Command) -> &mut Command) {
    prepare(site.exec(ROUTES).args(python(script))).run().succeeds();
    site.assert_nothing_routed_left();
    let mut forward = site.forward(ROUTES);
    prepare(&mut site.python(script)).run().succeeds();
    site.assert_nothing_routed_left();
    forward.stop().succeeds();
}

#[test]
fn no_kind_of_query_for_a_routed_host_leaves_and_others_get_their_own_servers_answer() {
    let site = Site::start();
    let script = format!(
        "
        def dig(*words):
            return subprocess.run(['dig', '+short', '+tries=1', *words], capture_output=True, text=True).stdout.strip()
        made_up = address('db.corp.internal')
        for way in ['+notcp'], ['+tcp'], ['@203.0.113.53'], ['@203.0.113.53', '+tcp'], ['@127.0.0.53'], ['@::1']:
            assert dig('dB.corP.internal', *way) == made_up, way
        for kind in 'SRV', 'TXT', 'HTTPS', 'ANY', 'TYPE65280':
            assert dig('_mongodb._tcp.db.corp.internal', kind) == ''
        assert dig(r'a\\.b\\032c.corp.internal') == ''
        assert dig('-x', made_up) == dig('-x', address('db.corp.internal', AF_INET6)) == 'db.corp.internal.'
        assert dig('-x', '10.0.1.5') == dig('-x', 'fd00:1::5') == ''
        for length in range(1, 240):
            name = '.'.join(['x' * 59] * ((length - 1) // 60) + ['y' * ((length - 1) % 60 + 1)]) + '.Corp.internaL'
            assert address(name).startswith('248.'), name
        assert dig('www.example.com') == dig('+tcp', '@{ROUTER}', 'www.example.com') == '203.0.113.7'
        assert '203.0.113.7' not in dig('@203.0.113.53', 'www.example.com')
        # With so many dots needed, as in a pod, the search domain is tried first.
        os.environ['RES_OPTIONS'] = 'ndots:5'
        assert made_up in subprocess.check_output(['getent', 'ahostsv4', 'db.corp.internal'], text=True)"
    );
    in_both_modes(&site, &script, |command| command);
}

/// The kernel remembers each port's last flow, and there are only 100 ports here.
#[test]
fn a_query_never_follows_an_earlier_one_from_the_same_port() {
    let site = Site::start();
    let script = "
        for turn in range(300):
            assert address(f'{turn}.example.com') == '203.0.113.7'
            assert address(f'{turn}.corp.internal').startswith('248.')";
    let narrow = "echo 40000 40099 >/proc/sys/net/ipv4/ip_local_port_range && exec \"$@\"";
    let mut exec =
        site.rig.tunnel(&format!("exec --target {TARGET} --transparent {ROUTES} -- sh -c '{narrow}' sh"));
    exec.args(python(script)).run().succeeds();

    // Another program's rules, such as Docker's, keep the kernel tracking before the start and after the end.
    let rules = "table ip other { chain out { type nat hook postrouting priority 100; ip saddr 172.17.0.0/16 masquerade; }; }";
    site.rig.command(program("nft")).arg(rules).run().succeeds();
    fs::write("/proc/sys/net/ipv4/ip_local_port_range", "40000 40099").unwrap();
    let public = "for turn in range(300): assert address('www.example.com') == '203.0.113.7'";
    site.python(public).run().succeeds();
    let mut forward = site.forward(ROUTES);
    site.python(script).run().succeeds();
    forward.kill();
    forward.wait();
    site.python(public).run().succeeds();
    site.assert_nothing_routed_left();
}

#[test]
fn nscd_sends_no_routed_name_out() {
    let site = Site::start();
    let config =
        site.rig.write("nscd.conf", "enable-cache hosts yes\nshared hosts yes\npersistent hosts no\n");
    fs::create_dir("/run/nscd").unwrap();
    let _nscd = site.rig.command(unpacked("usr/sbin/nscd")).args(["--foreground", "-f"]).arg(config).start();
    eventually("nscd", || Path::new("/run/nscd/socket").exists().then_some(()));
    // Only the daemon, which read the settings earlier, can resolve a name now.
    site.python("address('www.example.com')").run().succeeds();
    harness::island::own_mounts();
    replace_file("/etc/nsswitch.conf", "passwd: files\nhosts: files\n");
    site.python("address('through-nscd.example.com')").run().succeeds();
    replace_file("/etc/nsswitch.conf", "passwd: files\nhosts: files dns\n");

    let script = "
        assert greeting('db.corp.internal', 80) == 'db.corp.internal'
        assert greeting('www.example.com', 7000) == 'internet'";
    in_both_modes(&site, script, |command| command);
    // The daemon has kept no made-up address.
    site.python("assert failure(address, 'db.corp.internal') == 'UNKNOWN'").run().succeeds();
}

#[test]
fn systemd_resolved_sends_no_routed_name_out() {
    let site = Site::start();
    let _resolved = start_resolved(&site);
    let libraries = format!("{SHARED}/lib");
    fs::create_dir(&libraries).unwrap();
    bind(&unpacked(&format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH)), libraries.as_ref());
    let resolves = |script: &str| site.python(script).env("LD_LIBRARY_PATH", &libraries).run();
    replace_file("/etc/nsswitch.conf", "passwd: files\nhosts: files resolve\n");
    eventually("the daemon to answer", || resolves("address('www.example.com')").code.filter(|&it| it == 0));

    replace_file("/etc/nsswitch.conf", "passwd: files\nhosts: files resolve [!UNAVAIL=return] dns\n");
    let script = "
        for family in AF_INET, AF_INET6:
            assert greeting('db.corp.internal', 80, family) == 'db.corp.internal'
        assert greeting(f'{os.getpid()}.example.com', 7000) == 'internet'
        assert subprocess.check_output(['dig', '+short', f'stub-{os.getpid()}.example.com']) == b'203.0.113.7\\n'";
    in_both_modes(&site, script, |command| command.env("LD_LIBRARY_PATH", &libraries));
    resolves("assert failure(address, 'db.corp.internal') == 'UNKNOWN'").succeeds();
}

/// Starts the daemon as a laptop has it, with its stub in `resolv.conf` and the router as the server of its link.
fn start_resolved(site: &Site) -> Process {
    let accounts = fs::read_to_string("/etc/passwd").unwrap();
    replace_file("/etc/passwd", &(accounts + "systemd-resolve:x:61011:61011::/:/bin/false\n"));
    replace_file("/etc/resolv.conf", "nameserver 127.0.0.53\noptions edns0 trust-ad\n");
    let link = site.island.laptop.ip("-oneline link show eth0");
    let index = link.split(':').next().unwrap();
    fs::create_dir_all("/run/systemd/resolved.conf.d").unwrap();
    let settings = format!("[Resolve]\nDNS={ROUTER}%{index}\nFallbackDNS=\nLLMNR=no\nMulticastDNS=no\n");
    fs::write("/run/systemd/resolved.conf.d/island.conf", settings).unwrap();
    let libraries = unpacked(&format!("usr/lib/{}-linux-gnu/systemd", std::env::consts::ARCH));
    site.rig.command(unpacked("lib/systemd/systemd-resolved")).env("LD_LIBRARY_PATH", libraries).start()
}

#[test]
fn a_made_up_address_that_is_stale_or_given_to_a_proxy_is_never_dialled() {
    let site = Site::start();
    let earlier =
        site.exec(ROUTES).args(python("print(address('db.corp.internal'))")).run().succeeds().text();
    let earlier = earlier.trim();
    let script = format!(
        "
        address('cache.corp.internal')
        assert failure(greeting, '{earlier}', 7000) == 'ECONNRESET'
        # These are of another tunnel of a command's, and of one in a run inside this one.
        for other in '248.37.1.1', '248.64.1.1':
            assert failure(connect, other, 7000) == 'ECONNREFUSED'
        assert address('db.corp.internal') == '{earlier}'
        assert greeting('{earlier}', 7000) == 'db.corp.internal'"
    );
    site.exec(ROUTES).args(python(&script)).run().exits(0, &["has not given out"]);

    let mut curl = site.exec(&format!("{ROUTES} -D 0"));
    curl.args(["curl", "--silent", "--proxy", "socks5://{host}:{port}", "http://db.corp.internal:7000"]);
    curl.run().exits(97, &["a transparent tunnel made up"]);
    site.assert_nothing_routed_left();
}

#[test]
fn a_hosts_file_does_not_send_a_command_to_another_server() {
    let site = Site::start();
    replace_file("/etc/hosts", "127.0.0.1 localhost db.corp.internal\n");
    let script = "
        assert greeting('db.corp.internal', 80) == 'db.corp.internal'
        assert address('localhost') == '127.0.0.1'";
    site.exec(ROUTES).args(python(script)).run().succeeds();
    site.forward(ROUTES).stop().exits(0, &["/etc/hosts has an address for db.corp.internal"]);
}

#[test]
fn a_command_is_covered_again_when_the_hosts_file_is_replaced_or_nscd_starts() {
    let site = Site::start();
    let etc = Path::new(SHARED).join("etc");
    fs::create_dir(&etc).unwrap();
    for name in ["resolv.conf", "nsswitch.conf", "passwd", "ld.so.cache"] {
        fs::copy(Path::new("/etc").join(name), etc.join(name)).unwrap();
    }
    fs::write(etc.join("hosts"), "203.0.113.7 db.corp.internal\n").unwrap();
    bind(&etc, "/etc".as_ref());
    let script = "
        pause()
        while 'corp' in (hosts := open('/etc/hosts').read()) or os.listdir('/run/nscd'):
            time.sleep(0.01)
        assert 'edited' in hosts
        assert greeting('db.corp.internal', 7000) == 'db.corp.internal'";
    let mut exec = site.exec(ROUTES).args(python(script)).start();
    assert_eq!(exec.stdout_line(), "paused");
    fs::write("/etc/hosts.new", "203.0.113.7 db.corp.internal edited\n").unwrap();
    fs::rename("/etc/hosts.new", "/etc/hosts").unwrap();
    fs::create_dir_all("/run/nscd/socket").unwrap();
    drop(exec.take_stdin());
    assert_eq!(exec.wait().succeeds().stderr, "");
}

#[test]
fn queries_that_a_server_never_answers_hold_up_no_others_and_one_that_half_closes_is_answered() {
    let site = Site::start();
    site.island.internet.network.ip("route add blackhole 198.51.100.53 table local");
    let script = format!(
        "
        query = b'\\0\\1\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\3www\\7example\\3com\\0\\0\\1\\0\\1'
        os.environ['RES_OPTIONS'] = 'timeout:8 attempts:1'
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            for turn in range(600):
                client.sendto(query, ('198.51.100.53', 53))
                if turn % 20 == 0:
                    assert address('www.example.com') == '203.0.113.7'
        with connect('{ROUTER}', 53) as server:
            server.sendall(len(query).to_bytes(2, 'big') + query)
            server.shutdown(socket.SHUT_WR)
            assert server.makefile('rb').read().endswith(bytes([203, 0, 113, 7]))"
    );
    in_both_modes(&site, &script, |command| command);
}

#[test]
fn names_that_systemd_resolved_would_multicast_are_refused_for_a_whole_network() {
    let site = Site::start();
    replace_file("/etc/nsswitch.conf", "passwd: files\nhosts: files resolve [!UNAVAIL=return] dns\n");
    for (route, name) in [("*.corp.local", "db.corp.local"), ("db", "db")] {
        let forward = format!("forward --target {TARGET} --transparent --route {route}");
        site.rig.tunnel(&forward).run().exits(2, &[route, "systemd-resolved", "exec --transparent"]);
        let script = format!("assert address('{name}').startswith('248.')");
        site.exec(&format!("--route {route}")).args(python(&script)).run().succeeds();
    }
}

#[test]
fn a_routed_search_domain_takes_neither_public_names_nor_this_machines_own() {
    let site = Site::start();
    nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWUTS).unwrap();
    fs::write("/proc/sys/kernel/hostname", "laptop.corp.internal").unwrap();
    replace_file("/etc/hosts", "127.0.1.1 laptop.corp.internal\n");
    replace_file("/etc/resolv.conf", &format!("nameserver {ROUTER}\nsearch corp.internal\n"));
    let script = "
        assert greeting('db', 80) == greeting('db.corp.internal', 80) == 'db.corp.internal'
        assert greeting('www.example.com', 7000) == 'internet'
        assert failure(address, 'www.example.com', AF_INET6) == 'UNKNOWN'
        assert address(socket.gethostname()) == '127.0.1.1'";
    in_both_modes(&site, script, |command| command);

    replace_file(
        "/etc/resolv.conf",
        &format!("nameserver {ROUTER}\nsearch corp.internal\noptions ndots:5\n"),
    );
    site.exec(ROUTES).arg("true").run().exits(255, &["example.com.corp.internal", "ndots"]);
    site.rig.tunnel(&format!("forward --target {TARGET} --transparent {ROUTES}")).run().exits(2, &["ndots"]);
}

#[test]
fn ten_thousand_names_and_any_bytes_leave_memory_within_its_limit() {
    const LIMIT: usize = 4 << 20;
    let site = Site::start();
    let script = "
        import random
        greeting('db.corp.internal', 80)
        pause()
        names = [f'{number}.{\"x\" * 60}.corp.internal' for number in range(10_000)]
        assert len({address(name) for name in names}) == len(names)
        random.seed(1)
        query = b'\\0\\1\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\2db\\4corp\\10internal\\0\\0\\1\\0\\1'
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            for turn in range(3000):
                damaged = bytes(random.randrange(256) if random.random() < 0.1 else byte for byte in query)
                client.sendto(damaged[: random.randrange(2 * len(query))], ('127.0.0.53', 53))
                if turn % 50 == 0:
                    address('db.corp.internal')
        assert greeting('db.corp.internal', 80) == 'db.corp.internal'
        pause()";
    let mut exec = site.exec(ROUTES).args(python(script)).start();
    let mut input = exec.take_stdin();
    let mut measure = || {
        assert_eq!(exec.stdout_line(), "paused");
        let bytes = resident_bytes(&exec);
        input.write_all(b"\n").unwrap();
        bytes
    };
    let [before, after] = [measure(), measure()];
    assert!(after < before + LIMIT, "{before} bytes grew to {after}");
    exec.wait().succeeds();
    assert_eq!(site.audited().len(), 1);
}
