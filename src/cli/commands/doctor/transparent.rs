//! Whether this machine allows `--transparent`.

use anyhow::Result;

use super::checklist::TRANSPARENT;
use crate::tunnel::{Enclosure, Interception, Pattern, Routes, TransparentSpec};

/// The route to try where there is none. Its domain is reserved, and so is no host's.
const PLACEHOLDER_ROUTE: &str = "ssm-tunnel.invalid";

/// Checks both ways to use it, and fails only if neither works. It changes nothing in this machine's own network.
pub fn check_transparent(routes: &Routes) -> Result<()> {
    let mut routes = routes.clone();
    if routes.0.is_empty() {
        routes.0.push(Pattern::Name(PLACEHOLDER_ROUTE.into()));
    }
    let spec = TRANSPARENT.require(TransparentSpec::new(routes, 1))?;
    let for_a_command = Enclosure::new(&spec.routes).and_then(|enclosure| enclosure.intercept(&spec));
    match (for_a_command, Interception::check_whole_network(&spec)) {
        (Ok(_), Ok(())) => {
            TRANSPARENT.passed("it works for `exec`, and `forward` and `up` have the right to it")
        }
        (Ok(_), Err(failure)) => {
            TRANSPARENT.passed(format_args!("it works for `exec`, but not for `forward` or `up`: {failure}"))
        }
        (Err(failure), Ok(())) => TRANSPARENT.warned(failure.context("only `forward` and `up` can use it")),
        (Err(failure), Err(_)) => TRANSPARENT.require(Err(failure)),
    }
}
