//! `terraform install` and `terraform external`, without Terraform. The interop tests have the real one.

mod install;

use harness::{Rig, Run};
use serde_json::json;
use ssm_sim::{Action, Fault, TARGET};

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

#[test]
fn an_inherited_cookie_does_not_make_a_command_the_provider() {
    let rig = Rig::start();
    let finished =
        rig.tunnel("eks get-token --cluster-name prod").env("TF_PLUGIN_MAGIC_COOKIE", COOKIE).run();
    assert_eq!(finished.succeeds().json()["kind"], "ExecCredential");
}

#[test]
#[cfg(unix)]
fn an_external_tunnel_lasts_as_long_as_its_caller() {
    use std::io::Write;

    use harness::{assert_echoes, binary, connect};
    use serde_json::Value;
    use ssm_sim::servers;

    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.map_host("db.internal", echo.addr());
    let query = json!({ "target": TARGET, "remote_host": "db.internal", "remote_port": "5432", "region": "eu-west-1", "local_host": "127.0.0.1" });
    rig.write("query.json", query.to_string());
    let mut caller = rig
        .command("sh")
        .args(["-c", r#""$0" terraform external <query.json; read _"#])
        .arg(binary())
        .start();

    let result: Value = serde_json::from_str(&caller.stdout_line()).unwrap();
    let port = result["local_port"].as_str().unwrap();
    assert_eq!(
        result,
        json!({ "local_host": "127.0.0.1", "local_port": port, "local_endpoint": format!("127.0.0.1:{port}") })
    );
    assert_echoes(&connect(port.parse().unwrap()), b"hello");
    assert_eq!(rig.sim.calls()[0].region, "eu-west-1");

    caller.take_stdin().write_all(b"\n").unwrap();
    caller.wait().succeeds();
    rig.sim.wait_for("the session to end", |view| view.all_ended() && view.sessions[0].terminate_call);
}

#[test]
fn an_external_token_is_signed_by_the_querys_role() {
    let (rig, role) = (Rig::start(), "arn:aws:iam::123456789012:role/admin");
    let query = json!({ "cluster_name": "prod", "role_arn": role, "profile": "", "region": null });
    let result = rig.tunnel("terraform external").feed(query.to_string()).succeeds().json();
    let identity = rig.sim.verify_eks_token(result["token"].as_str().unwrap(), "prod").unwrap();
    assert_eq!(identity.role_arn.as_deref(), Some(role));
    humantime::parse_rfc3339(result["expires_at"].as_str().unwrap()).unwrap();
}

#[test]
fn a_bad_query_names_the_attribute_and_starts_nothing() {
    let rig = Rig::start();
    for (query, complaint) in [
        ("", "not a JSON object"),
        (r#"{"target": "i-1","#, "line 1"),
        ("[]", "not a JSON object"),
        (r#"{"target": "i-1", "remote_prot": "1"}"#, "remote_prot: unknown key"),
        (r#"{"target": "i-1", "remote_port": 5432}"#, "remote_port: expected a string"),
        (r#"{"target": "i-1", "remote_port": "65536"}"#, "remote_port: \"65536\" is not a port"),
        (r#"{"target": "i-1", "remote_port": "1", "local_port": "-1"}"#, "local_port:"),
        (r#"{"target": "i-1", "remote_port": "1", "region": "a/b"}"#, "region:"),
        (r#"{"target": "i-1", "remote_port": "1", "local_host": "::1"}"#, "a tunnel listens on 127.0.0.1"),
        (
            r#"{"target": "i-1", "remote_port": "1", "endpoint_id": "e", "reason": "x"}"#,
            "reason has no effect",
        ),
        (r#"{"remote_port": "1"}"#, "target: it is required"),
        (r#"{"cluster_name": "prod", "target": "i-1"}"#, "target: unknown key beside cluster_name"),
    ] {
        assert_eq!(rig.tunnel("terraform external").feed(query).exits(2, &[complaint]).text(), "");
    }
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn an_external_tunnel_that_is_denied_fails_the_query() {
    let rig = Rig::start();
    rig.sim.fault(Action::StartSession, Fault::Deny);
    let query = json!({ "target": TARGET, "remote_port": "80" }).to_string();
    assert_eq!(rig.tunnel("terraform external").feed(query).exits(3, &["access denied"]).text(), "");
}
