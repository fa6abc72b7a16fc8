//! The `cp` command.

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};

use super::TargetArgs;
use crate::aws::targets::Target;
use crate::copy::{Direction, Job, Location};
use crate::failure::{Failure, Kind};

/// Copy a file or a folder to or from a target
///
/// One side is TARGET:PATH, where a relative path starts in the home folder. The target needs only a POSIX shell
/// and its usual tools. A copy takes its final name once its SHA-256 is verified, and keeps its modes and times. If
/// it is cut short, the same command continues it.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel cp dump.sql bastion:/tmp/
  ssm-tunnel cp -r ecs:prod/api:/app/reports .
  ssm-tunnel cp --target tag:Role=db:primary :/var/tmp/dump.sql .")]
pub struct CpArgs {
    /// What to copy: a local path, TARGET:PATH, or :PATH with --target
    #[arg(value_parser = OsStringValueParser::new().try_map(Location::parse))]
    pub source: Location,

    /// Where to put it; a folder that exists gets the copy inside it
    #[arg(value_name = "DEST", value_parser = OsStringValueParser::new().try_map(Location::parse))]
    pub destination: Location,

    /// Copy a folder and all that is in it
    #[arg(short, long)]
    pub recursive: bool,

    #[command(flatten)]
    pub node: TargetArgs,

    /// The most sessions to split a large copy over [default: 8, or 1 on a hybrid node, where AWS charges for each]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=16))]
    #[arg(help_heading = "Session options")]
    pub sessions: Option<u8>,
}

impl CpArgs {
    /// The target, wherever it was given.
    pub fn target_mut(&mut self) -> Option<&mut Target> {
        match (&mut self.source, &mut self.destination) {
            (Location::Remote(Some(target), _), _) | (_, Location::Remote(Some(target), _)) => Some(target),
            _ => self.node.target.as_mut(),
        }
    }

    /// The copy that these arguments ask for, and its target.
    pub fn job(&self) -> Result<(Job, TargetArgs), Failure> {
        use Location::{Local, Remote};

        let (direction, local, target, remote) = match (self.source.clone(), self.destination.clone()) {
            (Local(local), Remote(target, remote)) => (Direction::Upload, local, target, remote),
            (Remote(target, remote), Local(local)) => (Direction::Download, local, target, remote),
            (Local(_), Local(_)) => {
                return Err(Kind::Usage
                    .because("neither path is on a target")
                    .hint("write one as TARGET:PATH, or as :PATH with --target"));
            }
            (Remote(..), Remote(..)) => {
                return Err(Kind::Usage
                    .because("both paths are on a target")
                    .hint("if a local name has a colon in it, put ./ before it"));
            }
        };
        if target.is_some() && self.node.target.is_some() {
            return Err(Kind::Usage
                .because("the target is given twice")
                .hint("with --target, write the path as :PATH"));
        }
        let max_sessions = self.sessions.map(usize::from);
        let job = Job { direction, local, remote, recursive: self.recursive, max_sessions };
        Ok((job, TargetArgs { target: target.or(self.node.target.clone()), ..self.node.clone() }))
    }
}
