//! The provider's release files: installed in a module, behind a network mirror, and behind a registry.

use std::fs;
use std::process::Command;

use harness::programs::program;
use harness::{Rig, Run};
use serde_json::{Value, json};
use ssm_sim::servers::{self, Server};
use ssm_sim::{Options, TARGET};

use super::ROOT;
use super::fixture::{PLATFORMS, VERSION, native, release, serve_files};

const TOOLS: [&str; 2] = ["terraform", "tofu"];
const SOURCE: &str = "ssm-tunnel.local/local/ssmtunnel";
const CHECK: &str = r#"
resource "terraform_data" "check" {
  provisioner "local-exec" {
    interpreter = ["bash", "-ec"]
    command     = "exec 3<>/dev/tcp/127.0.0.1/${ephemeral.ssmtunnel_forward.echo.local_port}; echo hello >&3; head -n1 <&3 >reply"
  }
}
"#;

/// A module that sends a line through a tunnel, and an HTTPS server for the files under `www` beside it.
struct Team {
    rig: Rig,
    tool: &'static str,
    https: Server,
    _servers: [Server; 2],
}

impl Team {
    fn new(tool: &'static str) -> Self {
        let rig = Rig::with(Options { tls: true, ..Options::default() });
        let (echo, http) = (servers::echo(), serve_files(rig.home().join("www")));
        let settings = format!("target = \"{TARGET}\"\nremote_port = {}", echo.port());
        rig.write("main.tf", format!("ephemeral \"ssmtunnel_forward\" \"echo\" {{\n{settings}\n}}\n{CHECK}"));
        Self { https: rig.sim.tls_in_front_of(http.addr()).unwrap(), rig, tool, _servers: [echo, http] }
    }

