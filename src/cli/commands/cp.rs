//! `ssm-tunnel cp`

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use tracing::{info, warn};

use crate::aws::Aws;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{ExitCode, StopRequest, StopRequests};
use crate::base::scope::Scope;
use crate::cli::flags::SavedTargetArgs;
use crate::cli::stopping;
use crate::remote::CommandLauncher;
use crate::remote::copy::{CopyJob, CopyLocation, CopyOptions, CopyPhase, Exclusion, Paths};
use crate::tunnel::settings::{IdentityArgs, TargetArgs};

/// Copy files and folders to or from a target
///
/// One side is TARGET:PATH, where a relative path starts in the home folder. The target needs only a POSIX shell
/// and its usual tools. A file takes its final name once its SHA-256 is verified. As with scp, one that exists keeps
/// its mode, owner and links. If a copy is cut short, the same command continues it.
#[derive(Debug, Args)]
#[command(override_usage = "ssm-tunnel cp [OPTIONS] <SOURCE>... <DEST>")]
#[command(after_help = "\
Examples:
  ssm-tunnel cp dump.sql bastion:/tmp/
  ssm-tunnel cp -r --exclude '*.tmp' ecs:prod/api:/app/reports .
  ssm-tunnel cp 'bastion:/var/log/nginx/*.log' logs/
  ssm-tunnel cp --target tag:Role=db:primary :/var/tmp/dump.sql.gz - | gunzip")]
pub struct CpArgs {
    /// What to copy, and then where to put it: a local path, TARGET:PATH, :PATH with --target or --tunnel, or - for stdin or
    /// stdout. A folder that exists gets the copies inside it
    #[arg(value_name = "PATH", required = true, value_parser = OsStringValueParser::new().try_map(CopyLocation::parse))]
    paths: Vec<CopyLocation>,

    /// Copy folders and all that is in them
    #[arg(short, long)]
    pub recursive: bool,

    /// Give every copy exactly its source's mode, whatever the umask and whatever was there
    #[arg(short, long)]
    pub preserve: bool,

    /// Leave out what matches a pattern, such as '*.log' or node_modules; repeat it for more
    #[arg(long, value_name = "PATTERN", value_parser = Exclusion::parse)]
    pub exclude: Vec<Exclusion>,

    #[command(flatten)]
    pub from_file: SavedTargetArgs,

    #[command(flatten)]
    pub node: TargetArgs,

    /// The most sessions to split a large copy over [default: 8, or 1 on a hybrid node, where AWS charges for each]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=16))]
    #[arg(help_heading = "Session options")]
    pub sessions: Option<u8>,
}

pub async fn run(args: CpArgs, identity: IdentityArgs, scope: &Scope) -> Result<ExitCode> {
    let settings = identity.resolve()?;
    let job = args.job()?;
    let target = args.node.required()?;
    let copy = async {
        let aws = Aws::load(settings).await?;
        let wait = args.node.wait.unwrap_or_default();
        let launcher = CommandLauncher::new(aws, target, args.node.reason.clone(), wait, scope);
        job.run(&launcher).await.with_context(|| format!("can't copy {}", args.describe()))
    };
    let mut stops = stopping::watch()?;
    let outcome = stopping::unless(stop_when_safe(&job, &mut stops), copy).await;
    // A copy that is done must say so, or running it again would put a folder inside its own copy.
    if job.phase() == CopyPhase::Staging {
        stopping::exit_on_interrupt(stops);
    }
    outcome.map_err(stopping::if_stdout_closed)?;
    Ok(ExitCode::SUCCESS)
}

/// Waits for a request to stop that is to be obeyed. Once files are taking their names, the copy may finish.
async fn stop_when_safe(job: &CopyJob, stops: &mut StopRequests) -> StopRequest {
    let mut has_asked = false;
    loop {
        let stop = stops.next().await;
        match job.phase() {
            CopyPhase::Staging => return stop,
            CopyPhase::CommittingOnTarget if has_asked => {
                warn!("the target may go on replacing files for a while, though it leaves none half written");
                return stop;
            }
            _ => info!("Finishing, since files have begun to take their names."),
        }
        has_asked = true;
    }
}

impl CpArgs {
    /// Moves the target from the paths that name it into `node`, where every command has it.
    pub fn gather_target(&mut self) -> Result<(), Failure> {
        let is_flag = self.node.target.is_some();
        for location in &self.paths {
            let CopyLocation::Remote(Some(target), _) = location else { continue };
            if is_flag {
                let failure = Kind::Usage.because("the target is given twice");
                return Err(failure.hint("with --target, write the path as :PATH"));
            }
            if self.node.target.get_or_insert_with(|| target.clone()) != target {
                return Err(both_on_targets());
            }
        }
        Ok(())
    }

    /// Returns the copy that these arguments ask for.
    pub fn job(&self) -> Result<CopyJob, Failure> {
        let options = CopyOptions {
            recursive: self.recursive,
            preserves_modes: self.preserve,
            exclusions: self.exclude.clone(),
            max_sessions: self.sessions.map(usize::from),
        };
        Ok(CopyJob::new(self.sides()?, options))
    }

    /// Says what is copied where, in words for a message.
    pub fn describe(&self) -> String {
        match &self.paths[..] {
            [source, destination] => format!("{source} to {destination}"),
            [sources @ .., destination] => format!("all of {} sources to {destination}", sources.len()),
            [] => String::new(),
        }
    }

    fn sides(&self) -> Result<Paths, Failure> {
        let Some((destination, sources @ [_, ..])) = self.paths.split_last() else {
            return Err(Kind::Usage.because("there is no destination").hint("write . for this folder"));
        };
        let mut local = Vec::new();
        let mut remote = Vec::new();
        for source in sources {
            match source {
                CopyLocation::Local(path) => local.push(path.clone()),
                CopyLocation::Remote(_, path) => remote.push(path.clone()),
                CopyLocation::Stream if sources.len() == 1 => {}
                CopyLocation::Stream => return Err(Kind::Usage.because("stdin must be the only source")),
            }
        }
        match destination.clone() {
            CopyLocation::Remote(..) if !remote.is_empty() => Err(both_on_targets()),
            CopyLocation::Remote(_, destination) if local.is_empty() => Ok(Paths::FromStdin { destination }),
            CopyLocation::Remote(_, destination) => Ok(Paths::Upload { sources: local, destination }),
            _ if remote.is_empty() => Err(Kind::Usage
                .because("neither path is on a target")
                .hint("write one as TARGET:PATH, or as :PATH with --target")),
            _ if !local.is_empty() => Err(Kind::Usage
                .because("some sources are on a target and some are not")
                .hint("write each as TARGET:PATH")),
            CopyLocation::Local(destination) => Ok(Paths::Download { sources: remote, destination }),
            CopyLocation::Stream => Ok(Paths::ToStdout { sources: remote }),
        }
    }
}

fn both_on_targets() -> Failure {
    Kind::Usage
        .because("a copy is between this machine and one target, but both paths are on a target")
        .hint("if a local name has a colon in it, put ./ before it")
}
