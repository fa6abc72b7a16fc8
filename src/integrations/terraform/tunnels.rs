//! `ephemeral "ssmtunnel_forward"` and `ephemeral "ssmtunnel_proxy"`

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use super::config::{Config, Outputs, Problem};
use super::schema::SetBy::{Defaulted, Optional, Output, Required};
use super::schema::{Attribute, Block, Type};
use crate::base::failure::Failure;
use crate::base::parse;
use crate::tunnel::settings::{
    DefaultPort, KEYS, Key, ProxyAddress, Resources, Shape, TerraformName, TunnelSettings,
};
use crate::tunnel::{LoginPort, PasswordLife, TunnelSpec};

/// The results of both resources. `local_port` can also be set.
const ADDRESS: [Attribute; 3] = [
    Defaulted.of(Type::Number, "local_port", "The port to listen on. By default, a free one."),
    Output.of(Type::String, "local_host", "The address to connect to."),
    Output.of(Type::String, "local_endpoint", "local_host and local_port, joined by a colon."),
];
/// The results of a forward with `rds_login`.
const LOGIN: [Attribute; 2] = [
    Output.of(Type::String, "password", "The port's own password, with rds_login.").sensitive(),
    Output
        .of(Type::String, "url", "The port's URL with the user and that password, with rds_login.")
        .sensitive(),
];
const URL: Attribute = Output.of(Type::String, "url", "The proxy's http:// URL, for a provider's proxy_url.");

/// The default of `wait`. The target may have been created by this very run, and still be booting.
const DEFAULT_WAIT: Duration = Duration::from_secs(5 * 60);

pub fn forward_schema() -> Block {
    static ATTRIBUTES: LazyLock<Vec<Attribute>> =
        LazyLock::new(|| keys_of(Resources::Forward).map(declare).chain(ADDRESS).chain(LOGIN).collect());
    Block {
        description: "A local port that leads to a private host, for as long as the run needs it.",
        attributes: &ATTRIBUTES,
        blocks: &[],
    }
}

pub fn proxy_schema() -> Block {
    static ATTRIBUTES: LazyLock<Vec<Attribute>> =
        LazyLock::new(|| keys_of(Resources::Proxy).map(declare).chain(ADDRESS).chain([URL]).collect());
    Block {
        description: "A SOCKS5 and HTTP proxy that reaches private hosts by their own names, for as long as the run needs it.",
        attributes: &ATTRIBUTES,
        blocks: &[],
    }
}

/// Reads the resource as a tunnel with one forward.
pub fn read_forward(config: &Config) -> Result<TunnelSpec, Problem> {
    read(config, Resources::Forward)
}

/// Reads the resource as a tunnel with only a proxy.
pub fn read_proxy(config: &Config) -> Result<TunnelSpec, Problem> {
    read(config, Resources::Proxy)
}

fn read(config: &Config, resource: Resources) -> Result<TunnelSpec, Problem> {
    let mut settings = TunnelSettings::default();
    let mut problems = Vec::new();
    for (key, attribute) in keys_of(resource) {
        problems.extend(fill(&mut settings, key, attribute, config).err());
    }
    problems.extend(fill_local_port(&mut settings, resource, config).err());
    if let Err(failure) = settings.session.transport.resolve() {
        problems.push(config.invalid("via", failure));
    }
    // A mistake is reported even while another attribute is unknown.
    if let Some(first) = problems.into_iter().min_by_key(|problem| matches!(problem, Problem::Unknown(_))) {
        return Err(first);
    }

    // A plan that never connects must pass, so here it is a connection that waits for the target, and not the start.
    let connection_wait = settings.session.node.wait.take().unwrap_or(DEFAULT_WAIT);
    let mut spec = settings.resolve(DefaultPort::Free).map_err(Problem::Invalid)?;
    if let Some(login) = &mut spec.login {
        login.password = PasswordLife::Seeded;
    }
    Ok(TunnelSpec {
        port_hint: Some("choose another local_port, or leave it out".into()),
        allows_absent_target: true,
        connection_wait,
        ..spec
    })
}

