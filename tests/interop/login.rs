//! The real AWS CLI and this binary share their logins to IAM Identity Center.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use harness::programs::{program, search_path};
use harness::{Rig, Run, binary, browse, eventually};
use serde_json::{Value, json};
use ssm_sim::{Action, Options, REGIONAL_START_URL, START_URL, SsoAccount};

const PROFILES: [(&str, &str); 3] = [("modern", ""), ("modern", "--use-device-code"), ("legacy", "")];

fn start() -> Rig {
    let (rig, portal) = (Rig::start(), format!("sso_start_url = {START_URL}\nsso_region = eu-west-1\n"));
    let role = "sso_account_id = 123456789012\nsso_role_name = Dev\n";
    let session =
        format!("[sso-session 'Blue Téam']\n{portal}sso_registration_scopes = sso:account:access\n");
    let profiles =
        format!("[profile modern]\nsso_session = Blue Téam\n{role}[profile legacy]\n{portal}{role}");
    rig.write(".aws/config", session + &profiles);
    rig
}

fn command(rig: &Rig, program: &Path, arguments: &str) -> Command {
    let mut command = rig.command(program);
    command
        .args(arguments.split_whitespace())
        .env_remove("AWS_ACCESS_KEY_ID")
        .env_remove("AWS_SECRET_ACCESS_KEY");
    command
}

fn log_in(rig: &Rig, arguments: &str) {
    let mut login = command(rig, &binary(), &format!("login --no-browser {arguments}")).start();
    browse(&login.login_page());
    login.wait().succeeds();
}

/// Has `program` sign something, which it can do only with the profile's keys.
fn sign(rig: &Rig, program: &Path, profile: &str) -> Option<i32> {
    command(rig, program, &format!("eks get-token --cluster-name prod --profile {profile}")).run().code
}

/// Makes every access token look expired, and empties the cache of roles.
fn age(rig: &Rig) {
    fs::remove_dir_all(rig.home().join(".aws/cli/cache")).unwrap();
    for path in fs::read_dir(rig.home().join(".aws/sso/cache")).unwrap().map(|it| it.unwrap().path()) {
        let mut token: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        token["expiresAt"] = json!("2020-01-01T00:00:00Z");
        fs::write(path, token.to_string()).unwrap();
    }
}

#[test]
fn the_cli_uses_our_login_and_its_cached_role_and_ends_them() {
    for (profile, flow) in PROFILES {
        let (rig, aws) = (start(), program("aws"));
        log_in(&rig, &format!("--profile {profile} {flow}"));
        assert_eq!([&aws, &binary()].map(|it| sign(&rig, it, profile)), [Some(0); 2]);
        assert_eq!(rig.sim.view().count(Action::GetRoleCredentials), 1);
        command(&rig, &aws, "sso logout").run().succeeds();
        assert_eq!((rig.sim.view().count(Action::Logout), sign(&rig, &binary(), profile)), (1, Some(3)));
    }
}

#[test]
fn we_use_the_clis_login_and_end_it() {
    for (profile, flow) in PROFILES {
        let (rig, aws) = (start(), program("aws"));
        let mut login =
            command(&rig, &aws, &format!("sso login --no-browser --profile {profile} {flow}")).start();
        browse(
            &std::iter::repeat_with(|| login.stdout_line())
                .find(|it| it.starts_with("http") && it.contains('?'))
                .unwrap(),
        );
        login.wait().succeeds();
        assert_eq!(sign(&rig, &binary(), profile), Some(0));
        command(&rig, &binary(), "logout").run().succeeds();
        assert_ne!(sign(&rig, &aws, profile), Some(0));
    }
}

#[test]
fn each_refreshes_what_the_other_has_saved() {
    let (rig, aws) = (start(), program("aws"));
    log_in(&rig, "--profile modern");
    for (program, tokens) in [&binary(), &aws, &binary(), &aws].into_iter().zip(1..) {
        assert_eq!(
            (sign(&rig, program, "modern"), rig.sim.view().count(Action::CreateToken)),
            (Some(0), tokens)
        );
        age(&rig);
    }
}

#[test]
fn both_follow_a_start_url_to_its_region_and_correct_the_file_alike() {
    // The test's browser has no TLS, so only the start URL is on the simulator that has.
    let company = Rig::with(Options { tls: true, ..Options::default() });
    let url = company.sim.endpoint() + "/regional-portal";
    let config = |region| format!("[sso-session own]\nsso_start_url = {url}\nsso_region = {region}\n");
    for (program, login) in [(program("aws"), "sso login"), (binary(), "login")] {
        let rig = Rig::start();
        let path = rig.write(".aws/config", config("eu-west-1"));
        let mut login = command(&rig, &program, &format!("{login} --sso-session own --use-device-code"));
        login.arg("--ca-bundle").arg(company.sim.ca_file().unwrap());
        let mut login = login.env("BROWSER", "sh -c 'echo \"$0\" >new; mv new page' %s").start();
        // The first poll is answered with an error, which must be understood.
        rig.sim.wait_for("a poll", |view| view.count(Action::CreateToken) > 0);
        browse(eventually("the browser", || fs::read_to_string(rig.home().join("page")).ok()).trim());
        login.wait().succeeds();
        assert_eq!(
            rig.sim.view().last(Action::StartDeviceAuthorization).parameters["startUrl"],
            REGIONAL_START_URL
        );
        assert_eq!(fs::read_to_string(path).unwrap(), config("us-west-2"));
    }
}

#[test]
fn the_cli_reads_the_profiles_that_we_add() {
    let rig = Rig::start();
    rig.sim
        .set(|it| it.sso_accounts = vec![SsoAccount { id: "111111111111", name: "Prod", roles: &["Admin"] }]);
    log_in(&rig, &format!("--start-url {START_URL} --sso-region eu-west-1 --all --sso-session it's"));
    let caller =
        command(&rig, &program("aws"), "sts get-caller-identity --profile prod-admin").run().succeeds();
    assert_eq!(caller.json()["Account"], "111111111111");
}

#[test]
fn a_login_that_is_mounted_by_itself_is_refreshed_only_if_it_can_be_written() {
    let read_only = |path| format!("mount --bind {path} {path} && mount -o remount,bind,ro {path}");
    let writable = "mount --bind $file $file && mount -o remount,bind,rw $file";
    for (mounts, can_be_written) in [
        (writable.to_owned(), true),
        (format!("{} && {writable}", read_only(".aws/sso/cache")), true),
        (read_only("$file"), false),
    ] {
        let rig = start();
        let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, "Blue Téam".as_bytes());
        let file = format!(".aws/sso/cache/{}.json", hex::encode(hash));
        rig.write(&file, format!("{:#}", rig.sim.sso_login(Duration::ZERO)));
        let script = format!(r#"file={file}; {mounts} && "$0" targets --profile modern"#);
        let mut container = rig.command(program("unshare"));
        container.env("PATH", search_path()).args(["--map-root-user", "--mount", "sh", "-c", &script]);
        let finished = container.arg(binary()).run();
        if can_be_written {
            assert_eq!(finished.succeeds().stderr, "");
            fs::remove_dir_all(rig.home().join(".aws/cli/cache")).unwrap();
        } else {
            finished.exits(1, &["can't save the login", "Read-only"]);
            assert_eq!(rig.sim.view().count(Action::CreateToken), 0);
        }
        rig.tunnel("targets --profile modern").run().succeeds();
        assert_eq!(rig.sim.view().count(Action::CreateToken), 1);
    }
}
