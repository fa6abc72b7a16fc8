//! What the released versions offer and store, as frozen in `tests/released`. Later versions may only add to it.

#[cfg(unix)] // The recordings are of a Unix socket.
mod background;
mod commands;
mod role_cache;
mod saved;
mod schema;
mod stored_commands;
mod trust;
#[cfg(target_os = "linux")]
mod unfinished_copies;

use std::path::{Path, PathBuf};
use std::process::Command;

use harness::{Rig, binary};
use serde_json::Value;
use ssm_sim::{ACCOUNT, Action};

/// Returns a fixture with its placeholders filled in.
fn fixture(name: &str, rig: &Rig, local_port: u16) -> String {
    // Windows takes these too, and they need no escaping.
    let with_slashes = |path: &Path| path.to_str().unwrap().replace(std::path::MAIN_SEPARATOR, "/");
    frozen(name)
        .replace("{binary}", &with_slashes(&binary()))
        .replace("{home}", &with_slashes(rig.home()))
        .replace("{endpoint_url}", &rig.sim.endpoint())
        .replace("{local_port}", &local_port.to_string())
}

/// Returns a fixture as it is.
fn frozen(name: &str) -> String {
    std::fs::read_to_string(frozen_path(name)).unwrap()
}

fn frozen_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(name)
}

/// The exec step of a user in a recorded kubeconfig, as kubectl would run it.
fn exec_step(rig: &Rig, kubeconfig: &str, user: &str, port: u16) -> Command {
    let config: Value = serde_json::from_str(&fixture(kubeconfig, rig, port)).unwrap();
    let user = config["users"].as_array().unwrap().iter().find(|it| it["name"] == user).unwrap();
    let exec = &user["user"]["exec"];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut command = rig.command(text(&exec["command"]));
    command.args(exec["args"].as_array().unwrap().iter().map(text));
    for variable in exec["env"].as_array().into_iter().flatten() {
        command.env(text(&variable["name"]), text(&variable["value"]));
    }
    command
}

/// Checks that `now` has each key of `released` with the same value, or for `varying` keys with the same type.
#[track_caller]
fn assert_extends(now: &Value, released: &Value, varying: &[&str]) {
    fn extends(now: &Value, released: &Value, varying: &[&str]) -> bool {
        match (now, released) {
            (Value::Object(now), Value::Object(released)) => released.iter().all(|(key, released)| {
                now.get(key).is_some_and(|now| match varying.contains(&key.as_str()) {
                    true => std::mem::discriminant(now) == std::mem::discriminant(released),
                    false => extends(now, released, varying),
                })
            }),
            (Value::Array(now), Value::Array(released)) => {
                now.len() == released.len() && now.iter().zip(released).all(|it| extends(it.0, it.1, varying))
            }
            _ => now == released,
        }
    }
    assert!(
        extends(now, released, varying),
        "{now:#}\nlacks or changes something of the released\n{released:#}"
    );
}

/// Gives the rig the profile `staging`, and the simulator's authority as `certs/ca.pem`.
fn add_profile_and_authority(rig: &Rig) {
    rig.sim.add_key(ssm_sim::Key::user("staging", "AKIDSTAGING", "secret"));
    rig.write(
        ".aws/credentials",
        "[staging]\naws_access_key_id = AKIDSTAGING\naws_secret_access_key = secret\n",
    );
    rig.write("certs/ca.pem", std::fs::read(rig.sim.ca_file().unwrap()).unwrap());
}

/// Checks that the profile `staging` assumed the role `first`, and that this assumed `second` as the fixtures ask.
#[track_caller]
fn assert_assumed_both_roles(rig: &Rig) {
    let calls = rig.sim.calls();
    let assuming = |name| {
        let arn = format!("arn:aws:iam::{ACCOUNT}:role/{name}");
        calls
            .iter()
            .find(|call| call.action == Action::AssumeRole && call.parameters["RoleArn"] == arn)
            .unwrap()
    };
    assert_eq!(assuming("first").access_key, "AKIDSTAGING");
    let second = assuming("second");
    assert!(second.identity.as_ref().unwrap().ends_with("assumed-role/first/alex"), "{second:?}");
    assert_eq!(second.parameters["ExternalId"], "4711");
    assert_eq!(second.parameters["RoleSessionName"], "alex");
}
