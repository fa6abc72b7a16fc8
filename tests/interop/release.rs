//! The release files, and the workflow that builds them.

use std::fs;
use std::path::Path;

use harness::{Forward, Rig, Run, assert_echoes};
use ssm_sim::{TARGET, servers};

use crate::programs::{program, search_path};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_archive_forwards_a_port_and_terraform_accepts_the_zip() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let binary = std::env::var_os("SSM_TUNNEL_STATIC_BIN").expect("tests/interop/run sets this");
    rig.command(Path::new(ROOT).join("scripts/release")).env("SSM_TUNNEL_BIN", binary).run().succeeds();
    let unpack = "cd dist && sha256sum --check *.sha256 && tar -xzf *.tar.gz -C .. --strip-components=1";
    assert_eq!(rig.command("sh").args(["-c", unpack]).run().succeeds().text().matches(": OK").count(), 2);
    for file in ["man/ssm-tunnel-forward.1", "completions/ssm-tunnel.bash", "LICENSE"] {
        assert!(rig.home().join(file).is_file(), "{file} is missing");
    }
    let mut forward = rig.command(rig.home().join("ssm-tunnel"));
    forward.args(["forward", "--target", TARGET, "--local-port", "0", "--port", &echo.port().to_string()]);
    assert_echoes(&Forward::start(&mut forward).connect(), b"hello");

    // A folder of zips is one of the layouts that Terraform reads.
    let mirror = rig.home().join("mirror/ssm-tunnel.local/local");
    fs::create_dir_all(&mirror).unwrap();
    fs::rename(rig.home().join("dist"), mirror.join("ssmtunnel")).unwrap();
    let provider = format!(r#"{{ source = "ssm-tunnel.local/local/ssmtunnel", version = "{VERSION}" }}"#);
    rig.write("main.tf", format!("terraform {{\n required_providers {{\n ssmtunnel = {provider}\n }}\n}}\n"));
    let terraform = |arguments: &[&str]| {
        rig.command(program("terraform"))
            .args(arguments)
            .env("CHECKPOINT_DISABLE", "1")
            .run()
            .succeeds()
            .text()
    };
    terraform(&["init", "-plugin-dir=mirror"]);
    assert!(terraform(&["providers", "schema", "-json"]).contains("ssmtunnel_forward"));
}

#[test]
fn the_workflow_passes_actionlint() {
    let workflow = Path::new(ROOT).join(".github/workflows/build.yml");
    Rig::start().command(program("actionlint")).arg(workflow).env("PATH", search_path()).run().succeeds();
}
