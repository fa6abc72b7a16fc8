//! Calls, as a test sees them and spoils them.

use serde_json::Value;

use super::Dialect;

#[derive(Debug, Clone)]
pub struct Call {
    pub service: &'static str,
    pub action: Action,
    /// Empty if the call was not signed, as is `region`.
    pub access_key: String,
    /// The caller's ARN, if the signature was accepted.
    pub identity: Option<String>,
    pub region: String,
    /// An object, with AWS's names for its keys.
    pub parameters: Value,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    StartSession,
    ResumeSession,
    TerminateSession,
    DescribeInstanceInformation,
    /// The websocket upgrade.
    OpenDataChannel,
    GetRoleCredentials,
    ListAccounts,
    ListAccountRoles,
    Logout,
    RegisterClient,
    StartDeviceAuthorization,
    CreateToken,
    CreateOAuth2Token,
    GetContainerCredentials,
    GetInstanceMetadata,
    AssumeRole,
    AssumeRoleWithWebIdentity,
    GetCallerIdentity,
    AuthorizeClientVpnIngress,
    DescribeInstances,
    DescribeSecurityGroups,
    DescribeInstanceConnectEndpoints,
    /// The websocket upgrade at an Instance Connect endpoint.
    OpenTunnel,
    SendSSHPublicKey,
    DescribeCluster,
    DescribeDBInstances,
    DescribeDBClusters,
    DescribeDBProxies,
    /// The download of RDS's certificate bundle.
    GetRdsBundle,
    GenerateDataKey,
    ExecuteCommand,
    DescribeTasks,
    ListTasks,
    ListClusters,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// Held or hung.
    Pending,
    Ok,
    /// With the error's code.
    Error(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// Access denied.
    Deny,
    /// Access denied by a statement in a policy, which reads as a revoked role does.
    DenyExplicitly,
    /// Throttle this many calls, then work again.
    Throttle(u32),
    /// This many calls get an internal error.
    Flaky(u32),
    /// Never answer.
    Hang,
    /// Answer only once the fault is cleared or replaced.
    Hold,
    /// Fail with this HTTP status and error code.
    Fail(u16, &'static str),
}

impl Action {
    /// The service's name in signatures and policies.
    pub fn service(self) -> &'static str {
        match self {
            Self::StartSession
            | Self::ResumeSession
            | Self::TerminateSession
            | Self::DescribeInstanceInformation => "ssm",
            Self::OpenDataChannel => "ssmmessages",
            Self::GetRoleCredentials | Self::ListAccounts | Self::ListAccountRoles | Self::Logout => "sso",
            Self::RegisterClient | Self::StartDeviceAuthorization | Self::CreateToken => "sso-oauth",
            Self::CreateOAuth2Token => "signin",
            Self::GetContainerCredentials | Self::GetInstanceMetadata => "metadata",
            Self::AssumeRole | Self::AssumeRoleWithWebIdentity | Self::GetCallerIdentity => "sts",
            Self::AuthorizeClientVpnIngress
            | Self::DescribeInstances
            | Self::DescribeSecurityGroups
            | Self::DescribeInstanceConnectEndpoints => "ec2",
            Self::OpenTunnel | Self::SendSSHPublicKey => "ec2-instance-connect",
            Self::DescribeCluster => "eks",
            Self::DescribeDBInstances | Self::DescribeDBClusters | Self::DescribeDBProxies => "rds",
            Self::GetRdsBundle => "truststore",
            Self::GenerateDataKey => "kms",
            Self::ExecuteCommand | Self::DescribeTasks | Self::ListTasks | Self::ListClusters => "ecs",
        }
    }

    pub(crate) fn dialect(self) -> Dialect {
        match (self, self.service()) {
            (Self::SendSSHPublicKey, _) | (_, "ssm" | "eks" | "kms" | "ecs") => Dialect::Json,
            _ => Dialect::Xml,
        }
    }
}
