//! The real AWS CLI and this binary, given the same files, variables and flags, sign as the same identity.

use std::io::{Read, Write};
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use harness::programs::program;
use harness::{Rig, Run, binary, connect};
use ssm_sim::{Action, Key, Outcome};

/// In the text of a case, `<a>` stands for the two lines with user a's keys, and `role/` for the start of an
/// ARN. The variable `KEYS=a` puts those keys in the environment.
struct Case {
    config: &'static str,
    credentials: &'static str,
    variables: &'static str,
    flags: &'static str,
}

const USERS: [&str; 3] = ["a", "b", "c"];
const USUAL: Case = Case {
    config: "[default]\nregion = eu-west-1\n[profile dev]\nregion = eu-west-2\n",
    credentials: "[default]\n<a>\n[dev]\n<b>\n",
    variables: "",
    flags: "",
};
const DEV: Case = Case { flags: "--profile dev", ..USUAL };
const EAST: Case = Case { flags: "--profile dev --region us-east-1", ..USUAL };

/// One test for each row, which ends with who signs and for which region.
macro_rules! cases {
    ($($name:ident: $base:ident { $($field:ident: $value:expr),* } => $expected:expr;)*) => {
        $(#[test] fn $name() { Case { $($field: $value,)* ..$base }.check($expected) })*
    };
}

cases! {
    default_profile: USUAL {} => "a in eu-west-1";
    profile_flag: DEV {} => "b in eu-west-2";
    profile_variable: USUAL { variables: "AWS_PROFILE=dev" } => "b in eu-west-2";
    old_profile_variable: USUAL { variables: "AWS_DEFAULT_PROFILE=dev" } => "b in eu-west-2";
    both_profile_variables: USUAL { variables: "AWS_PROFILE=dev AWS_DEFAULT_PROFILE=default" } => "b in eu-west-2";
    flag_beats_profile_variable: DEV { variables: "AWS_PROFILE=default" } => "b in eu-west-2";
    keys_beat_profile_variable: USUAL { variables: "KEYS=c AWS_PROFILE=dev" } => "c in eu-west-2";
    flag_beats_keys: DEV { variables: "KEYS=c" } => "b in eu-west-2";
    empty_keys: USUAL { variables: "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY=" } => "a in eu-west-1";
    region_flag: USUAL { variables: "AWS_REGION=us-west-1", flags: "--region us-west-2" } => "a in us-west-2";
    repeated_flags: DEV { flags: "--profile default --profile dev --region us-west-1 --region us-west-2" } => "b in us-west-2";
    empty_profile_flag: USUAL { variables: "AWS_PROFILE=dev", flags: "--profile ''" } => "b in eu-west-2";
    empty_profile_flag_leaves_keys_in_play: USUAL { variables: "KEYS=c", flags: "--profile ''" } => "c in eu-west-1";
    harmless_flags: USUAL {
        flags: "--no-paginate --color off --no-cli-auto-prompt --cli-binary-format base64 --cli-error-format text \
                --cli-read-timeout 0 --cli-connect-timeout 5"
    } => "a in eu-west-1";
    both_region_variables: DEV { variables: "AWS_REGION=us-west-1 AWS_DEFAULT_REGION=us-west-2" } => "b in us-west-1";
    old_region_variable: DEV { variables: "AWS_DEFAULT_REGION=us-west-2" } => "b in us-west-2";
    region_in_credentials_file: DEV { credentials: "[dev]\n<b>\nregion = us-west-1" } => "b in us-west-1";
    paths_with_variables: DEV {
        config: "[dev]\n<c>", credentials: "[profile dev]\nregion = us-west-1",
        variables: "AWS_CONFIG_FILE=${HOME}/.aws/credentials AWS_SHARED_CREDENTIALS_FILE=$HOME/.aws/config"
    } => "c in us-west-1";
    path_with_tilde: EAST { config: "[dev]\n<c>", variables: "AWS_SHARED_CREDENTIALS_FILE=~/.aws/config" } => "c in us-east-1";
    keys_in_config: EAST { config: "[profile dev]\n<c>", credentials: "" } => "c in us-east-1";
    keys_are_not_mixed: EAST { config: "[profile dev]\n<c>\naws_session_token = stale" } => "b in us-east-1";
    nor_the_other_way: EAST { config: "[profile dev]\n<c>", credentials: "[dev]\naws_session_token = stale" } => "c in us-east-1";

    crlf: DEV { config: "[profile dev]\r\nregion = us-west-1\r\n", credentials: "[dev]\r\n<c>\r\n" } => "c in us-west-1";
    comments: DEV { config: "# a\n[profile dev]\n; region = eu-west-3\nregion = us-west-1\n  # b" } => "b in us-west-1";
    capitals: DEV {
        config: "[profile dev]\nRegion = us-west-1",
        credentials: "[dev]\nAWS_ACCESS_KEY_ID=AKIDc\nAWS_SECRET_ACCESS_KEY=secret-c"
    } => "c in us-west-1";
    stray_spaces: DEV { config: "\n[profile   dev ]  \n\nregion\t=   us-west-1 \t\n" } => "b in us-west-1";
    indentation: DEV { config: "  [profile dev]\n\toutput = json\n\tregion = us-west-1" } => "b in us-west-1";
    colons: DEV { config: "[profile dev]\nregion: us-west-1" } => "b in us-west-1";
    text_after_header: DEV { config: "[profile dev] # mine\nregion = us-west-1", credentials: "[dev] old\n<c>" } => "c in us-west-1";
    quoted_name: USUAL {
        config: "[profile \"my dev\"]\nregion = us-west-1", credentials: "[my dev]\n<c>", flags: "--profile 'my dev'"
    } => "c in us-west-1";
    name_with_hash: USUAL { config: "[profile #1]\n<c>\nregion = us-east-1", flags: "--profile '#1'" } => "c in us-east-1";
    nested_settings: DEV { config: "[profile dev]\nregion = us-west-1\ns3 =\n  region = eu-west-3" } => "b in us-west-1";
    shared_section: DEV { config: "[DEFAULT]\nregion = us-west-1\n[profile dev]\n[DEFAULT]\noutput = json" } => "b in us-west-1";
    later_default_replaces_earlier: USUAL { config: "[profile default]\nregion = us-west-1\n[default]\nregion = us-west-2" } => "a in us-west-2";

    role_beats_own_keys: EAST { config: "[profile dev]\nrole_arn = role/x\nsource_profile = default" } => "x by a in us-east-1";
    role_chain: DEV {
        config: "[profile dev]\nrole_arn = role/y\nsource_profile = hop\nregion = us-west-1\n\
                 [profile hop]\nrole_arn = role/x\nsource_profile = default\nregion = eu-west-3"
    } => "y by x by a in us-west-1";
    one_role_twice_in_a_chain: EAST {
        config: "[profile dev]\nrole_arn = role/x\nsource_profile = hop\n[profile hop]\nrole_arn = role/x\nsource_profile = default"
    } => "x by x by a in us-east-1";
    own_source: EAST { config: "[profile dev]\nrole_arn = role/x\nsource_profile = dev" } => "x by b in us-east-1";
    keys_end_a_chain: USUAL {
        config: "[default]\nregion = us-east-1\nrole_arn = role/y\nsource_profile = dev\n[profile dev]\nrole_arn = role/x\nsource_profile = default"
    } => "y by b in us-east-1";
    credential_source: EAST {
        config: "[profile dev]\nrole_arn = role/x\ncredential_source = Environment", variables: "KEYS=c"
    } => "x by c in us-east-1";
    odd_duration: EAST {
        config: "[profile dev]\nrole_arn = role/x\nsource_profile = dev\nduration_seconds = 7200 # two hours"
    } => "x by b in us-east-1";
    role_flag_on_a_profile_role: USUAL {
        config: "[default]\nregion = us-east-1\nrole_arn = role/x\nsource_profile = dev", flags: "--role-arn role/y"
    } => "y by x by b in us-east-1";
    process_beats_config_keys: EAST {
        config: "[profile dev]\n<a>\ncredential_process = cat 'c keys'", credentials: ""
    } => "c in us-east-1";
    credentials_file_beats_process: EAST { config: "[profile dev]\ncredential_process = cat 'c keys'" } => "b in us-east-1";
    process_over_two_lines: EAST {
        config: "[profile dev]\ncredential_process = sh -c 'cat \"$1\"' #name\n  'c keys'", credentials: ""
    } => "c in us-east-1";
    process_as_a_source: EAST {
        config: "[profile dev]\nrole_arn = role/x\nsource_profile = vault\n[profile vault]\ncredential_process = cat 'c keys'"
    } => "x by c in us-east-1";
}

#[test]
fn each_uses_a_role_that_the_other_cached() {
    let plain = "[profile dev]\nrole_arn = role/x\nsource_profile = default";
    let full = "[profile dev]\nrole_arn = role/x\nsource_profile = default\n\
                external_id = a/b:c\nrole_session_name = me@work\nduration_seconds = 7200";
    for (config, order) in [plain, full].into_iter().flat_map(|it| [(it, [0, 1]), (it, [1, 0])]) {
        let case = Case { config, ..EAST };
        let rig = case.set_up();
        let [first, second] = order.map(|index| case.sign(&rig, rig.command(&tools()[index])));
        assert_eq!(first, second);
        assert_eq!(rig.sim.view().count(Action::AssumeRole), 1, "{config}, in the order {order:?}");
    }
}

fn tools() -> [std::path::PathBuf; 2] {
    [program("aws"), binary()]
}

impl Case {
    fn check(&self, expected: &str) {
        for tool in tools() {
            // A home each, so that neither finds the other's cache.
            let rig = self.set_up();
            let (user, _, region) = self.sign(&rig, rig.command(&tool));
            let mut calls = rig.sim.calls();
            calls.retain(|call| call.action == Action::AssumeRole);
            let last_part = |arn: &str| arn.rsplit('/').next().unwrap().to_owned();
            let mut chain =
                vec![calls.first().map_or(user.clone(), |call| last_part(call.identity.as_ref().unwrap()))];
            chain.extend(calls.iter().map(|call| last_part(call.parameters["RoleArn"].as_str().unwrap())));
            chain.reverse();
            assert_eq!(chain[0], user, "{tool:?}");
            assert_eq!(format!("{} in {region}", chain.join(" by ")), expected, "{tool:?}");
        }
    }

    fn set_up(&self) -> Rig {
        let rig = Rig::start();
        for user in USERS {
            rig.sim.add_key(Key::user(user, &format!("AKID{user}"), &format!("secret-{user}")));
        }
        rig.write(".aws/config", fill_in(self.config));
        rig.write(".aws/credentials", fill_in(self.credentials));
        rig.write("c keys", r#"{"Version": 1, "AccessKeyId": "AKIDc", "SecretAccessKey": "secret-c"}"#);
        rig
    }

    /// The user or role, the access key and the region of a token that the simulator accepts.
    fn sign(&self, rig: &Rig, mut command: Command) -> (String, String, String) {
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY").env_remove("AWS_REGION");
        for (name, value) in self.variables.split_whitespace().map(|it| it.split_once('=').unwrap()) {
            match name {
                "KEYS" => command
                    .env("AWS_ACCESS_KEY_ID", format!("AKID{value}"))
                    .env("AWS_SECRET_ACCESS_KEY", format!("secret-{value}")),
                _ => command.env(name, value),
            };
        }
        command
            .args(["eks", "get-token", "--cluster-name", "prod"])
            .args(shell_words::split(&fill_in(self.flags)).unwrap());
        if command.get_program() == binary() {
            command.arg("-vv");
        }
        let finished = command.run().succeeds();
        let output = finished.json();
        let token = output["status"]["token"].as_str().unwrap();
        for secret in rig.sim.secrets().iter().map(String::as_str).chain([token]) {
            assert!(!finished.stderr.contains(secret), "{}", finished.stderr);
        }
        let url =
            String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(&token["k8s-aws-v1.".len()..]).unwrap()).unwrap();
        // The CLI signs for the simulator's host, which EKS would refuse, so ask the simulator's STS directly.
        let (host, query) = url.split_once("://").unwrap().1.split_once('/').unwrap();
        let mut sts = connect(rig.sim.addr().port());
        write!(sts, "GET /{query} HTTP/1.1\r\nhost: {host}\r\nx-k8s-aws-id: prod\r\n\r\n").unwrap();
        sts.read_exact(&mut [0]).unwrap();
        let call = rig.sim.calls().pop().unwrap();
        assert_eq!((call.action, call.outcome), (Action::GetCallerIdentity, Outcome::Ok));
        (call.identity.unwrap().split('/').nth(1).unwrap().into(), call.access_key, call.region)
    }
}

fn fill_in(text: &str) -> String {
    let line_break = if text.contains('\r') { "\r\n" } else { "\n" };
    USERS.iter().fold(text.replace("role/", "arn:aws:iam::123456789012:role/"), |text, user| {
        let keys = format!("aws_access_key_id = AKID{user}{line_break}aws_secret_access_key = secret-{user}");
        text.replace(&format!("<{user}>"), &keys)
    })
}
