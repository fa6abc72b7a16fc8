//! The provider block, and what comes back when a setting is wrong.

use std::fs;
use std::process::Command;
use std::time::Duration;

use harness::{Rig, Run};
use ssm_sim::{Action, Call, Key, TARGET, servers};

use super::module::{Module, Tool};

const REQUIREMENTS: &str = r#"terraform {
  required_providers {
    ssmtunnel = { source = "ssm-tunnel.local/local/ssmtunnel" }
  }
}"#;

/// Sends a line through a tunnel to an echo server, and writes down an EKS token.
const CONSUMER: &str = r#"
ephemeral "ssmtunnel_forward" "echo" {
  target      = "i-0123456789abcdef0"
  remote_port = 7
}
ephemeral "ssmtunnel_eks_token" "prod" {
  cluster_name = "prod"
}
resource "terraform_data" "consumer" {
  provisioner "local-exec" {
    interpreter = ["/bin/bash", "-ec"]
    command     = "exec 3<>/dev/tcp/$HOST/$PORT; echo $TOKEN >&3; read -r line <&3; echo -n $line >token"
    environment = {
      HOST  = ephemeral.ssmtunnel_forward.echo.local_host
      PORT  = ephemeral.ssmtunnel_forward.echo.local_port
      TOKEN = ephemeral.ssmtunnel_eks_token.prod.token
    }
  }
}"#;

super::on_both_tools!(
    static_keys_come_before_the_environment,
    a_profile_in_named_files_comes_before_the_environment,
    roles_form_a_chain,
    the_aws_providers_identity_settings_can_be_copied_across,
    a_web_identity_is_traded_for_a_role,
    an_unknown_role_never_falls_back_to_the_runner,
    bad_arguments_are_named_and_start_nothing,
    a_missing_region_or_credentials_come_with_the_fix,
);

fn static_keys_come_before_the_environment(tool: Tool) {
    let rig = Rig::start();
    rig.sim
        .add_key(Key::user("static", "ASIASTATIC", "secret").temporary("token", Duration::from_secs(3600)));
    let settings = r#"
        region     = "eu-west-1"
        access_key = "ASIASTATIC"
        secret_key = "secret"
        token      = "token""#;
    let call = apply_as(&rig, &module(&rig, tool, settings), "arn:aws:iam::123456789012:user/static");
    assert_eq!(call.region, "eu-west-1");
}

fn a_profile_in_named_files_comes_before_the_environment(tool: Tool) {
    let rig = Rig::start();
    rig.sim.add_key(Key::user("deployer", "AKIDDEPLOYER", "secret"));
    rig.write("elsewhere/keys", "[base]\naws_access_key_id = AKIDDEPLOYER\naws_secret_access_key = secret\n");
    rig.write(
        "module/config",
        "[profile deploy]\nsource_profile = base\nrole_arn = arn:aws:iam::123456789012:role/deploy\n\
         role_session_name = ci\n",
    );
    let settings = r#"
        profile                  = "deploy"
        shared_config_files      = ["config"]
        shared_credentials_files = ["~/elsewhere/keys"]"#;
    apply_as(&rig, &module(&rig, tool, settings), "arn:aws:sts::123456789012:assumed-role/deploy/ci");
    assert_eq!(rig.sim.calls()[0].access_key, "AKIDDEPLOYER");
}

fn roles_form_a_chain(tool: Tool) {
    let rig = Rig::start();
    let settings = r#"
        assume_role {
          role_arn     = "arn:aws:iam::111111111111:role/hub"
          session_name = "first"
          duration     = "1h30m"
        }
        assume_role {
          role_arn     = "arn:aws:iam::222222222222:role/spoke"
          session_name = "second"
          external_id  = "a&b=c"
          duration     = "20m"
        }"#;
    apply_as(&rig, &module(&rig, tool, settings), "arn:aws:sts::222222222222:assumed-role/spoke/second");
    let calls = rig.sim.calls();
    let (first, second) = (&calls[0].parameters, &calls[1].parameters);
    assert_eq!((first["DurationSeconds"].as_str(), first["ExternalId"].as_str()), (Some("5400"), None));
    assert_eq!(second["DurationSeconds"], "1200");
    assert_eq!(second["ExternalId"], "a&b=c");
    assert_eq!(calls[1].identity.as_deref(), Some("arn:aws:sts::111111111111:assumed-role/hub/first"));
}

