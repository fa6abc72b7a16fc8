//! `ssm-tunnel rds token`

use anyhow::Result;

use super::print_async;
use crate::aws::Aws;
use crate::base::failure::Kind;
use crate::cli::saved::{Catalog, Flags};
use crate::cli::{GlobalArgs, RdsTokenArgs};

pub async fn token(args: RdsTokenArgs, global: GlobalArgs) -> Result<()> {
    let mut flags = Flags { global, rds_user: args.username, ..Flags::default() };
    let listen = &mut flags.tunnel.listen;
    (listen.rds, listen.remote_host, listen.port) = (args.rds, args.hostname, args.port);
    if let Some(name) = args.saved {
        flags = Catalog::read(args.config.as_deref())?.tunnel(&name, &flags)?.flags;
    }
    let missing = |what| Kind::Usage.because(format!("the tunnel names no {what}"));
    let user = flags.rds_user.ok_or_else(|| missing("user").hint("pass --username, or give it rds-user"))?;

    let aws = Aws::load(flags.global.settings()?).await?;
    flags.tunnel.resolve_rds(&aws).await?;
    let destination = flags.tunnel.first_destination();
    let (host, port) = (destination.and_then(|it| Some((it.host?, it.port))))
        .ok_or_else(|| missing("database").hint("pass --rds, or give it rds or remote-host"))?;
    print_async(format!("{}\n", aws.rds_token(&host, port, &user).await?.secret.expose())).await
}
