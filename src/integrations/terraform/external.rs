//! Answers a query from Terraform's `external` data source, which speaks flat JSON objects of strings.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::config::{Config, Outputs};
use super::{hints, tokens, tunnels, unused};
use crate::aws::{Aws, Role, Settings};
use crate::background::registry::{Name, Naming};
use crate::background::{Background, Job};
use crate::base::cause::word_hints_with;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, ProcessId};
use crate::base::parse;
use crate::tunnel::TunnelSpec;

const IDENTITY_KEYS: [&str; 3] = ["region", "profile", "role_arn"];

/// Returns a token, or the address of a tunnel. The query's `region`, `profile` and `role_arn` are added to `settings`.
pub async fn answer(query: &[u8], mut settings: Settings, background: &Background) -> Result<Value, Failure> {
    word_hints_with(hints::for_query);
    let query: Map<String, Value> = serde_json::from_slice(query).map_err(|error| {
        Kind::Usage
            .because(format!("the query on stdin is not a JSON object: {error}"))
            .hint(r#"it looks like {"target": "i-0123456789abcdef0", "remote_port": "5432"}"#)
    })?;
    let wants_token = query.contains_key("cluster_name");
    let config = read_query(query, wants_token)?;
    settings.region = config.parse("region", parse::region)?.or(settings.region);
    settings.profile = config.text("profile")?.or(settings.profile);
    settings.roles.extend(config.text("role_arn")?.map(Role::new));
    let outputs = if wants_token {
        let request = tokens::TokenRequest::read_eks(&config)?;
        request.mint(&Aws::load(settings).await?).await?
    } else {
        ensure_tunnel(read_tunnel(&config)?, settings, background).await?
    };
    Ok(as_strings(outputs))
}

/// Reads a tunnel. A setting that would have no effect is an error, since the data source shows no warnings.
fn read_tunnel(config: &Config) -> Result<TunnelSpec, Failure> {
    let spec = tunnels::read_forward(config)?;
    if spec.login.is_some() {
        return Err(Kind::Usage
            .because("rds_login can't be used here, since the port's password would be saved in the state")
            .hint("use the provider's ssmtunnel_forward"));
    }
    match unused::in_tunnel(config, &spec).first() {
        Some(unused) => Err(Kind::Usage
            .because(format!("{} has no effect. {}", unused.path, unused.why))
            .hint("leave it out")),
        None => Ok(spec),
    }
}

/// Starts or shares a tunnel. It gets a session at once, because a query is our one chance to show an error.
async fn ensure_tunnel(mut spec: TunnelSpec, settings: Settings, background: &Background) -> Result<Outputs> {
    let terraform = find_terraform().context("can't tell which process is Terraform")?;
    spec.port_seed = Some(tunnels::port_seed((terraform, &spec)));
    let naming = Naming::Generated(Name::for_tunnel(&spec));
    let job = Job { owner: Some(terraform), ..Job::new(spec, naming) };
    let aws = Aws::load(settings).await?;
    let record = background.ensure(&job, &aws).await?.record;
    let address = record.forwards.first().and_then(|it| it.local_endpoint.parse().ok());
    Ok(tunnels::outputs(address.with_context(|| format!("the tunnel {} has no port", record.name))?))
}

/// Checks a query's keys, and returns its values as those of a block.
fn read_query(query: Map<String, Value>, wants_token: bool) -> Result<Config, Failure> {
    let schema = if wants_token { tokens::EKS_SCHEMA } else { tunnels::forward_schema() };
    let keys: Vec<_> = schema.inputs().map(|attribute| attribute.name).chain(IDENTITY_KEYS).collect();

    let mut values = Vec::new();
    for (key, value) in query {
        let is_an_attribute = schema.attributes.iter().any(|attribute| attribute.name == key);
        if !is_an_attribute && !IDENTITY_KEYS.contains(&key.as_str()) {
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
    let config = Config::new(values);
    unused::refuse_results(&config, &schema)?;
    Ok(config)
}

fn as_strings(outputs: Outputs) -> Value {
    let text = |value: rmpv::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    outputs.into_iter().map(|(name, value)| (name, text(value))).collect()
}

/// Finds the process that a tunnel lasts as long as. The provider that ran us exits as soon as it has our answer, so it
/// is that provider's parent, whatever wrappers lie between. With no such provider, it is our caller.
fn find_terraform() -> Option<ProcessId> {
    let ancestors: Vec<_> = os::ancestors().collect();
    // Linux cuts a process's name to 15 bytes.
    let is_provider = |process: &&os::Process| process.name.starts_with("terraform-provi");
    let above_provider = ancestors.iter().skip_while(|it| !is_provider(it)).find(|it| !is_provider(it));
    above_provider.or(ancestors.first()).map(|process| process.id)
}
