//! The EC2 instances that a target may mean. One that has no agent is unknown to Systems Manager.

use super::{Candidate, Selector, Target};
use crate::aws::Aws;
use crate::aws::ec2::{Instance, VpcPlacement};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};

impl Aws {
    /// Finds the id and the placement of the running instance that a target means.
    pub async fn find_instance(&self, target: &Target) -> Result<(String, VpcPlacement), Failure> {
        let instances = self.find_instances(target).await?;
        let id = match target.choose(instances.iter().map(Candidate::from).collect(), self) {
            Ok(id) => id,
            // The usual advice is about agents, and these instances need none.
            Err(failure) if failure.kind == Kind::TargetAbsent => {
                let location = self.location()?;
                let why = match &instances[..] {
                    [] => format!("there is no instance {target} in {location}"),
                    [only] => format!("{target} is {} in {location}", only.state),
                    _ => failure.message,
                };
                return Err(Kind::TargetAbsent.because(why).caused_by(Cause::InstanceNotRunning));
            }
            Err(failure) => return Err(failure),
        };
        let chosen = instances.into_iter().find(|instance| instance.id == id);
        let placement = chosen.and_then(|instance| instance.placement);
        Ok((id, placement.expect("only an instance with a placement is online")))
    }

    /// The instances that match a target, in any state.
    pub async fn find_instances(&self, target: &Target) -> Result<Vec<Instance>, Failure> {
        match &target.selector {
            Selector::Id(id) => self.describe_instances("instance-id", id).await,
            Selector::Tags(tags) => {
                let mut instances = self.describe_instances(&tags[0].filter(), &tags[0].value).await?;
                instances.retain(|instance| tags.iter().all(|tag| tag.is_among(&instance.tags)));
                Ok(instances)
            }
            Selector::Address(address) => {
                self.describe_instances("private-ip-address", &address.to_string()).await
            }
            Selector::Name(name) => {
                let tagged = self.describe_instances("tag:Name", name).await?;
                if !tagged.is_empty() {
                    return Ok(tagged);
                }
                self.describe_instances("private-dns-name", name).await
            }
            Selector::Near(_) => Err(Kind::Usage.because("Instance Connect needs a target")),
            Selector::Containers(_) => {
                Err(Kind::Usage.because("Instance Connect can't reach an ECS service"))
            }
        }
    }
}

impl From<&Instance> for Candidate {
    fn from(instance: &Instance) -> Self {
        let detail = match &instance.placement {
            Some(VpcPlacement { address, vpc, .. }) => format!("{}  {address}  {vpc}", instance.state),
            None => instance.state.clone(),
        };
        let is_online = instance.state == "running" && instance.placement.is_some();
        Self { id: instance.id.clone(), is_online, detail }
    }
}
