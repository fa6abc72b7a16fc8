//! The AWS CLI's global options that are harmless here, which kubeconfigs and scripts written for it pass.
//!
//! Those that weaken a request, `--no-verify-ssl` and `--no-sign-request`, are left out on purpose.

use clap::{Args, ValueEnum};

// A doc comment here would become every command's description.
#[derive(Debug, Clone, Default, PartialEq, Args)]
pub struct AwsCliArgs {
    /// The format of `eks get-token`. Other commands have one of their own.
    #[arg(long, global = true, hide = true)]
    pub output: Option<OutputFormat>,

    /// The same as `--verbose`.
    #[arg(long, global = true, hide = true)]
    pub debug: bool,

    #[arg(long, global = true, hide = true, value_parser = ["on", "off", "auto"])]
    color: Option<String>,

    // The rest change nothing.
    #[arg(long, global = true, hide = true)]
    no_cli_pager: bool,

    #[arg(long, global = true, hide = true)]
    no_paginate: bool,

    #[arg(long, global = true, hide = true)]
    no_cli_auto_prompt: bool,

    #[arg(long, global = true, hide = true, value_parser = ["base64", "raw-in-base64-out"])]
    cli_binary_format: Option<String>,

    #[arg(long, global = true, hide = true, value_parser = ["legacy", "json", "yaml", "text", "table", "enhanced"])]
    cli_error_format: Option<String>,

    #[arg(long, global = true, hide = true, value_name = "SECONDS")]
    cli_connect_timeout: Option<u32>,

    #[arg(long, global = true, hide = true, value_name = "SECONDS")]
    cli_read_timeout: Option<u32>,
}

impl AwsCliArgs {
    /// Whether to use colours, if `--color` decides that.
    pub fn wants_colours(&self) -> Option<bool> {
        match self.color.as_deref() {
            Some("on") => Some(true),
            Some("off") => Some(false),
            _ => None,
        }
    }
}

/// A value of `--output`.
#[derive(Debug, Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum OutputFormat {
    #[default]
    Json,
    Text,
    Table,
    Yaml,
    YamlStream,
    Off,
}
