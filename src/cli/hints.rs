//! Hints in the command line's terms.

use crate::base::cause::Cause;
use crate::base::os::quote_for_shell;

/// Returns what to try after a failure with this cause.
pub fn for_command_line(cause: &Cause) -> Option<String> {
    let hint = match cause {
        Cause::NoRegion { profiles } => {
            &with_profiles("pass --region, set AWS_REGION, or give the profile a region", profiles.as_deref())
        }
        Cause::NoCredentials { profiles } => &with_profiles(
            "pass --profile, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or see `ssm-tunnel login --help`",
            profiles.as_deref(),
        ),
        Cause::UnknownProfile => "check --profile, AWS_PROFILE, and the files in ~/.aws",
        Cause::NoSsoSession { sessions } if sessions.is_empty() => {
            "set one up with `ssm-tunnel login --start-url URL --sso-region REGION`"
        }
        Cause::NoSsoSession { sessions } => {
            let quoted: Vec<_> = sessions.iter().map(|name| quote_for_shell(name)).collect();
            &format!("pass --sso-session with one of: {}", quoted.join(", "))
        }
        Cause::NoPortForBrowser => "try --use-device-code",
        Cause::UntrustedCertificate => {
            "if your network inspects TLS, pass its certificate with --ca-bundle or AWS_CA_BUNDLE"
        }
        Cause::CertificateNotInBundle => {
            "only that file is trusted; add the issuer's certificate to it, or choose another with --ca-bundle"
        }
        Cause::TlsProxyUnreachable => {
            "that is the proxy in HTTPS_PROXY or HTTP_PROXY; most proxies want an http:// URL, and one with a \
             private certificate needs --ca-bundle"
        }
        Cause::NoSuchNode { listing } => &format!("{listing}; --wait allows a new one time to boot"),
        Cause::NoSuchContainer => {
            "check that the service has a running task with that container; --wait allows a new one time to boot"
        }
        Cause::NodeOffline => {
            "check that it is running, and that its SSM agent is; --wait allows it time to boot"
        }
        Cause::NodeNotConnected => {
            "check the id and the region, and that its SSM agent is running; --wait allows it time to boot"
        }
        Cause::InstanceNotRunning => "check the target and the region; --wait allows it time to boot",
        Cause::TaskNotRunning => "--wait allows a new task time to start",
        Cause::SeveralNodes => "name one by its id, or pass --any if any of them will do",
        Cause::NoSuchDatabase => "check the name, the region and the profile",
        Cause::LoginNeedsUser => "--rds-login goes with --rds-user",
        Cause::LoginNeedsHost => {
            "--rds-user goes with --rds, or with the database's own name as --remote-host"
        }
        Cause::UnknownEngine => "pass --rds-engine postgres or --rds-engine mysql",
        Cause::NoInstanceConnectEndpoint => {
            "create one in the instance's VPC, or name one with --endpoint-id"
        }
        Cause::OpenTunnelDenied => {
            "the caller needs permission for ec2-instance-connect:OpenTunnel, for this port and address; a policy \
             with a condition on maxTunnelDuration also needs a --max-tunnel-duration that meets it"
        }
        Cause::OpenTunnelInvalid => {
            "check the port and the address; --via ssm reaches any port, if there is an agent"
        }
        Cause::NoConnector => {
            "check that `ssm-tunnel connector` is running on the target, and on the port of --connector-port; --via ssm \
             needs none"
        }
        Cause::KeyNeedsInstance => "leave out --push-key",
        Cause::SessionLimit => "raise --max-sessions, or send less through it with --route",
        Cause::ReplyOverdue => "say how long a pause ends a reply with --linger, such as 2s or 10m",
        Cause::ReplyCutOff => "allow it more time with --linger",
        Cause::ExplicitDeny | Cause::InvalidDocumentOrReason => return None,
    };
    Some(hint.to_owned())
}

fn with_profiles(hint: &str, profiles: Option<&str>) -> String {
    match profiles {
        Some(names) => {
            format!("{hint}\nhint: there is no default profile; pass --profile with one of: {names}")
        }
        None => hint.to_owned(),
    }
}
