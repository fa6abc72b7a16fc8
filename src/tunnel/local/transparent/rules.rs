//! One tunnel's rules. In each list, the first that matches decides.

use std::collections::BTreeSet;
use std::io;
use std::net::IpAddr;

use ipnet::IpNet;

use super::dns::{self, DnsServer};
use super::made_up::AddressBlock;
use super::sockets::NamespaceListener;
use super::{LOOPBACK, NEVER_ROUTED};
use crate::base::os::netns::{Action, Match, Rule, Stage, Table, Tag, Transport};

/// What the rules are made from.
pub struct Rules<'a> {
    pub block: AddressBlock,
    pub ranges: Vec<IpNet>,
    /// The routed addresses that the namespace is connected to already.
    pub peers: BTreeSet<IpAddr>,
    /// The servers of the system's resolver.
    pub dns_servers: Vec<IpAddr>,
    /// The conditions for a query to be taken, unless all are.
    pub queries: Option<Vec<Match>>,
    pub listener: &'a NamespaceListener,
    pub dns: &'a DnsServer,
}

impl Rules<'_> {
    pub fn install(&self, table: &Table) -> io::Result<()> {
        let turn = self.block.slot;
        table.install(Stage::Leaving, turn, &self.leaving())?;
        table.install(Stage::Redirection, turn, &self.redirection())?;
        table.install(Stage::Tracking, turn, &self.tracking())?;
        table.install(Stage::Filtering, turn, &self.filtering())
    }

    /// Tracks what we take apart from all else. The kernel remembers a flow for a while after its end, and treats a new
    /// one with the same addresses and ports alike. That could send it straight out, or to a tunnel that has ended.
    fn tracking(&self) -> Vec<Rule> {
        let apart = Action::TrackApart(self.dns.tracking_zone);
        let tcp = |when, then| Rule::new([Match::Is(Transport::Tcp), when], then);
        let mut rules = Vec::from_iter(self.leave_our_own());
        // The connections that are open must stay where they are.
        rules.extend(self.peers.iter().map(|&peer| tcp(Match::To(peer.into()), Action::Accept)));
        rules.push(tcp(Match::ToPort(dns::PORT), apart));
        rules.extend(NEVER_ROUTED.map(|local| tcp(Match::To(local), Action::Accept)));
        rules.extend(self.block.networks().iter().chain(&self.ranges).map(|&it| tcp(Match::To(it), apart)));
        rules.extend(self.dns.tracking_rules(self.queries.as_deref()));
        rules
    }

    fn redirection(&self) -> Vec<Rule> {
        let mut rules = self.take(&self.block.networks());
        // Those connections go on. Any other that the kernel doesn't know was ours, and must not now be sent out.
        for &peer in &self.peers {
            rules.push(Rule::new([Match::AlreadyOpen, Match::To(peer.into())], Action::Accept));
        }
        rules.extend(self.leave_our_own());

        // Port 53 of a routed host is a port like any other for TCP, unless this machine's resolver uses that host.
        rules.extend(self.dns.udp_rules());
        for local in self.dns_servers.iter().map(|&server| server.into()).chain(*NEVER_ROUTED) {
            rules.extend(self.dns.tcp_rules(&[Match::To(local)]));
        }
        rules.extend(NEVER_ROUTED.map(Match::To).map(Rule::accept));
        rules.extend(self.take(&self.ranges));
        rules.extend(self.dns.tcp_rules(&[]));
        rules
    }

    /// Stops what has escaped redirection, as a SYN to one of the `peers` does if the kernel takes it for part of an old flow.
    fn filtering(&self) -> Vec<Rule> {
        let mut rules = vec![Rule::accept(Match::AlreadyOpen)];
        rules.extend(self.leave_our_own());
        rules.extend(NEVER_ROUTED.map(Match::To).map(Rule::accept));
        for &range in &self.ranges {
            rules.push(Rule::new([Match::Is(Transport::Tcp), Match::To(range)], Action::Drop));
        }
        rules
    }

    /// Keeps off the wire whatever is for a made-up address, even another tunnel's or from a container. So too what was
    /// redirected, but whose socket is tied to an interface.
    fn leaving(&self) -> Vec<Rule> {
        let stopped = self.block.networks_of_its_namespace().into_iter().chain(LOOPBACK);
        let stop = |range| Rule::new([Match::To(range)], Action::Drop);
        [Rule::accept(Match::ByLoopback)].into_iter().chain(stopped.map(stop)).collect()
    }

    /// Takes the connections to some ranges. UDP and ping can't go through the target, and must go nowhere else.
    fn take(&self, ranges: &[IpNet]) -> Vec<Rule> {
        let mut rules = Vec::new();
        for &range in ranges {
            rules.extend(self.listener.rules(&[Match::To(range)]));
            rules.push(Rule::new([Match::To(range)], Action::Drop));
        }
        rules
    }

    /// Lets our calls to AWS by, and the queries that this tunnel or one after it has passed on.
    fn leave_our_own(&self) -> impl Iterator<Item = Rule> {
        let passed_on = (self.block.slot..AddressBlock::SLOTS).map(Tag);
        passed_on.chain([Tag::OWN_TRAFFIC]).map(Match::Tagged).map(Rule::accept)
    }
}
