//! The archives, wheels, debs, rpms, image and formula. Each must hold its platform's binary, and this platform's
//! must forward a port once installed.

use std::fs;
use std::path::Path;

use harness::programs::{program, search_path};
use harness::{Forward, Rig, Run, assert_echoes};
use ssm_sim::{TARGET, servers};

use super::ROOT;
use super::fixture::{PLATFORMS, Platform, VERSION, WINDOWS, assert_forwards, native, release};

/// Runs a shell command in the rig's home, with `$R` as the release's folder, and returns its output.
#[track_caller]
fn sh(rig: &Rig, script: &str) -> String {
    let mut command = rig.command("sh");
    command
        .args(["-ec", script])
        .env("R", &release().folder)
        .env("PATH", search_path())
        .run()
        .succeeds()
        .text()
}

fn linux() -> impl Iterator<Item = &'static Platform> {
    PLATFORMS.iter().filter(|platform| platform.name.starts_with("linux"))
}

#[test]
fn the_archives() {
    let rig = Rig::start();
    let unpacked = |platform: &Platform| rig.home().join(format!("ssm-tunnel_{VERSION}_{}", platform.name));
    for platform in &PLATFORMS {
        let unpack = if platform.name == WINDOWS.name { "unzip" } else { "tar -xzf" };
        sh(&rig, &format!(r#"{unpack} "$R/{}""#, platform.archive()));
        release().binaries.assert_is_at(platform, &unpacked(platform).join(platform.command));
        for file in ["man/ssm-tunnel-forward.1", "completions/ssm-tunnel.bash", "docs/install.md", "LICENSE"]
        {
            assert!(unpacked(platform).join(file).is_file(), "{} has no {file}", platform.name);
        }
    }
    assert_forwards(&rig, &mut rig.command(unpacked(native()).join("ssm-tunnel")));
}

#[test]
fn each_platform_is_given_its_own_wheel() {
    let rig = Rig::start();
    let on_musl = linux().map(|platform| (platform, platform.target.replace("-gnu", "-musl")));
    let usual = PLATFORMS.iter().map(|it| (it, it.target.replace("windows-gnu", "windows-msvc")));
    for (platform, target) in usual.chain(on_musl) {
        let install = r#"uv pip install --offline --no-index --find-links "$R" ssm-tunnel"#;
        sh(&rig, &format!("{install} --python-platform {target} --target {target}"));
        release()
            .binaries
            .assert_is_at(platform, &rig.home().join(target).join("bin").join(platform.command));
    }
}

#[test]
fn the_wheel_through_pipx() {
    let rig = Rig::start();
    // The variable keeps pipx from upgrading its own pip from the network.
    sh(&rig, r#"PIP_NO_INDEX=1 pipx install --pip-args="--no-index --find-links=$R" ssm-tunnel"#);
    assert_forwards(&rig, &mut rig.command(rig.home().join(".local/bin/ssm-tunnel")));
}

#[test]
fn the_wheel_through_uvx() {
    let rig = Rig::start();
    let mut uvx = rig.command(program("uvx"));
    uvx.args(["--offline", "--no-index", "--find-links"]).arg(&release().folder).arg("ssm-tunnel");
    assert_forwards(&rig, &mut uvx);
}

#[test]
fn the_debs() {
    assert_system_package_installs("vendor-completions", |platform| {
        let (root, arch) = (platform.name, platform.arch());
        let deb = format!(r#""$R/ssm-tunnel_{VERSION}_{arch}.deb""#);
        format!(
            r#"test "$(dpkg-deb --field {deb} Architecture)" = {arch}
            mkdir -p {root}/var/lib/dpkg
            unshare -r dpkg --root="$PWD/{root}" --log=log --path-include='*' --force-architecture --install {deb}"#
        )
    });
}

#[test]
fn the_rpms() {
    assert_system_package_installs("site-functions", |platform| {
        let (root, arch) = (platform.name, platform.target.split_once('-').unwrap().0);
        let rpm = format!(r#""$R/ssm-tunnel-{VERSION}-1.{arch}.rpm""#);
        format!(
            r#"test "$(rpm --query --package --queryformat '%{{ARCH}}' {rpm})" = {arch}
            unshare -r rpm --root "$PWD/{root}" --ignorearch --install {rpm}"#
        )
    });
}

/// Runs the script that installs each platform's package into a root named for it, and checks what is there.
fn assert_system_package_installs(zsh_folder: &str, script: impl Fn(&Platform) -> String) {
    let rig = Rig::start();
    for platform in linux() {
        sh(&rig, &script(platform));
        let usr = rig.home().join(platform.name).join("usr");
        release().binaries.assert_is_at(platform, &usr.join("bin/ssm-tunnel"));
        for (installed, source) in [
            ("bash-completion/completions/ssm-tunnel", "ssm-tunnel.bash"),
            ("fish/vendor_completions.d/ssm-tunnel.fish", "ssm-tunnel.fish"),
            (&format!("zsh/{zsh_folder}/_ssm-tunnel"), "_ssm-tunnel"),
        ] {
            let source = fs::read(Path::new(ROOT).join("completions").join(source)).unwrap();
            assert!(fs::read(usr.join("share").join(installed)).unwrap() == source, "{installed}");
        }
        for unit in ["ssm-tunnel-connector.service", "ssm-tunnel-connector.socket"] {
            sh(
                &rig,
                &format!("cmp {}/usr/lib/systemd/system/{unit} '{ROOT}/packaging/{unit}'", platform.name),
            );
        }
        assert_eq!(sh(&rig, &format!("find {} -name '*.wants'", platform.name)), "", "a unit is switched on");
        sh(&rig, &format!("cd {}/usr/share/man/man1; gunzip *.gz; diff -r . '{ROOT}/man'", platform.name));
    }
    assert_forwards(&rig, &mut rig.command(rig.home().join(native().name).join("usr/bin/ssm-tunnel")));
}

#[test]
fn the_image() {
    let rig = Rig::start();
    for platform in linux() {
        let (arch, image) = (platform.arch(), format!(r#""oci-archive:$R/ssm-tunnel_{VERSION}_image.tar""#));
        sh(&rig, &format!("skopeo --override-arch {arch} copy {image} oci:images:{arch}"));
        sh(&rig, &format!("umoci unpack --rootless --image images:{arch} {arch}"));
        assert_eq!(sh(&rig, &format!("ls -A {arch}/rootfs")), "ssm-tunnel\n");
        release().binaries.assert_is_at(platform, &rig.home().join(arch).join("rootfs/ssm-tunnel"));
    }

    // What a container engine does with it, but for the network, which has to reach the simulator.
    let setting = |path| {
        let filter = format!("skopeo inspect --config oci:images:{} | jq -j {path}", native().arch());
        sh(&rig, &filter)
    };
    assert_eq!(setting(".config.User"), "65532:65532");
    let container = || {
        let mut unshare = rig.command(program("unshare"));
        unshare.args([
            "--map-user=65532",
            "--map-group=65532",
            &format!("--root={}/rootfs", native().arch()),
        ]);
        unshare.arg(setting(".config.Entrypoint[]")).env("HOME", "/").env_remove("SSL_CERT_FILE");
        unshare
    };
    assert_forwards(&rig, &mut container());

    let echo = servers::echo();
    let root = format!("{}/rootfs", native().arch());
    let saved = format!("[tunnels.db]\ntarget = '{TARGET}'\nlocal-port = 0\nport = {}", echo.port());
    rig.write(&format!("{root}/saved.toml"), saved);
    // In the image, the root belongs to another user. Here it is ours, so a file stands where the folder would go.
    rig.write(&format!("{root}/.local"), "");
    let mut up = Forward::start(container().args(["up", "db", "--config", "/saved.toml"]));
    assert_echoes(&up.connect(), b"hello");
    up.process.stop().succeeds();
}

/// Homebrew can't be installed from Debian or conda-forge, so this follows the formula's addresses itself.
#[test]
fn the_formula_names_each_archive_with_its_checksum() {
    let rig = Rig::start();
    sh(&rig, r#"ruby -c "$R/ssm-tunnel.rb""#);
    let formula = fs::read_to_string(release().folder.join("ssm-tunnel.rb")).unwrap();
    let formula = formula.split_whitespace().collect::<Vec<_>>().join(" ");
    for platform in PLATFORMS.iter().filter(|platform| platform.name != WINDOWS.name) {
        let url = format!("{}/{}", release().url, platform.archive());
        let sum = sh(&rig, &format!("curl -fsS -o archive {url}; sha256sum archive"));
        assert!(formula.contains(&format!(r#"url "{url}" sha256 "{}""#, &sum[..64])), "{formula}");
    }
    let files = sh(&rig, "tar -tzf archive");
    let installed: Vec<_> =
        formula.split(".install \"").skip(1).filter_map(|it| it.split('"').next()).collect();
    assert_eq!(installed.len(), 4 * 4, "a binary and three completions for each archive");
    for file in installed {
        assert!(files.contains(&format!("/{file}\n")), "{file} is not in the archive");
    }
}
