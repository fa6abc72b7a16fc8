//! The records of `ssm-tunnel trust`.

use std::fs;
use std::path::PathBuf;

use aws_lc_rs::digest::{SHA256, digest};
use harness::{Rig, Run};

use super::frozen;

const FILE: &str = "ssm-tunnel.toml";
const EXEC: &str = "exec --tunnel db -- true";

fn record_name(file_path: &[u8]) -> String {
    hex::encode(digest(&SHA256, file_path))
}

/// The released record. Finding it shows that its name was made from the file's path as [`record_name`] makes it.
fn released_record() -> String {
    let name = record_name(frozen("0.2.0/trust/path").as_bytes());
    frozen(&format!("0.2.0/trust/trusted/{name}"))
}

/// Returns a rig that has the file, and the path that the released version would give its record there.
fn start() -> (Rig, PathBuf) {
    let rig = Rig::start();
    let file = rig.write(FILE, frozen("0.2.0/trust/ssm-tunnel.toml")).canonicalize().unwrap();
    let folder = rig.home().join(".local/state/ssm-tunnel/trusted");
    fs::create_dir_all(&folder).unwrap();
    (rig, folder.join(record_name(file.as_os_str().as_encoded_bytes())))
}

#[test]
fn a_released_record_vouches_for_its_file_until_that_changes() {
    let (rig, record) = start();
    rig.tunnel(EXEC).run().exits(255, &["ssm-tunnel trust"]);
    fs::write(record, released_record()).unwrap();
    rig.tunnel(EXEC).run().succeeds();
    assert_eq!(rig.sim.sessions()[0].reason.as_deref(), Some("on call"));

    rig.write(FILE, frozen("0.2.0/trust/ssm-tunnel.toml").replace("on call", "off duty"));
    rig.tunnel(EXEC).run().exits(255, &["ssm-tunnel trust"]);
}

#[test]
fn a_released_record_can_be_revoked() {
    let (rig, record) = start();
    fs::write(record, released_record()).unwrap();
    rig.tunnel("trust --revoke").run().succeeds();
    rig.tunnel(EXEC).run().exits(255, &["ssm-tunnel trust"]);
}
