//! One release that all the tests share, and the means to check what is installed from it.

use std::env::consts::ARCH;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use harness::programs::program;
use harness::{Forward, Rig, Run, assert_echoes, random_bytes};
use ssm_sim::TARGET;
use ssm_sim::servers::{self, Server};

use super::ROOT;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A released platform.
pub struct Platform {
    /// As in the files' names, such as `linux_amd64`.
    pub name: &'static str,
    pub target: &'static str,
    /// The name of the binary's file.
    pub command: &'static str,
}

pub const WINDOWS: Platform =
    Platform { name: "windows_amd64", target: "x86_64-pc-windows-gnu", command: "ssm-tunnel.exe" };
pub static PLATFORMS: [Platform; 5] = [
    Platform { name: "linux_amd64", target: "x86_64-unknown-linux-gnu", command: "ssm-tunnel" },
    Platform { name: "linux_arm64", target: "aarch64-unknown-linux-gnu", command: "ssm-tunnel" },
    Platform { name: "darwin_amd64", target: "x86_64-apple-darwin", command: "ssm-tunnel" },
    Platform { name: "darwin_arm64", target: "aarch64-apple-darwin", command: "ssm-tunnel" },
    WINDOWS,
];

/// A folder of binaries, laid out as cargo's target folder is.
pub struct Binaries(PathBuf);

/// A signed release, with a loopback server at the address that it was told it would have.
pub struct Release {
    pub folder: PathBuf,
    pub binaries: Binaries,
    pub url: String,
    pub public_key: PathBuf,
    _server: Server,
}

/// The release of the binaries in `SSM_TUNNEL_BINARIES`. Without that, only this platform's binary is real, since
/// building the other four takes longer than all the tests.
pub fn release() -> &'static Release {
    static RELEASE: LazyLock<Release> = LazyLock::new(Release::make);
    &RELEASE
}

pub fn native() -> &'static Platform {
    PLATFORMS.iter().find(|it| it.target == format!("{ARCH}-unknown-linux-gnu")).unwrap()
}

impl Platform {
    /// The architecture as Go and Debian spell it.
    pub fn arch(&self) -> &str {
        self.name.split_once('_').unwrap().1
    }

    pub fn archive(&self) -> String {
        let extension = if self.name == WINDOWS.name { "zip" } else { "tar.gz" };
        format!("ssm-tunnel_{VERSION}_{}.{extension}", self.name)
    }
}

impl Binaries {
    /// Writes a script in each binary's place. They all differ, so a package with the wrong one is found out.
    pub fn stand_ins(folder: PathBuf) -> Self {
        let binaries = Self(folder);
        for platform in &PLATFORMS {
            let path = binaries.of(platform);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("#!/bin/sh\necho ssm-tunnel {VERSION} # {}\n", platform.name)).unwrap();
        }
        binaries
    }

    pub fn of(&self, platform: &Platform) -> PathBuf {
        self.0.join(platform.target).join("release").join(platform.command)
    }

    /// `scripts/release`, which keeps the environment because it needs cargo and the tools that it installed.
    pub fn release_into(&self, out: &Path) -> Command {
        let mut command = Command::new(Path::new(ROOT).join("scripts/release"));
        command.arg(out).env("SSM_TUNNEL_BINARIES", &self.0);
        command.env_remove("SSM_TUNNEL_RELEASE_URL").env_remove("SSM_TUNNEL_SIGNING_KEY");
        command
    }

    #[track_caller]
    pub fn assert_is_at(&self, platform: &Platform, path: &Path) {
        let found = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        assert!(found == fs::read(self.of(platform)).unwrap(), "{path:?} is not for {}", platform.name);
    }
}

impl Release {
    fn make() -> Self {
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("release");
        if scratch.exists() {
            fs::remove_dir_all(&scratch).unwrap();
        }
        fs::create_dir_all(&scratch).unwrap();
        let binaries =
            env::var_os("SSM_TUNNEL_BINARIES").map(|it| Binaries(it.into())).unwrap_or_else(|| {
                let binaries = Binaries::stand_ins(scratch.join("binaries"));
                let real = env::var_os("SSM_TUNNEL_STATIC_BIN").expect("tests/interop/run sets this");
                fs::copy(real, binaries.of(native())).unwrap();
                binaries
            });

        // GnuPG's agent exits when its folder is removed.
        let (keys, signer) = (tempfile::tempdir().unwrap(), "release@example.test");
        let gpg = |arguments: &[&str]| {
            Command::new(program("gpg")).args(arguments).env("GNUPGHOME", keys.path()).run().succeeds()
        };
        gpg(&["--batch", "--passphrase", "", "--quick-generate-key", signer, "rsa2048", "sign"]);
        let public_key = scratch.join("key.asc");
        fs::write(&public_key, gpg(&["--armor", "--export"]).stdout).unwrap();

        let folder = scratch.join("dist");
        let server = serve_files(folder.clone());
        let url = format!("http://{}", server.addr());
        let mut command = binaries.release_into(&folder);
        command.env("SSM_TUNNEL_RELEASE_URL", &url).env("SSM_TUNNEL_SIGNING_KEY", signer);
        command.env("GNUPGHOME", keys.path()).run().succeeds();
        Self { folder, binaries, url, public_key, _server: server }
    }

    /// Makes `folder` a likeness of the release, in which a test can replace or remove files.
    pub fn link_into(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        for file in fs::read_dir(&self.folder).unwrap().map(Result::unwrap) {
            std::os::unix::fs::symlink(file.path(), folder.join(file.file_name())).unwrap();
        }
    }
}

/// A web server for the files under `root`.
pub fn serve_files(root: PathBuf) -> Server {
    servers::serve(move |mut stream| {
        let lines = BufReader::new(&stream).lines();
        let head: Vec<_> = lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let path = head.first().and_then(|line| line.split(' ').nth(1)).ok_or(io::ErrorKind::InvalidData)?;
        let (status, body) = fs::read(root.join(&path[1..])).map_or((404, Vec::new()), |body| (200, body));
        let is_json = serde_json::from_slice::<serde_json::Value>(&body).is_ok();
        write!(
            stream,
            "HTTP/1.1 {status} \r\nContent-Type: application/{}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
            if is_json { "json" } else { "octet-stream" },
            body.len()
        )?;
        stream.write_all(&body)
    })
}

/// Forwards a port with `command`, which is an installed binary or something that starts one.
#[track_caller]
pub fn assert_forwards(rig: &Rig, command: &mut Command) {
    let echo = servers::echo();
    command.args(["forward", "--target", TARGET, "--local-port", "0", "--port", &echo.port().to_string()]);
    let mut forward = Forward::start(command);
    assert_echoes(&forward.connect(), &random_bytes(1, 10_000));
    forward.process.stop().succeeds();
    assert!(rig.sim.view().all_ended());
}
