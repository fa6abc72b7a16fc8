//! Which instances a database's security groups, and their own, let through to it.

use std::fmt::{self, Display};

use aws_sdk_ssm::types::PingStatus;

use super::Database;
use crate::aws::Aws;
use crate::aws::call::Repeat;
use crate::aws::ec2::Instance;
use crate::aws::security_groups::{Rule, SecurityGroup};
use crate::aws::targets::Candidate;
use crate::base::failure::{Failure, Kind};

/// An instance whose agent is online, in a database's VPC.
pub struct NearbyNode {
    pub instance: Instance,
    pub admission: Admission,
}

/// What the security groups say of the way from an instance to a database. Each has its reason, as a clause.
pub enum Admission {
    Admitted(String),
    /// A rule names a prefix list, whose addresses we don't read.
    Unknown(String),
    Blocked(String),
}

impl NearbyNode {
    pub fn is_admitted(&self) -> bool {
        matches!(self.admission, Admission::Admitted(_))
    }

    pub fn name(&self) -> Option<&str> {
        self.instance.tags.get("Name").map(String::as_str).filter(|name| !name.is_empty())
    }
}

impl From<&NearbyNode> for Candidate {
    fn from(node: &NearbyNode) -> Self {
        let detail = format!("{}  {}", node.name().unwrap_or("-"), node.admission);
        Self { id: node.instance.id.clone(), is_online: true, detail }
    }
}

impl Display for NearbyNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "{} ({name})", self.instance.id),
            None => f.write_str(&self.instance.id),
        }
    }
}

impl Display for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Admitted(why) | Self::Unknown(why) | Self::Blocked(why)) = self;
        f.write_str(why)
    }
}

impl Aws {
    /// Lists the online nodes in a database's VPC, and returns them with that VPC's id.
    pub async fn nodes_near(&self, database: &Database) -> Result<(String, Vec<NearbyNode>), Failure> {
        let guards = self.security_groups(&database.security_groups).await?;
        let Some(vpc) = guards.first().map(|group| group.vpc_id.clone()) else {
            return Err(Kind::Other.because("it has no security group"));
        };
        let in_vpc = [vpc.as_str()];
        let (mut instances, managed) =
            tokio::try_join!(self.instances("vpc-id", &in_vpc, Repeat::Briefly), self.list_nodes(None))?;
        let online = managed.iter().filter(|node| node.ping_status() == Some(&PingStatus::Online));
        let online: Vec<_> = online.filter_map(|node| node.instance_id()).collect();
        instances.retain(|instance| instance.state == "running" && online.contains(&instance.id.as_str()));
        instances.sort_by(|a, b| a.id.cmp(&b.id));

        let ids: Vec<_> = instances.iter().flat_map(|instance| instance.security_groups.clone()).collect();
        let groups = self.security_groups(&ids).await?;
        let judge = |instance| {
            let admission = admission(&instance, &groups, &guards, database.port);
            NearbyNode { instance, admission }
        };
        Ok((vpc, instances.into_iter().map(judge).collect()))
    }

    /// Judges the way from one instance to a database.
    pub async fn admission(&self, id: &str, database: &Database) -> Result<Admission, Failure> {
        let Some(instance) = self.describe_instances("instance-id", id).await?.pop() else {
            return Err(Kind::Other.because(format!("EC2 has no instance {id}")));
        };
        let (own, guards) = tokio::try_join!(
            self.security_groups(&instance.security_groups),
            self.security_groups(&database.security_groups)
        )?;
        if guards.is_empty() {
            return Err(Kind::Other.because("the database has none"));
        }
        Ok(admission(&instance, &own, &guards, database.port))
    }
}

/// Judges an instance, whose own groups are among `groups`, by those and by the database's `guards`.
fn admission(
    instance: &Instance,
    groups: &[SecurityGroup],
    guards: &[SecurityGroup],
    port: u16,
) -> Admission {
    let id = &instance.id;
    let own: Vec<_> = groups.iter().filter(|group| instance.security_groups.contains(&group.id)).collect();
    // The database's address is not known here, so any range may have it.
    let leads_out = |rule: &Rule| rule.has_addresses() || guards.iter().any(|guard| rule.names(&guard.id));
    if !own.is_empty() && !own.iter().any(|group| group.outbound(port).any(leads_out)) {
        let groups = describe(own);
        return Admission::Blocked(format!(
            "{id} has no outbound rule for TCP port {port} to the database in {groups}"
        ));
    }

    let address = instance.placement.as_ref().map(|placement| placement.address);
    for guard in guards {
        for rule in guard.inbound(port) {
            let by_group = instance.security_groups.iter().find(|group| rule.names(group)).cloned();
            let by_address = address.and_then(|address| rule.range_with(address));
            if let Some(source) = by_group.or(by_address) {
                return Admission::Admitted(format!("{guard} admits {source} on port {port}"));
            }
        }
    }
    if let Some(guard) = guards.iter().find(|guard| guard.inbound(port).any(Rule::has_prefix_list)) {
        return Admission::Unknown(format!(
            "{guard} admits a prefix list on port {port}, which may have {id}"
        ));
    }
    let mut sources: Vec<_> = address.iter().map(ToString::to_string).collect();
    sources.extend(instance.security_groups.clone());
    Admission::Blocked(format!(
        "the database has no inbound rule for TCP port {port} from {id} ({}) in {}",
        sources.join(", "),
        describe(guards)
    ))
}

fn describe<'a>(groups: impl IntoIterator<Item = &'a SecurityGroup>) -> String {
    let names: Vec<_> = groups.into_iter().map(SecurityGroup::to_string).collect();
    names.join(" or ")
}