    /// A team whose CLI configuration is the manual's for a mirror, and that mirror's URL.
    fn with_mirror(tool: &'static str) -> (Self, String) {
        let team = Self::new(tool);
        let url = format!("https://{}/", team.https.addr());
        release().link_into(&team.rig.home().join("www").join(SOURCE));
        let manual = fs::read_to_string(format!("{ROOT}/docs/terraform.md")).unwrap();
        let block =
            manual.split("```").find_map(|part| part.strip_prefix("hcl\nprovider_installation")).unwrap();
        team.rig.write(".terraformrc", format!("provider_installation{}", block.replace("MIRROR_URL", &url)));
        team.require(&format!(r#"ssmtunnel = {{ source = "{SOURCE}" }}"#));
        (team, url)
    }

    fn require(&self, entries: &str) {
        self.rig
            .write("versions.tf", format!("terraform {{\n  required_providers {{\n{entries}\n  }}\n}}\n"));
    }

    /// The tool, with `arguments` split as a shell would.
    fn command(&self, arguments: &str) -> Command {
        let mut command = self.rig.command(program(self.tool));
        command.args(shell_words::split(arguments).unwrap());
        command.envs([("CHECKPOINT_DISABLE", "1"), ("TF_INPUT", "0"), ("TF_CLI_ARGS", "-no-color")]);
        command
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> String {
        self.command(arguments).run().succeeds().text()
    }

    /// Starts again from the lock file, as a colleague would, and applies a saved plan.
    #[track_caller]
    fn assert_a_saved_plan_applies(&self) {
        fs::remove_dir_all(self.rig.home().join(".terraform")).unwrap();
        self.run("init -lockfile=readonly");
        self.run("plan -out=saved");
        self.run("apply saved");
        assert_eq!(fs::read_to_string(self.rig.home().join("reply")).unwrap(), "hello\n");
    }

    /// Checks that the lock file has, for each platform, the hash that the release gives it.
    #[track_caller]
    fn assert_is_locked_for(&self, platforms: &[&str]) {
        let lock = fs::read_to_string(self.rig.home().join(".terraform.lock.hcl")).unwrap();
        let index = release_json(&format!("{VERSION}.json"));
        for platform in platforms {
            let hash = index["archives"][platform]["hashes"][0].as_str().unwrap();
            assert!(lock.contains(hash), "{platform} is not in:\n{lock}");
        }
    }
}

fn release_json(name: &str) -> Value {
    serde_json::from_slice(&fs::read(release().folder.join(name)).unwrap()).unwrap()
}

fn named(suffix: &str) -> String {
    format!("terraform-provider-ssmtunnel_{VERSION}_{suffix}")
}

#[test]
fn following_what_install_says_gives_one_lock_file_for_every_platform() {
    for team in TOOLS.map(Team::new) {
        team.require("");
        // A copy from an earlier install must not outrank the release.
        team.rig.tunnel("terraform install").run().succeeds();
        let advice = team.rig.tunnel("terraform install --from").arg(&release().folder).run().succeeds();
        assert_eq!(advice.text(), "");

        let entry: Vec<_> = advice.stderr.lines().filter(|line| line.starts_with("    ")).collect();
        team.require(&entry.join("\n"));
        for arguments in advice.stderr.lines().filter_map(|line| line.strip_prefix("  terraform ")) {
            team.run(arguments);
        }
        team.assert_is_locked_for(&PLATFORMS.each_ref().map(|platform| platform.name));
        team.assert_a_saved_plan_applies();
    }
}

#[test]
fn a_network_mirror_serves_init_a_lock_for_three_platforms_and_a_saved_plan() {
    for (team, url) in TOOLS.map(Team::with_mirror) {
        assert!(team.run("init").contains("verified checksum"));
        let platforms = [native().name, "darwin_arm64", "windows_amd64"];
        team.run(&format!("providers lock -net-mirror {url} -platform={}", platforms.join(" -platform=")));
        team.assert_is_locked_for(&platforms);
        team.assert_a_saved_plan_applies();
    }
}

#[test]
fn a_mirror_with_the_wrong_zip_is_refused() {
    for (team, _) in TOOLS.map(Team::with_mirror) {
        let zip = team.rig.home().join("www").join(SOURCE).join(named(&format!("{}.zip", native().name)));
        fs::remove_file(&zip).unwrap();
        fs::copy(release().folder.join(named("darwin_arm64.zip")), zip).unwrap();
        team.command("init").run().exits(1, &["checksum"]);
    }
}

#[test]
fn a_registry_can_serve_the_signed_files() {
    for team in TOOLS.map(Team::new) {
        release().link_into(&team.rig.home().join("www/files"));
        let serve = |path: &str, answer: Value| team.rig.write(&format!("www/{path}"), answer.to_string());
        let (arch, zip) = (native().arch(), named(&format!("{}.zip", native().name)));
        let sums = fs::read_to_string(release().folder.join(named("SHA256SUMS"))).unwrap();
        let protocols = &release_json(&named("manifest.json"))["metadata"]["protocol_versions"];
        serve(".well-known/terraform.json", json!({ "providers.v1": "/v1/" }));
        let platforms = json!([{ "os": "linux", "arch": arch }]);
        let version = json!({ "version": VERSION, "protocols": protocols, "platforms": platforms });
        serve("v1/team/ssmtunnel/versions", json!({ "versions": [version] }));
        let key = json!({ "ascii_armor": fs::read_to_string(&release().public_key).unwrap() });
        serve(
            &format!("v1/team/ssmtunnel/{VERSION}/download/linux/{arch}"),
            json!({
                "protocols": protocols, "os": "linux", "arch": arch, "filename": zip,
                "download_url": format!("/files/{zip}"),
                "shasum": sums.lines().find(|line| line.ends_with(&zip)).unwrap()[..64],
                "shasums_url": format!("/files/{}", named("SHA256SUMS")),
                "shasums_signature_url": format!("/files/{}", named("SHA256SUMS.sig")),
                "signing_keys": { "gpg_public_keys": [key] },
            }),
        );

        team.require(&format!(r#"ssmtunnel = {{ source = "{}/team/ssmtunnel" }}"#, team.https.addr()));
        let report = team.run("init");
        assert!(report.contains("signed, key ID"), "{report}");
        team.assert_a_saved_plan_applies();
    }
}
