//! Systems and arguments that don't allow `--transparent`.

use std::fs;
use std::os::unix::process::CommandExt;

use harness::Run;
use harness::island::{SHARED, bind, shared_binary};
use harness::programs::program;
use nix::libc;
use ssm_sim::TARGET;

use super::{ROUTES, Site};

#[test]
fn routes_that_are_missing_or_local_are_refused_before_any_call() {
    let site = Site::start();
    site.exec("").arg("true").run().exits(255, &["--route"]);
    for route in ["127.0.0.1", "localhost", "169.254.169.254", "::1"] {
        site.exec(&format!("--route {route}")).arg("true").run().exits(255, &[route, "-L"]);
    }
    assert!(site.rig.sim.calls().is_empty());
}

#[test]
fn a_plain_user_is_told_that_only_exec_needs_no_rights() {
    let site = Site::start();
    let forward = site.tunnel(&format!("forward --target {TARGET} --transparent {ROUTES}")).run();
    forward.exits(6, &["right to administer", "NET_ADMIN", "exec --transparent"]);
    assert!(site.rig.sim.calls().is_empty());

    let report = site.tunnel("doctor --transparent").run().succeeds().text();
    assert!(report.starts_with("ok    transparent  it works for `exec`, but not for `forward`"), "{report}");
    let before = site.network_state();
    let report = site.rig.tunnel("doctor --transparent").run().succeeds().text();
    assert!(report.contains("`forward` and `up` have the right"), "{report}");
    assert_eq!(site.network_state(), before);
}

/// The filter refuses `unshare`, as Docker's default profile does.
#[test]
fn a_containers_seccomp_filter_is_named() {
    let site = Site::start();
    let instruction = |code: u32, skipped, k| libc::sock_filter { code: code as u16, jt: 0, jf: skipped, k };
    let filter = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_unshare as u32),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filtered = |mut command: std::process::Command| {
        // SAFETY: the closure makes two system calls, with a program that outlives them.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(move || {
                let program =
                    libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
                nix::sys::prctl::set_no_new_privs()?;
                nix::errno::Errno::result(libc::prctl(
                    libc::PR_SET_SECCOMP,
                    libc::SECCOMP_MODE_FILTER,
                    &program,
                ))?;
                Ok(())
            })
        };
        command
    };
    filtered(site.exec(ROUTES)).arg("true").run().exits(255, &["seccomp", "Docker", "use -D"]);
    assert!(site.rig.sim.calls().is_empty());
    let report = filtered(site.tunnel("doctor --transparent")).run().exits(6, &[]).text();
    assert!(report.starts_with("FAIL  transparent") && report.contains("Docker"), "{report}");
}

/// No test machine is sure to have AppArmor. So its setting is a plain file, and what refuses the namespace is the
/// kernel's rule for a user who has no id.
#[test]
fn ubuntus_setting_gets_the_command_that_adds_a_profile() {
    let site = Site::start();
    let settings = format!("{SHARED}/kernel");
    fs::create_dir(&settings).unwrap();
    fs::write(format!("{settings}/apparmor_restrict_unprivileged_userns"), "1\n").unwrap();
    bind(settings.as_ref(), "/proc/sys/kernel".as_ref());
    let mut exec = site.rig.command(program("unshare"));
    exec.current_dir("/").env("HOME", "/").arg("--user").arg(shared_binary());
    let profile =
        format!("profile ssm-tunnel \"{}\" flags=(unconfined) {{ userns, }}", shared_binary().display());
    exec.args(site.exec(ROUTES).get_args()).arg("true").run().exits(255, &["AppArmor", "use -D", &profile]);
}

#[test]
fn a_limit_of_no_namespaces_is_named() {
    let site = Site::start();
    let script = r#"echo 0 >/proc/sys/user/max_net_namespaces && exec "$@""#;
    let mut exec = site.rig.command(program("unshare"));
    exec.current_dir("/").env("HOME", "/").args(["--map-root-user", "sh", "-c", script, "sh"]);
    exec.arg(shared_binary()).args(site.exec(ROUTES).get_args());
    exec.arg("true").run().exits(255, &["no more namespaces", "max_net_namespaces"]);
}
