//! `ssm-tunnel ssh-config`

use std::path::Path;

use anyhow::Result;
use tracing::warn;

use super::own_command::{Arguments, absolute, this_binary};
use super::print;
use crate::aws::Settings;
use crate::aws::ssh_key::PublicKey;
use crate::cli::SshConfigArgs;
use crate::failure::{Failure, Kind};
use crate::tunnel::Via;
use crate::{os, parse};

pub fn run(args: SshConfigArgs, settings: Settings) -> Result<()> {
    let via = Via::new(args.via.as_deref(), args.endpoint_id.clone(), args.max_tunnel_duration)
        .map_err(|why| Kind::Usage.because(why))?;
    let mut lines = vec![format!("Host {}", patterns(&args, &via)?)];
    lines.extend(args.user.iter().map(|user| format!("User {user}")));
    if let Some(path) = &args.push_key {
        PublicKey::read(path)?;
        lines.push(format!("IdentityFile {}", identity_file(path)?));
    }
    lines.push(format!("ProxyCommand {}", proxy_command(&args, &settings)?));
    // An ssh session has no keep-alive of its own to hold off AWS's idle timeout.
    lines.push("ServerAliveInterval 30".into());

    if let Some(line) = lines.iter().find(|line| line.contains(char::is_control)) {
        Err(Kind::Usage.because(format!("ssh's configuration can't hold a control character: {line:?}")))?;
    }
    if let Some(profile) = os::variable("AWS_PROFILE").filter(|_| settings.profile.is_none()) {
        warn!("an editor may not have your AWS_PROFILE; pass --profile {profile} to put it in the stanza");
    }
    // The file that this is appended to may lack its last line break.
    print(format!("\n{}\n", lines.join("\n    ")))
}

fn patterns(args: &SshConfigArgs, via: &Via) -> Result<String, Failure> {
    match &args.target {
        _ if !args.hosts.is_empty() => Ok(args.hosts.join(" ")),
        Some(target) => parse::host(&target.to_string()).map_err(|_| {
            Kind::Usage
                .because(format!("{target} can't be a host's name in ssh"))
                .hint("give it one, as in `ssm-tunnel ssh-config bastion --target ...`")
        }),
        // Instance Connect knows only EC2's instances.
        None if args.push_key.is_some() || *via != Via::SessionManager => Ok("i-*".into()),
        None => Ok("i-* mi-*".into()),
    }
}

fn proxy_command(args: &SshConfigArgs, settings: &Settings) -> Result<String> {
    let mut arguments = Arguments(vec![this_binary()?, "stdio".into()]);
    arguments.add("--profile", &settings.profile);
    arguments.add("--region", &settings.region);
    arguments.add_roles("--role-arn", settings);
    arguments.add("--endpoint-url", &settings.endpoint_url);
    arguments.add_path("--ca-bundle", settings.ca_bundle.as_deref())?;
    arguments.add("--via", &args.via);
    arguments.add("--endpoint-id", &args.endpoint_id);
    arguments.add("--max-tunnel-duration", args.max_tunnel_duration);
    arguments.add_path("--push-key", args.push_key.as_deref())?;
    arguments.add("--target", &args.target);
    arguments.0.extend(args.any.then(|| "--any".to_owned()));

    let mut words: Vec<_> = arguments.0.iter().map(|word| quote(word)).collect();
    words.extend(args.target.is_none().then(|| "--target '%h'".to_owned()));
    // Whoever ssh logs in as, which `ssh USER@HOST` can change.
    words.extend(args.push_key.is_some().then(|| "--user '%r'".to_owned()));
    Ok(words.join(" ") + " --port %p")
}

/// For ssh, which expands `%`, and then for the user's shell. Backslashes go outside the quotes, because inside
/// them fish and ssh's own parser take one for an escape, and other shells don't.
fn quote(word: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_./:@".contains(it);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    let escape = |character| match character {
        '\'' | '\\' => format!(r"'\{character}'"),
        '%' => "%%".to_owned(),
        _ => character.to_string(),
    };
    format!("'{}'", word.chars().map(escape).collect::<String>())
}

/// The private key beside the public one. Given the public key instead, ssh asks its agent for the other half.
fn identity_file(public: &Path) -> Result<String> {
    let private = public.with_extension("");
    let has_private = public.extension().is_some_and(|it| it == "pub") && private.is_file();
    let path = absolute(if has_private { &private } else { public })?;
    if path.contains("${") {
        Err(Kind::Usage
            .because(format!("ssh would take part of {path} for a variable"))
            .hint("move the key"))?;
    }
    Ok(format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%")))
}
