//! The calls that Terraform makes to use a forward.

use std::net::TcpStream;

use rmpv::Value;
use serde_json::Value as Json;
use ssm_sim::{Action, TARGET, servers};

use super::client::Client;
use super::wire::{Block, CloseRequest, ConfigRequest, DynamicValue, Response};
use crate::{Finished, Rig, assert_echoes, connect, random_bytes};

pub const FORWARD: &str = "ssmtunnel_forward";

/// A block as Terraform sends it, with a null or an empty list for all that is not `set`.
pub fn config(block: &Block, set: &[(&str, Value)]) -> DynamicValue {
    let value = |name: &str| set.iter().find(|(key, _)| *key == name).map_or(Value::Nil, |it| it.1.clone());
    let attributes = block.attributes.iter().map(|it| (it.name.as_str().into(), value(&it.name)));
    let items = |name: &str| value(name).as_array().cloned().unwrap_or_default();
    let blocks = block.blocks.iter().map(|it| (it.name.as_str().into(), Value::Array(items(&it.name))));
    let mut msgpack = Vec::new();
    rmpv::encode::write_value(&mut msgpack, &Value::Map(attributes.chain(blocks).collect())).unwrap();
    DynamicValue { msgpack }
}

/// A value as Terraform sends it. The string `?` stands for one that is not known yet.
pub fn encode(json: &Json) -> Value {
    match json {
        Json::String(text) if text == "?" => Value::Ext(0, vec![0]),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(encode).collect(),
        Json::Object(pairs) => {
            Value::Map(pairs.iter().map(|(key, it)| (key.as_str().into(), encode(it))).collect())
        }
        other => other.as_bool().map_or(Value::Nil, Value::from),
    }
}

/// Makes the calls of one phase of a run, and uses the forward across a dropped link.
pub fn run_a_phase(rig: &Rig, client: Client) -> Finished {
    let echo = servers::echo();
    rig.sim.map_port("db.internal", 5432, echo.addr());
    let schema = client.schema();
    let settings = config(&schema.provider.block, &[("region", "eu-west-1".into())]);
    let request = ConfigRequest { name: "1.10.0".into(), config: settings };
    let configured: Response = client.call("tfplugin6.Provider/ConfigureProvider", request);
    assert!(configured.diagnostics.is_empty(), "{configured:?}");

    let block = &schema.ephemeral_resources[FORWARD].block;
    // Equal resources under one Terraform choose the same port, so the reason sets this test's apart.
    let set = [
        ("target", TARGET.into()),
        ("remote_host", "db.internal".into()),
        ("remote_port", 5432.into()),
        ("reason", rig.sim.endpoint().into()),
    ];
    let request = ConfigRequest { name: FORWARD.into(), config: config(block, &set) };
    let opened: Response = client.call("tfplugin6.Provider/OpenEphemeralResource", request);
    assert!(opened.diagnostics.is_empty(), "{opened:?}");
    let result = rmpv::decode::read_value(&mut &opened.result.msgpack[..]).unwrap();
    assert_eq!(result.as_map().unwrap().len(), block.attributes.len(), "Terraform wants each one: {result}");
    let port = u16::try_from(result["local_port"].as_u64().unwrap()).unwrap();
    assert_eq!(result["local_host"].as_str(), Some("127.0.0.1"));
    assert_eq!(result["local_endpoint"].as_str(), Some(&*format!("127.0.0.1:{port}")));
    assert!(set.iter().all(|(name, value)| result[*name] == *value), "{result}");
    assert!(rig.sim.sessions().is_empty(), "a session started before anything connected");

    let connection = connect(port);
    assert_echoes(&connection, &random_bytes(1, 200_000));
    rig.sim.all_sessions().cut();
    assert_echoes(&connection, b"again");
    assert_eq!(rig.sim.view().last(Action::StartSession).region, "eu-west-1");

    let request = CloseRequest { type_name: FORWARD.into(), private: opened.private };
    let closed: Response = client.call("tfplugin6.Provider/CloseEphemeralResource", request);
    assert!(closed.diagnostics.is_empty(), "{closed:?}");
    assert!(rig.sim.view().all_ended());
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err(), "the port is still open");

    let socket = client.address.clone();
    let finished = client.shut_down().wait().succeeds();
    assert!(!std::path::Path::new(&socket).exists());
    finished
}
