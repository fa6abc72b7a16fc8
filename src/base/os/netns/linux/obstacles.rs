//! Why a system refuses a namespace or its rules, and what would make it agree.

use std::fs;
use std::io;

use nix::errno::Errno;

use super::own_status;
use crate::base::failure::{Failure, Kind};
use crate::base::os::quote_for_shell;

const PROXY: &str = "use -D for a proxy";

/// The settings that can forbid a user namespace.
#[derive(Default)]
struct Policy {
    /// Ubuntu's rule, which lets the namespace be made and then denies it every capability.
    is_restricted_by_apparmor: bool,
    /// The switch that Debian and Arch add to the kernel.
    is_switched_off: bool,
    has_seccomp_filter: bool,
}

/// Words the failure to make a private namespace.
pub fn explain_creating(error: io::Error) -> Failure {
    let setting = |name: &str| fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap_or_default();
    let policy = Policy {
        is_restricted_by_apparmor: setting("apparmor_restrict_unprivileged_userns").trim() == "1",
        is_switched_off: setting("unprivileged_userns_clone").trim() == "0",
        has_seccomp_filter: own_status("Seccomp").as_deref() == Some("2"),
    };
    let program = std::env::current_exe().unwrap_or_default();
    policy.explain(&error, &program.to_string_lossy())
}

/// Words the failure of a first look at the rules of the namespace that we are in.
pub fn explain_administering(error: io::Error) -> Failure {
    if error.kind() != io::ErrorKind::PermissionDenied {
        return explain_setting_up(error);
    }
    Kind::Bind.because("--transparent for a whole network needs the right to administer it").hint(
        "run this as root, and in a container add the capability NET_ADMIN; `exec --transparent` and -D need neither",
    )
}

/// Words the failure to give a namespace its addresses, sockets or rules.
pub fn explain_setting_up(error: io::Error) -> Failure {
    let failure = Kind::Bind.because(format!("can't set up the network for --transparent: {error}"));
    match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::EOPNOTSUPP | Errno::EPROTONOSUPPORT | Errno::EINVAL | Errno::ENOENT) => failure.hint(format!(
            "it needs Linux 5.13 or later, with nftables, its NAT and its log, and connection tracking with zones; or {PROXY}"
        )),
        _ => failure.hint(PROXY),
    }
}

impl Policy {
    fn explain(&self, error: &io::Error, program: &str) -> Failure {
        let is_denied = error.kind() == io::ErrorKind::PermissionDenied;
        let failure = |why: &str, fix: &str| {
            Kind::Bind
                .because(format!("can't make a network namespace for --transparent: {why}"))
                .hint(format!("{PROXY}, or {fix}"))
        };
        // A container's filter refuses before AppArmor is asked.
        if is_denied && self.has_seccomp_filter {
            failure(
                "a seccomp filter forbids it, as Docker's default profile does",
                "give the container the capability NET_ADMIN and run `forward --transparent` in it",
            )
        } else if is_denied && self.is_switched_off {
            failure(
                "user namespaces are switched off",
                "run `sudo sysctl kernel.unprivileged_userns_clone=1`",
            )
        } else if is_denied && self.is_restricted_by_apparmor {
            failure(
                "AppArmor allows user namespaces only to programs with a profile, as on Ubuntu 23.10 and later",
                &format!("give this program one:\n  {}", apparmor_fix(program)),
            )
        } else if error.raw_os_error() == Some(Errno::ENOSPC as i32) {
            failure(
                "this system allows no more namespaces",
                "run `sudo sysctl user.max_user_namespaces=10000 user.max_net_namespaces=10000`",
            )
        } else {
            failure(&error.to_string(), "run it outside any chroot or sandbox")
        }
    }
}

/// The command that installs a profile which lets `program` use a user namespace, and confines it in no way.
fn apparmor_fix(program: &str) -> String {
    const FILE: &str = "/etc/apparmor.d/ssm-tunnel";
    let mut literal = String::new();
    for character in program.chars() {
        if "\"\\*?[]{}^@".contains(character) {
            literal.push('\\');
        }
        literal.push(character);
    }
    let profile = format!("abi <abi/4.0>, profile ssm-tunnel \"{literal}\" flags=(unconfined) {{ userns, }}");
    format!(
        "printf '%s\\n' {} | sudo tee {FILE} && sudo apparmor_parser -r {FILE}",
        quote_for_shell(&profile)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_obstacle_is_named_with_its_own_fix_and_the_proxy() {
        let ubuntu = || Policy { is_restricted_by_apparmor: true, ..Policy::default() };
        for (policy, errno, cause, fix) in [
            (ubuntu(), Errno::EACCES, "AppArmor", "apparmor_parser -r"),
            (ubuntu(), Errno::EPERM, "AppArmor", "profile ssm-tunnel \"/opt/a b/\\*\" flags=(unconfined)"),
            (Policy { has_seccomp_filter: true, ..ubuntu() }, Errno::EPERM, "Docker", "NET_ADMIN"),
            (Policy { is_switched_off: true, ..ubuntu() }, Errno::EPERM, "switched off", "userns_clone=1"),
            (ubuntu(), Errno::ENOSPC, "no more namespaces", "max_user_namespaces"),
            (Policy::default(), Errno::EPERM, "not permitted", "chroot"),
        ] {
            let failure = policy.explain(&errno.into(), "/opt/a b/*");
            assert!(failure.message.contains(cause), "{failure:?}");
            let hint = failure.hint.unwrap();
            assert!(hint.contains(fix) && hint.contains("-D"), "{hint}");
        }
    }
}
