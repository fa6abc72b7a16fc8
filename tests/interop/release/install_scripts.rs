//! `install.sh`, and `install.ps1` as far as PowerShell on Linux can take it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use harness::programs::pwsh;
use harness::{Rig, Run};

use super::fixture::{
    Binaries, PLATFORMS, Platform, VERSION, WINDOWS, assert_forwards, native, release, serve_files,
};

fn install_sh(rig: &Rig, folder: &Path) -> Command {
    let mut command = rig.command("sh");
    command.arg(folder.join("install.sh"));
    command
}

fn install_ps1(rig: &Rig, folder: &Path) -> Command {
    let mut command = pwsh(rig);
    command.arg("-File").arg(folder.join("install.ps1"));
    command
}

#[test]
fn sh_installs_when_piped_from_the_releases_address() {
    let rig = Rig::start();
    let script = format!("curl -fsS {}/install.sh | sh", release().url);
    rig.command("sh").args(["-c", &script]).run().exits(0, &["Installed", "not on your PATH"]);
    assert_forwards(&rig, &mut rig.command(rig.home().join(".local/bin/ssm-tunnel")));
}

#[test]
fn powershell_installs_when_piped_from_the_releases_address() {
    let rig = Rig::start();
    let script = format!("Invoke-RestMethod {}/install.ps1 | Invoke-Expression", release().url);
    rig.write("Programs/ssm-tunnel/ssm-tunnel.exe", "an earlier version");
    pwsh(&rig).args(["-Command", &script]).env("LOCALAPPDATA", rig.home()).run().succeeds();
    let folder = rig.home().join("Programs/ssm-tunnel");
    release().binaries.assert_is_at(&WINDOWS, &folder.join("ssm-tunnel.exe"));
    assert_eq!(folder.read_dir().unwrap().count(), 1);
}

#[test]
fn with_no_address_each_script_installs_from_its_own_folder_for_its_own_platform() {
    let rig = Rig::start();
    let (binaries, folder) = (Binaries::stand_ins(rig.home().join("binaries")), rig.home().join("my dist"));
    binaries.release_into(&folder).run().succeeds();

    let uname = rig.write("fake/uname", "#!/bin/sh\n[ $1 = -s ] && echo ${SYSTEM% *} || echo ${SYSTEM#* }\n");
    fs::set_permissions(uname, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/fake:/usr/bin:/bin", rig.home().display());
    let on = |system| {
        install_sh(&rig, &folder).args(["--dir", "my bin"]).envs([("PATH", &*path), ("SYSTEM", system)]).run()
    };
    for (platform, system) in
        PLATFORMS.iter().zip(["Linux x86_64", "Linux aarch64", "Darwin x86_64", "Darwin arm64"])
    {
        on(system).succeeds();
        binaries.assert_is_at(platform, &rig.home().join("my bin/ssm-tunnel"));
    }
    on("Linux riscv64").exits(1, &["no binary for Linux on riscv64"]);
    install_sh(&rig, &folder).arg("--dir").run().exits(2, &["Usage"]);

    install_ps1(&rig, &folder).args(["-Dir", "my bin"]).run().succeeds();
    binaries.assert_is_at(&WINDOWS, &rig.home().join("my bin/ssm-tunnel.exe"));
}

#[test]
fn sh_refuses_a_bad_release() {
    assert_refuses_a_bad_release(native(), |rig, from| {
        let mut command = install_sh(rig, &release().folder);
        command.args(["--from", from, "--dir", "bin"]);
        command
    });
}

#[test]
fn powershell_refuses_a_bad_release() {
    assert_refuses_a_bad_release(&WINDOWS, |rig, from| {
        let mut command = install_ps1(rig, &release().folder);
        command.args(["-From", from, "-Dir", "bin"]);
        command
    });
}

/// Spoils a release in several ways, and checks that none disturbs what is installed already.
fn assert_refuses_a_bad_release(platform: &Platform, install: impl Fn(&Rig, &str) -> Command) {
    let rig = Rig::start();
    let installed = rig.write(&format!("bin/{}", platform.command), "an earlier version");
    let folder = rig.home().join("served");
    release().link_into(&folder);
    let server = serve_files(folder.clone());
    let refuses = |complaint: &str| {
        let finished = install(&rig, &format!("http://{}/", server.addr())).run().exits(1, &[]);
        // PowerShell wraps an error's text, and puts a bar before each line.
        let words: Vec<_> = finished.stderr.split_whitespace().filter(|&word| word != "|").collect();
        assert!(words.join(" ").contains(complaint), "{}", finished.stderr);
        assert_eq!(fs::read_to_string(&installed).unwrap(), "an earlier version");
        assert_eq!(installed.parent().unwrap().read_dir().unwrap().count(), 1);
    };

    let (archive, sums) = (platform.archive(), format!("ssm-tunnel_{VERSION}_SHA256SUMS"));
    let mismatch = format!("{archive} does not match its checksum");
    fs::remove_file(folder.join(&sums)).unwrap();
    refuses(&format!("{sums}. Use -"));
    for content in [String::new(), format!("{}  {archive}\n", "0".repeat(64))] {
        fs::write(folder.join(&sums), content).unwrap();
        refuses(&mismatch);
    }
    fs::copy(release().folder.join(&sums), folder.join(&sums)).unwrap();
    fs::remove_file(folder.join(&archive)).unwrap();
    refuses(&format!("{archive}. Use -"));
    fs::write(folder.join(&archive), &fs::read(release().folder.join(&archive)).unwrap()[..1000]).unwrap();
    refuses(&mismatch);
}
