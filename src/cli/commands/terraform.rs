//! `ssm-tunnel terraform`

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::aws::Settings;
use crate::background::Background;
use crate::base::failure::Kind;
use crate::base::os::{ExitCode, SizeLimit};
use crate::base::report::print;
use crate::base::scope::Scope;
use crate::cli::output::print_async;
use crate::cli::stopping::OnStop;
use crate::integrations::terraform::{self, external};
use crate::tunnel::settings::IdentityArgs;

const MAX_QUERY: SizeLimit = SizeLimit::mebibytes(1);

/// Use tunnels and tokens from Terraform or OpenTofu
#[derive(Debug, Subcommand)]
#[command(after_help = "\
Examples:
  ssm-tunnel terraform install")]
pub enum TerraformCommand {
    Install(TerraformInstallArgs),

    /// Answer a query from the `external` data source, on stdin
    ///
    /// With target and remote_port it opens a tunnel that lasts until Terraform exits, and with cluster_name
    /// it returns an EKS token. It can't serve a saved plan, and its results are stored in the state. The
    /// provider has neither limit.
    #[command(after_help = r#"Examples:
  echo '{"cluster_name": "prod"}' | ssm-tunnel terraform external
  echo '{"target": "i-0123456789abcdef0", "remote_port": "5432"}' \
      | ssm-tunnel terraform external"#)]
    External,
}

/// Copy this binary to where Terraform finds it as a provider, and print the block that requires it
///
/// If the module has a required_providers block already, this prints nothing on stdout, and says which lines to
/// add to that block.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel terraform install > ssmtunnel.tf
  ssm-tunnel terraform install --from downloads > ssmtunnel.tf
  ssm-tunnel terraform install --dir ~/.terraform.d/plugins")]
pub struct TerraformInstallArgs {
    /// The root module, under which terraform.d/plugins is made; a folder called plugins is used as it is
    #[arg(long, default_value = ".")]
    pub dir: PathBuf,

    /// A folder with this version's release files, to install the zip of every platform in place of this binary
    #[arg(long, value_name = "DIR")]
    pub from: Option<PathBuf>,
}

pub async fn run(command: TerraformCommand, identity: IdentityArgs, scope: &Scope) -> Result<ExitCode> {
    match command {
        TerraformCommand::Install(args) => {
            print(terraform::install(&args.dir, args.from.as_deref())?)?;
            Ok(ExitCode::SUCCESS)
        }
        TerraformCommand::External => OnStop::Reraise.run(scope, answer_query(identity, scope)).await,
    }
}

async fn answer_query(identity: IdentityArgs, scope: &Scope) -> Result<()> {
    // Terraform has the terminal, and runs many of these at once.
    let settings = Settings { offers_login: false, ..identity.resolve()? };
    let query = MAX_QUERY.read_async(tokio::io::stdin()).await;
    let query =
        query.map_err(|error| Kind::Usage.because(format!("can't read the query from stdin: {error}")))?;
    let background = Background::new(scope);
    let answer = external::answer(&query, settings, &background).await?;
    print_async(format!("{answer}\n")).await?;
    background.detach().await?;
    Ok(())
}
