//! The causes of failures that code acts on, or whose remedy depends on how the program is being used.
//!
//! One setting is a flag on the command line and an attribute in Terraform. So the code that fails names only the
//! cause, and the front end words the hint.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// A front end's hint for each cause, if it has one.
pub type Wording = fn(&Cause) -> Option<String>;

static WORDING: Mutex<Wording> = Mutex::new(|_| None);

/// What exactly went wrong, where a failure's kind doesn't say enough.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// No region is set. `profiles` lists the user's profiles, if there are some and none is chosen or the default.
    NoRegion { profiles: Option<String> },
    /// No source has credentials. `profiles` is as for a missing region.
    NoCredentials { profiles: Option<String> },
    /// The chosen profile doesn't exist, and no other has a name like it.
    UnknownProfile,
    /// No `sso-session` has been chosen that exists. `sessions` names those that do.
    NoSsoSession { sessions: Vec<String> },
    /// A login can't listen for the browser's answer.
    NoPortForBrowser,

    /// A server's certificate is not signed by any of the system's authorities.
    UntrustedCertificate,
    /// A server's certificate is not signed by any in the user's bundle.
    CertificateNotInBundle,
    /// A proxy with an `https` URL can't be reached.
    TlsProxyUnreachable,

    /// No node matches the target. `listing` is the advice on how to list the nodes that there are.
    NoSuchNode { listing: String },
    /// An ECS service has no running task with the container that was named.
    NoSuchContainer,
    /// Systems Manager lists the node as offline.
    NodeOffline,
    /// Session Manager has no connection to the node, which may not exist.
    NodeNotConnected,
    /// EC2 has no running instance that matches the target.
    InstanceNotRunning,
    /// An ECS task is starting or stopping.
    TaskNotRunning,
    /// The target matches several nodes.
    SeveralNodes,

    /// RDS has no database of that kind with that name.
    NoSuchDatabase,
    /// A login has no user.
    LoginNeedsUser,
    /// A login's forward has no host.
    LoginNeedsHost,
    /// Nothing tells which engine a database has.
    UnknownEngine,

    /// The instance's VPC has no usable Instance Connect Endpoint.
    NoInstanceConnectEndpoint,
    /// The caller may not open a tunnel through an Instance Connect Endpoint.
    OpenTunnelDenied,
    /// An Instance Connect Endpoint doesn't take the port or the address.
    OpenTunnelInvalid,
    /// Nothing answers as a connector on the port that one was expected on.
    NoConnector,
    /// An SSH key was to be sent to a node that is not an EC2 instance.
    KeyNeedsInstance,

    /// A proxy has as many sessions as it may, and all are in use.
    SessionLimit,
    /// A destination took all its input, and then neither replied nor closed.
    ReplyOverdue,
    /// A destination went on with its reply after the pause that was to end it.
    ReplyCutOff,

    /// A policy of the caller's own denies the call explicitly. That is also how IAM revokes a role's sessions.
    ExplicitDeny,
    /// AWS doesn't know a session's document, or doesn't accept its reason.
    InvalidDocumentOrReason,
}

impl Cause {
    /// The hint for this cause, in the words of this process's front end.
    pub fn hint(&self) -> Option<String> {
        let wording = *WORDING.lock();
        wording(self)
    }
}

/// Chooses the words of all later hints. A process has one front end, and its log has hints as its errors do.
pub fn word_hints_with(wording: Wording) {
    *WORDING.lock() = wording;
}
