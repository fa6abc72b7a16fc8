//! The waits that are mostly round trips: for a first reply, and for a link to be replaced.

use std::net::TcpStream;
use std::time::Instant;

use harness::{Rig, assert_echoes, free_port};
use ssm_sim::{ACCESS_KEY, SECRET_KEY, TARGET, Target, servers};

use crate::contender::Contender;
use crate::measures::{Measure, ROUND_TRIP_MS, ROUND_TRIPS, lower};

pub const MEASURES: &[Measure] = &[
    lower("A name to the first reply", ROUND_TRIPS, 7, from_a_name),
    lower("An id to the first reply, without the CLI", ROUND_TRIPS, 7, from_an_id),
];

pub const AFTER_A_CUT: &str = "A cut link to data flowing again";

const DOCUMENT: &str = "AWS-StartPortForwardingSession";

fn from_a_name(contender: Contender) -> f64 {
    first_reply(contender, "bastion", |port| {
        format!(
            "id=$(aws ssm describe-instance-information --filters Key=tag:Name,Values=bastion --output text \
                 --query 'InstanceInformationList[0].InstanceId')
             exec aws ssm start-session --target $id --document-name {DOCUMENT} \
                 --parameters portNumber=80,localPortNumber={port}"
        )
    })
}

/// curl makes the call, so that AWS's plugin is spared the start of the CLI.
fn from_an_id(contender: Contender) -> f64 {
    first_reply(contender, TARGET, |port| {
        let parameters = format!(r#"{{"portNumber":["80"],"localPortNumber":["{port}"]}}"#);
        format!(
            r#"request='{{"Target":"{TARGET}","DocumentName":"{DOCUMENT}","Parameters":{parameters}}}'
               answer=$(curl -fsS --aws-sigv4 aws:amz:$AWS_REGION:ssm --user '{ACCESS_KEY}:{SECRET_KEY}' \
                   --cacert "$CURL_ROOT" -H 'X-Amz-Target: AmazonSSM.StartSession' \
                   -H 'Content-Type: application/x-amz-json-1.1' --data "$request" $AWS_ENDPOINT_URL/)
               exec session-manager-plugin "$answer" $AWS_REGION StartSession '' "$request" $AWS_ENDPOINT_URL"#
        )
    })
}

/// Times a launch and one echo. `script` is how AWS's tools forward a given local port.
pub fn first_reply(contender: Contender, target: &str, script: impl Fn(u16) -> String) -> f64 {
    let (rig, port, echo) = (contender.rig(ROUND_TRIP_MS), free_port(), servers::echo());
    rig.sim.add_target(Target::new(TARGET).tag("Name", "bastion"));
    rig.sim.map_target_port(80, echo.addr());
    let command = match contender {
        Contender::Aws => shell(&rig, &script(port)),
        Contender::Ours(_) => {
            contender.command(&rig, &format!("forward --target {target} --port 80 --local-port {port}"))
        }
    };
    let tunnel = contender.start(command, port, rig);
    until_echoed(&tunnel.connect(), tunnel.launched)
}

fn shell(rig: &Rig, script: &str) -> std::process::Command {
    let mut command = Contender::any_command(rig, "/bin/sh".as_ref(), "-ec");
    // With one root to read, curl adds next to nothing of its own.
    command.arg(script).env("CURL_ROOT", rig.sim.ca_file().unwrap());
    command
}

/// Times only ssm-tunnel. AWS's plugin resumes at its first stream URL, which the simulator refuses.
pub fn after_a_cut(contender: Contender) -> f64 {
    let echo = servers::echo();
    let tunnel = contender.open(echo.addr(), ROUND_TRIP_MS, "");
    let connection = tunnel.connect();
    assert_echoes(&connection, b"before");
    tunnel.rig.sim.wait_for("the link to settle", |view| view.sessions[0].unacknowledged == 0);
    let cut = Instant::now();
    tunnel.rig.sim.all_sessions().cut();
    until_echoed(&connection, cut)
}

fn until_echoed(connection: &TcpStream, since: Instant) -> f64 {
    assert_echoes(connection, b"?");
    since.elapsed().as_secs_f64() * 1000.0 / ROUND_TRIP_MS as f64
}
