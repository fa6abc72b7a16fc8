//! `ssm-tunnel forward`

use std::sync::Arc;

use anyhow::{Context, Result};
use tracing::info;

use super::plan::{DefaultPort, Plan};
use super::print_json_lines;
use crate::aws::{Aws, Settings};
use crate::cli::ForwardArgs;
use crate::display::{self, Row};
use crate::os::Attached;
use crate::registry::{ForwardRecord, Joined, Place, Registration, Registry};
use crate::scope::Scope;
use crate::tunnel::{Forward, Listener};

pub async fn in_the_foreground(args: ForwardArgs, settings: Settings, scope: &Scope) -> Result<()> {
    let plan = Plan::new(&args.tunnel, DefaultPort::SameAsRemote)?;
    // Before binding, because "already running" says more than "address in use".
    let named = args.name.map(|name| anyhow::Ok(Registry::locate()?.claim(&name, scope)?)).transpose()?;
    let plan = plan.bind()?;
    let forwards = open(plan, &Aws::load(settings).await?, named.as_ref(), args.tunnel.json, scope).await?;
    tokio::select! {
        () = named.as_ref().map_or(scope, Registration::scope).stopped() => Ok(()),
        never = display::show(forwards.into_iter().map(Row::new).collect()) => never,
    }
}

pub async fn in_the_background(
    args: ForwardArgs,
    settings: Settings,
    attached: Attached,
    scope: &Scope,
) -> Result<()> {
    let plan = Plan::new(&args.tunnel, DefaultPort::SameAsRemote)?;
    let aws = Aws::load(settings).await?;
    let registration = match plan.claim_or_join(args.name, &aws, scope).await? {
        Place::Claimed(registration) => registration,
        Place::Joined(Joined { record, .. }) => {
            for forward in &record.forwards {
                info!("Already forwarding {forward}, as the tunnel {}", record.name);
            }
            return if args.tunnel.json { print_json_lines(&record.forwards) } else { Ok(()) };
        }
    };
    open(plan.bind()?, &aws, Some(&registration), args.tunnel.json, scope).await?;
    let log = registration.open_log()?;
    info!("Running in the background until `ssm-tunnel stop {}`", registration.name());
    attached.detach(Some(log)).await.context("can't go into the background")?;
    registration.scope().stopped().await;
    Ok(())
}

async fn open(
    plan: Plan<Listener>,
    aws: &Aws,
    named: Option<&Registration>,
    json: bool,
    scope: &Scope,
) -> Result<Vec<Arc<Forward>>> {
    let text = format!("Connecting to {}", plan.forwards[0].1.target);
    let forwards = display::while_connecting(&text, plan.open(aws, named, scope)).await?;
    for forward in &forwards {
        info!("Forwarding {} to {}", forward.address(), forward.route());
    }
    if json {
        print_json_lines(forwards.iter().map(|forward| ForwardRecord::of(forward)))?;
    }
    Ok(forwards)
}
