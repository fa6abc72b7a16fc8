//! The files that `scripts/release` makes, each installed as a user would, and the workflow that publishes them.

mod fixture;
mod install_scripts;
mod packages;
mod terraform;

use std::fs;
use std::path::Path;

use fixture::{Binaries, PLATFORMS, VERSION, release};
use harness::programs::{program, search_path};
use harness::{Rig, Run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_checksums_cover_every_file_and_are_signed() {
    let (rig, release) = (Rig::start(), release());
    let run = |name: &str, arguments: &[&str]| {
        let mut command = rig.command(program(name));
        command.args(arguments).current_dir(&release.folder).run().succeeds().text()
    };
    run("gpg", &["--no-autostart", "--import", release.public_key.to_str().unwrap()]);
    for (prefix, files) in [
        ("ssm-tunnel", fs::read_dir(&release.folder).unwrap().count() - 2),
        ("terraform-provider-ssmtunnel", PLATFORMS.len() + 1),
    ] {
        let sums = format!("{prefix}_{VERSION}_SHA256SUMS");
        assert_eq!(run("sha256sum", &["--strict", "--check", &sums]).matches(": OK").count(), files);
        run("gpg", &["--no-autostart", "--verify", &format!("{sums}.sig"), &sums]);
    }
}

#[test]
fn a_release_that_would_be_wrong_is_not_made() {
    let rig = Rig::start();
    let (binaries, out) = (Binaries::stand_ins(rig.home().join("binaries")), rig.home().join("dist"));
    let refuses = |complaint| binaries.release_into(&out).run().exits(1, &[complaint]);

    fs::write(binaries.of(fixture::native()), "#!/bin/sh\necho ssm-tunnel 0.1.0\n").unwrap();
    refuses("the binary is ssm-tunnel 0.1.0");
    fs::remove_file(binaries.of(&fixture::WINDOWS)).unwrap();
    refuses("ssm-tunnel.exe is missing");
    assert!(!out.exists());

    let earlier = rig.write("dist/earlier", "");
    refuses("is not empty");
    assert!(earlier.exists());
}

#[test]
fn the_workflow_and_the_scripts_pass_their_linters() {
    let rig = Rig::start();
    for (linter, file) in [
        ("actionlint", ".github/workflows/build.yml"),
        ("shellcheck", "scripts/release"),
        ("shellcheck", "packaging/install.sh"),
    ] {
        let file = Path::new(ROOT).join(file);
        rig.command(program(linter)).arg(file).env("PATH", search_path()).run().succeeds();
    }
}
