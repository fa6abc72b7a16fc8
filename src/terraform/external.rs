//! Answers a query from Terraform's `external` data source, which speaks flat JSON objects of strings.

use std::time::Duration;

use serde_json::{Map, Value};

use super::config::{Config, Outputs};
use super::{forward, tokens};
use crate::aws::{Aws, Role, Settings};
use crate::failure::{Failure, Kind};
use crate::os::{self, ProcessId};
use crate::parse;
use crate::scope::Scope;

const IDENTITY_KEYS: [&str; 3] = ["region", "profile", "role_arn"];

pub struct Answer {
    pub result: Map<String, Value>,
    /// If a tunnel was opened, the process that it must last as long as.
    pub hold_for: Option<ProcessId>,
}

/// The query's `region`, `profile` and `role_arn` are added to `settings`.
pub async fn answer(query: &[u8], mut settings: Settings, scope: &Scope) -> Result<Answer, Failure> {
    let (config, wants_token) = read_query(query)?;
    settings.region = config.parse("region", parse::region)?.or(settings.region);
    settings.profile = config.text("profile")?.or(settings.profile);
    settings.roles.extend(config.text("role_arn")?.map(Role::new));

    if wants_token {
        let outputs = tokens::Request::read_eks(&config)?.mint(&Aws::load(settings).await?).await?;
        return Ok(Answer { result: as_strings(outputs), hold_for: None });
    }
    let request = forward::Request::read(&config)?;
    let terraform =
        find_terraform().ok_or_else(|| Kind::Other.because("can't tell which process is Terraform"))?;
    let listener = request.bind((terraform, query))?;
    let result = as_strings(forward::outputs(&listener));
    let forward = request.serve(listener, Aws::load(settings).await?, scope);
    // This is our one chance to show an error. Only a target that may yet boot is left for first use.
    match forward.ready(Duration::ZERO).await {
        Err(failure) if failure.kind != Kind::TargetAbsent => Err(failure),
        _ => Ok(Answer { result, hold_for: Some(terraform) }),
    }
}

fn read_query(query: &[u8]) -> Result<(Config, bool), Failure> {
    let query: Map<String, Value> = serde_json::from_slice(query).map_err(|error| {
        Kind::Usage
            .because(format!("the query on stdin is not a JSON object: {error}"))
            .hint(r#"it looks like {"target": "i-0123456789abcdef0", "remote_port": "5432"}"#)
    })?;
    let wants_token = query.contains_key("cluster_name");
    let schema = if wants_token { tokens::EKS_SCHEMA } else { forward::SCHEMA };
    let keys: Vec<_> = schema.inputs().map(|attribute| attribute.name).chain(IDENTITY_KEYS).collect();

    let mut values = Vec::new();
    for (key, value) in query {
        if !keys.contains(&key.as_str()) {
            let beside = if wants_token { " beside cluster_name" } else { "" };
            let hint = format!("the keys are {}", keys.join(", "));
            return Err(Kind::Usage.because(format!("{key}: unknown key{beside}")).hint(hint));
        }
        match value {
            Value::String(text) => values.push((key.into(), text.into())),
            Value::Null => {}
            _ => return Err(Kind::Usage.because(format!("{key}: expected a string"))),
        }
    }
    Ok((Config::new(values), wants_token))
}

fn as_strings(outputs: Outputs) -> Map<String, Value> {
    let text = |value: rmpv::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    outputs.into_iter().map(|(name, value)| (name.into(), text(value).into())).collect()
}

/// The provider that ran us exits as soon as it has our answer, so the tunnel is tied to that provider's
/// parent, whatever wrappers lie between. Run by anything else, it is tied to its caller.
fn find_terraform() -> Option<ProcessId> {
    // The first is our own other half, which waits for us to detach.
    let ancestors: Vec<_> = os::ancestors().skip(1).collect();
    // Linux cuts a process's name to 15 bytes.
    let is_provider = |process: &&os::Process| process.name.starts_with("terraform-provi");
    let above_provider = ancestors.iter().skip_while(|it| !is_provider(it)).find(|it| !is_provider(it));
    above_provider.or(ancestors.first()).map(|process| process.id)
}