fn fill(
    settings: &mut TunnelSettings,
    key: &Key,
    attribute: TerraformName,
    config: &Config,
) -> Result<(), Problem> {
    let name = attribute.name;
    let texts = if key.shape == Shape::List {
        config.texts(name)?
    } else if attribute.is_negated {
        Vec::from_iter(config.parse(name, parse::boolean)?.map(|is_on| (!is_on).to_string()))
    } else {
        Vec::from_iter(config.text(name)?)
    };
    if texts.is_empty() && attribute.is_required {
        return Err(config.invalid(name, "it is required"));
    }
    for text in texts {
        key.fill(settings, &text, Path::new("")).map_err(|why| config.invalid(name, why))?;
    }
    Ok(())
}

/// Reads `local_port`. It can't be given as 0, because Terraform won't let a result differ from what was configured.
fn fill_local_port(
    settings: &mut TunnelSettings,
    resource: Resources,
    config: &Config,
) -> Result<(), Problem> {
    let port = config.parse("local_port", parse::port)?.unwrap_or(0);
    if resource == Resources::Proxy {
        settings.listen.proxy = Some(ProxyAddress { bind: None, port });
    } else {
        settings.listen.local_port = Some(port);
    }
    Ok(())
}

/// Returns the keys that a resource has, each with its attribute.
fn keys_of(resource: Resources) -> impl Iterator<Item = (&'static Key, TerraformName)> {
    let in_terraform = KEYS.iter().filter_map(|key| Some((key, key.terraform?)));
    in_terraform.filter(move |(_, attribute)| [resource, Resources::Both].contains(&attribute.resources))
}

fn declare((key, attribute): (&Key, TerraformName)) -> Attribute {
    let r#type = match key.shape {
        Shape::Text | Shape::Path => Type::String,
        Shape::Number => Type::Number,
        Shape::Switch => Type::Bool,
        Shape::List => Type::Strings,
        Shape::Table => unreachable!("no attribute is read as a table"),
    };
    let set_by = if attribute.is_required { Required } else { Optional };
    set_by.of(r#type, attribute.name, attribute.description)
}

/// Returns the seed that gives a resource the same free port in each phase of a run. OpenTofu hands the plan's port to
/// the apply when it comes from a module.
pub fn port_seed(identity: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(identity)
}

pub fn outputs(address: SocketAddr) -> Outputs {
    vec![
        ("local_host", address.ip().to_string().into()),
        ("local_port", address.port().into()),
        ("local_endpoint", address.to_string().into()),
    ]
}

pub async fn login_outputs(port: &LoginPort, address: SocketAddr) -> Result<Outputs, Failure> {
    let password = port.password.current().await?;
    Ok(vec![("password", password.expose().into()), ("url", port.spec.url(address, Some(&password)).into())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_attribute_that_can_be_set_has_a_row_or_is_the_local_port() {
        for (schema, resource) in [(forward_schema(), Resources::Forward), (proxy_schema(), Resources::Proxy)]
        {
            let declared: Vec<_> = schema.inputs().map(|attribute| attribute.name).collect();
            let read: Vec<_> = keys_of(resource).map(|(_, it)| it.name).chain(["local_port"]).collect();
            assert_eq!(declared, read);
        }
    }

    #[test]
    fn a_mistake_is_reported_while_the_target_is_unknown() {
        let read_with = |linger: &str| {
            let target = ("target".into(), rmpv::Value::Ext(0, Vec::new()));
            read_forward(&Config::new(vec![
                target,
                ("remote_port".into(), 80.into()),
                ("linger".into(), linger.into()),
            ]))
        };
        assert!(matches!(read_with("1s"), Err(Problem::Unknown(name)) if name == "target"));
        assert!(matches!(read_with("soon"), Err(Problem::Invalid(it)) if it.message.starts_with("linger: ")));
    }
}
