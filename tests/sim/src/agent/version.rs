//! What the agent does, by its own version and the client's.

#[derive(Debug, Clone, Copy)]
pub struct Features {
    pub smux: bool,
    pub smux_keepalive: bool,
    pub terminate_flag: bool,
    pub refuses_loopback: bool,
}

impl Features {
    pub fn between(agent: &str, client: &str) -> Self {
        let (agent, client) = (parse(agent), parse(client));
        Self {
            smux: agent > [3, 0, 196, 0] && client >= [1, 1, 70, 0],
            smux_keepalive: agent <= [3, 1, 1511, 0] || client <= [1, 2, 331, 0],
            terminate_flag: agent > [2, 3, 722, 0],
            refuses_loopback: agent >= [3, 3, 4851, 0],
        }
    }
}

/// Whether it acknowledges a copy of a message that it has processed. Older agents drop one in silence.
pub fn repeats_acknowledgements(agent: &str) -> bool {
    parse(agent) >= [3, 2, 1041, 0]
}

fn parse(version: &str) -> [u32; 4] {
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    std::array::from_fn(|_| numbers.next().unwrap_or(0))
}