fn the_aws_providers_identity_settings_can_be_copied_across(tool: Tool) {
    let rig = Rig::start();
    let settings = r#"
        allowed_account_ids = [222222222222]
        sts_region          = "us-east-2"
        use_fips_endpoint   = true
        shared_config_files = ["$HOME/absent"]
        assume_role {
          role_arn            = "arn:aws:iam::222222222222:role/deploy"
          source_identity     = "jo"
          tags                = { team = "data", cost = 7 }
          transitive_tag_keys = ["team"]
          policy              = jsonencode({ Statement = [] })
          policy_arns         = ["arn:aws:iam::aws:policy/ReadOnlyAccess"]
        }"#;
    let module = module(&rig, tool, settings);
    let call = apply_as(&rig, &module, "arn:aws:sts::222222222222:assumed-role/deploy/ssm-tunnel");
    let assumed = rig.sim.view().last(Action::AssumeRole);
    assert_eq!((&*call.region, &*assumed.region), ("us-east-1", "us-east-2"));
    for (parameter, sent) in [
        ("SourceIdentity", "jo"),
        ("Tags.member.1.Value", "7"),
        ("Tags.member.2.Key", "team"),
        ("TransitiveTagKeys.member.1", "team"),
        ("Policy", r#"{"Statement":[]}"#),
        ("PolicyArns.member.1.arn", "arn:aws:iam::aws:policy/ReadOnlyAccess"),
    ] {
        assert_eq!(assumed.parameters[parameter], sent);
    }
    configure(&module, &settings.replace("allowed_", "forbidden_"));
    refuses(&mut module.command("plan"), &["222222222222 is in forbidden_account_ids"]);
}

fn a_web_identity_is_traded_for_a_role(tool: Tool) {
    let rig = Rig::start();
    rig.sim.add_web_token("good.web.token", "repo:example/infrastructure");
    let settings = r#"
        assume_role_with_web_identity {
          role_arn                = "arn:aws:iam::123456789012:role/ci"
          session_name            = "run-7"
          web_identity_token_file = "jwt"
        }"#;
    let module = module(&rig, tool, settings);
    module.write("jwt", "bad.web.token\n");
    refuses(&mut module.command("plan"), &["can't assume the role", "role/ci", "could not be validated"]);
    module.write("jwt", "good.web.token\n");
    apply_as(&rig, &module, "arn:aws:sts::123456789012:assumed-role/ci/run-7");
    assert!(rig.sim.calls().iter().all(|call| call.access_key != ssm_sim::ACCESS_KEY));
}

fn an_unknown_role_never_falls_back_to_the_runner(tool: Tool) {
    let rig = Rig::start();
    let module = module(&rig, tool, "assume_role { role_arn = terraform_data.role.output }");
    module.write(
        "role.tf",
        r#"resource "terraform_data" "role" { input = "arn:aws:iam::123456789012:role/new" }"#,
    );
    module.run("plan");
    assert!(rig.sim.calls().is_empty(), "{:#?}", rig.sim.calls());

    apply_as(&rig, &module, "arn:aws:sts::123456789012:assumed-role/new/ssm-tunnel");
    for call in rig.sim.calls() {
        assert_eq!(call.access_key == ssm_sim::ACCESS_KEY, call.action == Action::AssumeRole, "{call:#?}");
    }
}

fn bad_arguments_are_named_and_start_nothing(tool: Tool) {
    let (rig, taken) = (Rig::start(), servers::echo());
    let (module, port) = (module(&rig, tool, ""), taken.port().to_string());
    for (arguments, fragments) in [
        ("remote_port = 65536", &["remote_port: ", "65535"][..]),
        ("remote_port = 1.5", &["remote_port: ", "1.5"]),
        ("remote_port = 22\nlocal_port = -1", &["local_port: ", "65535"]),
        ("remote_port = 22\nremote_hots = \"db\"", &["Unsupported argument", "remote_hots"]),
        ("remote_port = [22]", &["remote_port", "number required"]),
        (&format!("remote_port = 22\nlocal_port = {port}"), &[&port, "choose another local_port"]),
    ] {
        let block =
            format!("ephemeral \"ssmtunnel_forward\" \"bad\" {{\ntarget = \"{TARGET}\"\n{arguments}\n}}");
        module.write("main.tf", &block);
        refuses(&mut module.command("plan"), fragments);
    }
    module.write("main.tf", CONSUMER);
    for (settings, fragment) in [
        ("access_key = \"AKIDALONE\"", "secret_key: it is required"),
        ("assume_role { duration = \"soon\" }", "assume_role[0].duration: "),
        ("shared_config_files = [\"absent\"]\nprofile = \"deploy\"", "absent"),
    ] {
        configure(&module, settings);
        refuses(&mut module.command("plan"), &[fragment]);
    }
    assert!(rig.sim.calls().is_empty(), "{:#?}", rig.sim.calls());
}

fn a_missing_region_or_credentials_come_with_the_fix(tool: Tool) {
    let rig = Rig::start();
    let module = module(&rig, tool, "");
    refuses(
        module.command("plan").env_remove("AWS_REGION"),
        &["no AWS region", "region in the provider block"],
    );
    let said = refuses(
        module.command("plan").env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY"),
        &["no AWS credentials", "profile in the provider block"],
    );
    assert!(!said.contains("--profile"), "a provider takes no flags: {said}");
    assert!(rig.sim.calls().is_empty(), "{:#?}", rig.sim.calls());
}

fn module<'a>(rig: &'a Rig, tool: Tool, settings: &str) -> Module<'a> {
    let module = Module::new(rig, tool);
    module.write("main.tf", CONSUMER);
    configure(&module, settings);
    module.init();
    module
}

fn configure(module: &Module, settings: &str) {
    module.write("provider.tf", &format!("{REQUIREMENTS}\nprovider \"ssmtunnel\" {{\n{settings}\n}}\n"));
}

/// Applies, checks that both the session and the token are `caller`'s, and returns the `StartSession`.
#[track_caller]
fn apply_as(rig: &Rig, module: &Module, caller: &str) -> Call {
    let echo = servers::echo();
    rig.sim.map_target_port(7, echo.addr());
    module.run("apply -auto-approve");
    let token = fs::read_to_string(module.path.join("token")).unwrap();
    assert_eq!(rig.sim.verify_eks_token(&token, "prod").unwrap().arn, caller);
    let call = rig.sim.calls().into_iter().rfind(|call| call.action == Action::StartSession).unwrap();
    assert_eq!(call.identity.as_deref(), Some(caller));
    call
}

/// Returns the diagnostics, without the line breaks that they were wrapped with.
#[track_caller]
fn refuses(command: &mut Command, fragments: &[&str]) -> String {
    let said = command.run().exits(1, &[]).stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    for fragment in fragments {
        assert!(said.contains(fragment), "{fragment:?} is not in: {said}");
    }
    said
}
