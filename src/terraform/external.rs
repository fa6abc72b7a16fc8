//! Answers a query from Terraform's `external` data source, which speaks flat JSON objects of strings.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Map, Value};
use tracing::debug;

use super::config::{Config, Outputs};
use super::{forward, tokens};
use crate::aws::{Aws, Role, Settings};
use crate::failure::{Failure, Kind};
use crate::os::{self, Attached, ProcessId};
use crate::parse;
use crate::registry::{Joined, Name, Naming, Place, Purpose, Registration, Registry};
use crate::scope::Scope;

const IDENTITY_KEYS: [&str; 3] = ["region", "profile", "role_arn"];

pub struct Answer {
    pub result: Map<String, Value>,
    /// There is none for a token, or for a tunnel that an earlier query of this run started.
    pub started: Option<Started>,
}

/// A tunnel that this process has to keep running.
pub struct Started {
    /// A runner may have nowhere to keep state. Its tunnels are then neither listed nor shared.
    registration: Option<Registration>,
    terraform: ProcessId,
    scope: Scope,
}

/// The query's `region`, `profile` and `role_arn` are added to `settings`.
pub async fn answer(query: &[u8], mut settings: Settings, scope: &Scope) -> Result<Answer, Failure> {
    let (config, wants_token) = read_query(query)?;
    settings.region = config.parse("region", parse::region)?.or(settings.region);
    settings.profile = config.text("profile")?.or(settings.profile);
    settings.roles.extend(config.text("role_arn")?.map(Role::new));

    if wants_token {
        let outputs = tokens::Request::read_eks(&config)?.mint(&Aws::load(settings).await?).await?;
        return Ok(Answer { result: as_strings(outputs), started: None });
    }
    Ok(answer_with_tunnel(forward::Request::read(&config)?, settings, scope).await?)
}

async fn answer_with_tunnel(request: forward::Request, settings: Settings, scope: &Scope) -> Result<Answer> {
    let terraform = find_terraform().context("can't tell which process is Terraform")?;
    let aws = Aws::load(settings).await?;
    let naming = Naming::Like(Name::for_route(&request.route));
    let purpose = Purpose::new(&aws, &request, Some(terraform)).await?;
    let place = async { Registry::locate()?.claim_or_join(&naming, &purpose, Duration::ZERO, scope).await };
    let registration = match place.await {
        Ok(Place::Claimed(registration)) => Some(registration),
        Ok(Place::Joined(Joined { record, readiness })) => {
            unless_booting(readiness)?;
            let address = record.forwards.first().and_then(|it| it.local_endpoint.parse().ok());
            let address = address.with_context(|| format!("the tunnel {} has no port", record.name))?;
            return Ok(Answer { result: as_strings(forward::outputs(address)), started: None });
        }
        Err(error) => {
            debug!("this tunnel won't be listed or shared: {error:#}");
            None
        }
    };

    let scope = registration.as_ref().map_or(scope, Registration::scope).clone();
    let listener = request.bind((terraform, &request))?;
    let result = as_strings(forward::outputs(forward::address(&listener)));
    let forward = request.serve(listener, aws, &scope);
    let usable = async { unless_booting(forward.ready(Duration::ZERO).await) };
    match &registration {
        Some(registration) => registration.start(std::slice::from_ref(&forward), usable).await?,
        None => usable.await?,
    }
    Ok(Answer { result, started: Some(Started { registration, terraform, scope }) })
}

/// A query is our one chance to show an error. Only a target that may yet boot is left for first use.
fn unless_booting(readiness: Result<(), Failure>) -> Result<(), Failure> {
    readiness.or_else(|failure| if failure.kind == Kind::TargetAbsent { Ok(()) } else { Err(failure) })
}

impl Started {
    /// Lets the caller go on, and returns when Terraform exits or the tunnel is stopped.
    pub async fn keep(self, attached: Attached) -> Result<()> {
        let log = self.registration.as_ref().map(Registration::open_log).transpose()?;
        attached.detach(log).await.context("can't go into the background")?;
        tokio::select! {
            () = os::process_exited(self.terraform) => Ok(()),
            () = self.scope.stopped() => Ok(()),
        }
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
