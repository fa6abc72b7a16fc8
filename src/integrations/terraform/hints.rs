//! Hints in Terraform's terms, which has attributes where the command line has flags.

use crate::base::cause::Cause;

/// Returns what a user of the provider should try after a failure with this cause.
pub fn for_provider(cause: &Cause) -> Option<String> {
    word(cause, "the provider block", "custom_ca_bundle")
}

/// Returns the same for a query of the `external` data source, which has no key for a CA bundle.
pub fn for_query(cause: &Cause) -> Option<String> {
    word(cause, "the query", "AWS_CA_BUNDLE")
}

/// Words a hint. `place` is where the identity is set, and `ca_bundle` is the name of that setting.
fn word(cause: &Cause, place: &str, ca_bundle: &str) -> Option<String> {
    let hint = match cause {
        Cause::NoRegion { .. } => &format!("set region in {place}, or AWS_REGION"),
        Cause::NoCredentials { .. } => {
            &format!("set profile in {place}, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        }
        Cause::UnknownProfile => &format!("check profile in {place}, AWS_PROFILE, and the files in ~/.aws"),
        Cause::UntrustedCertificate => {
            &format!("if your network inspects TLS, give its certificate with {ca_bundle}")
        }
        Cause::CertificateNotInBundle => &format!(
            "only that file is trusted; add the issuer's certificate to it, or choose another with {ca_bundle}"
        ),
        Cause::TlsProxyUnreachable => &format!(
            "that is the proxy in HTTPS_PROXY or HTTP_PROXY; most proxies want an http:// URL, and one with a \
             private certificate needs {ca_bundle}"
        ),
        Cause::NoSuchNode { listing } => &format!("{listing}; a longer wait allows a new one time to boot"),
        Cause::NoSuchContainer => {
            "check that the service has a running task with that container; a longer wait allows a new one time \
             to boot"
        }
        Cause::NodeOffline => {
            "check that it is running, and that its SSM agent is; a longer wait allows it time to boot"
        }
        Cause::NodeNotConnected => {
            "check the id and the region, and that its SSM agent is running; a longer wait allows it time to boot"
        }
        Cause::InstanceNotRunning => "check the target and the region; a longer wait allows it time to boot",
        Cause::TaskNotRunning => "a longer wait allows a new task time to start",
        Cause::SeveralNodes => "name one by its id, or set any_target if any of them will do",
        Cause::NoSuchDatabase => "check the name, the region and the profile",
        Cause::LoginNeedsUser => "rds_login goes with rds_user",
        Cause::LoginNeedsHost => "set remote_host to the database's own name",
        Cause::UnknownEngine => "set rds_engine to \"postgres\" or \"mysql\"",
        Cause::NoInstanceConnectEndpoint => "create one in the instance's VPC, or name one with endpoint_id",
        Cause::OpenTunnelDenied => {
            "the caller needs permission for ec2-instance-connect:OpenTunnel, for this port and address; a policy \
             with a condition on maxTunnelDuration also needs a max_tunnel_duration that meets it"
        }
        Cause::OpenTunnelInvalid => {
            "check the port and the address; via = \"ssm\" reaches any port, if there is an agent"
        }
        Cause::NoConnector => {
            "check that `ssm-tunnel connector` is running on the target, and on the port of connector_port; \
             via = \"ssm\" needs none"
        }
        Cause::SessionLimit => "raise max_sessions, or send less through it with routes",
        Cause::ReplyOverdue => "say how long a pause ends a reply with linger, such as \"2s\" or \"10m\"",
        Cause::ReplyCutOff => "allow it more time with linger",
        // Terraform neither logs in nor sends keys.
        Cause::NoSsoSession { .. } | Cause::NoPortForBrowser | Cause::KeyNeedsInstance => return None,
        Cause::ExplicitDeny | Cause::InvalidDocumentOrReason => return None,
    };
    Some(hint.to_owned())
}

#[cfg(test)]
mod tests {
    use super::Cause::*;

    #[test]
    fn each_hint_names_its_attribute_and_no_flag() {
        for (cause, attribute) in [
            (NoRegion { profiles: Some("prod".into()) }, "region"),
            (NoCredentials { profiles: Some("prod".into()) }, "profile"),
            (UnknownProfile, "profile"),
            (UntrustedCertificate, "custom_ca_bundle"),
            (CertificateNotInBundle, "custom_ca_bundle"),
            (TlsProxyUnreachable, "custom_ca_bundle"),
            (NoSuchNode { listing: String::new() }, "wait"),
            (NoSuchContainer, "wait"),
            (NodeOffline, "wait"),
            (NodeNotConnected, "wait"),
            (InstanceNotRunning, "wait"),
            (TaskNotRunning, "wait"),
            (SeveralNodes, "any_target"),
            (LoginNeedsUser, "rds_user"),
            (LoginNeedsHost, "remote_host"),
            (UnknownEngine, "rds_engine"),
            (NoInstanceConnectEndpoint, "endpoint_id"),
            (OpenTunnelDenied, "max_tunnel_duration"),
            (OpenTunnelInvalid, "via"),
            (NoConnector, "connector_port"),
            (SessionLimit, "max_sessions"),
            (ReplyOverdue, "linger"),
            (ReplyCutOff, "linger"),
        ] {
            let hint = super::for_provider(&cause).unwrap();
            assert!(hint.contains(attribute) && !hint.contains("--"), "{cause:?}: {hint}");
        }
    }
}
