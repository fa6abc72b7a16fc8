//! When the provider starts a session, how it reports trouble, and what is left when a run ends badly.

use harness::programs::program;
use harness::{Rig, Run};
use ssm_sim::{Action, Fault, TARGET, Target};

use super::database::Example;
use super::module::Tool;

super::on_both_tools!(
    work_in_flight_finishes_after_ctrl_c,
    a_failed_apply_leaves_nothing,
    sigkill_leaves_nothing,
    a_tunnel_that_nothing_uses_starts_no_session,
    a_target_that_is_still_booting_is_waited_for,
    a_later_failure_is_a_warning_at_close,
    a_plan_warns_of_a_target_that_matches_nothing,
    a_failure_that_ends_the_run_is_in_the_log,
    a_denial_is_a_warning_although_the_consumer_fails,
    any_other_cause_is_on_stderr_although_the_consumer_fails,
);

fn work_in_flight_finishes_after_ctrl_c(tool: Tool) {
    let rig = Rig::start();
    let example = Example::new(&rig, tool, "postgres");
    example.interrupt_an_apply();
    example.module.assert_nothing_is_left();
    assert_eq!(example.module.run("state list").text(), "postgresql_role.app\n");
    assert_eq!(rig.sim.sessions().len(), 1);
}

fn a_failed_apply_leaves_nothing(tool: Tool) {
    let rig = Rig::start();
    let example = Example::new(&rig, tool, "postgres");
    example.query("create role app;");
    example.module.command("apply -auto-approve").run().exits(1, &["already exists"]);
    example.module.assert_nothing_is_left();
    assert_eq!(rig.sim.sessions().len(), 1);
}

fn sigkill_leaves_nothing(tool: Tool) {
    let rig = Rig::start();
    let example = Example::new(&rig, tool, "postgres");
    example.assert_sigkill_leaves_nothing();
}

fn a_tunnel_that_nothing_uses_starts_no_session(tool: Tool) {
    let rig = Rig::start();
    let example = Example::new(&rig, tool, "postgres");
    let report = example.module.run("plan").text();
    assert!(report.contains("ephemeral.ssmtunnel_forward.database: Opening"), "{report}");
    assert!(rig.sim.sessions().is_empty());
}

fn a_plan_warns_of_a_target_that_matches_nothing(tool: Tool) {
    let rig = Rig::start();
    rig.sim.remove_target(TARGET);
    let report = Example::new(&rig, tool, "postgres").module.run("plan").text();
    assert!(report.contains(&format!("Warning: The target {TARGET} matches nothing yet")), "{report}");
}

fn a_target_that_is_still_booting_is_waited_for(tool: Tool) {
    let rig = Rig::start();
    rig.sim.add_target(Target::new(TARGET).offline());
    let example = Example::new(&rig, tool, "postgres");
    let mut apply = example.module.command("apply -auto-approve").start();
    // The plan and the apply each make one call as the tunnel opens.
    rig.sim.wait_for("a second try", |view| view.count(Action::StartSession) >= 4);
    rig.sim.add_target(Target::new(TARGET));

    let report = apply.wait().succeeds().text();
    assert!(!report.contains("Warning"), "{report}");
    example.assert_created();
}

/// Terraform closes a tunnel only if what uses it succeeds, as this does whatever becomes of its connection.
const TOLERANT_CLIENT: &str = r#"
resource "terraform_data" "check" {
  provisioner "local-exec" {
    interpreter = ["psql", "--host=127.0.0.1", "--port"]
    command     = ephemeral.ssmtunnel_forward.database.local_port
    on_failure  = continue
  }
}
"#;

fn a_later_failure_is_a_warning_at_close(tool: Tool) {
    let rig = Rig::start();
    rig.sim.fault(Action::StartSession, Fault::Deny);
    let example = Example::new(&rig, tool, "postgres");
    example.module.put_on_path(&program("psql"));
    example.module.write("database.tf", TOLERANT_CLIENT);
    let report = example.module.run("apply -auto-approve").text();
    assert!(report.contains("Warning: The tunnel to db.internal:5432"), "{report}");
    assert!(report.contains("ssm:StartSession"), "{report}");
}

fn a_failure_that_ends_the_run_is_in_the_log(tool: Tool) {
    let rig = Rig::start();
    rig.sim.fault(Action::StartSession, Fault::Deny);
    let example = Example::new(&rig, tool, "postgres");
    let log = example.module.command("apply -auto-approve").env("TF_LOG", "warn").run().exits(1, &[]).stderr;
    assert!(log.lines().any(|line| line.contains("[WARN]") && line.contains("ssm:StartSession")), "{log}");
    example.module.assert_nothing_is_left();
}

fn a_denial_is_a_warning_although_the_consumer_fails(tool: Tool) {
    let rig = Rig::start();
    rig.sim.fault(Action::StartSession, Fault::Deny);
    let example = Example::new(&rig, tool, "postgres");
    let report = example.module.command("apply -auto-approve").run().exits(1, &[]).text();
    assert!(report.contains("Warning: Connections to db.internal:5432"), "{report}");
    assert!(report.contains("ssm:StartSession"), "{report}");
}

fn any_other_cause_is_on_stderr_although_the_consumer_fails(tool: Tool) {
    let rig = Rig::start();
    rig.sim.fault(Action::OpenDataChannel, Fault::Deny);
    let example = Example::new(&rig, tool, "postgres");
    let cause = ["ssm-tunnel: warning: the tunnel to db.internal:5432", "ssmmessages:OpenDataChannel"];
    example.module.command("apply -auto-approve").run().exits(1, &cause);
    example.module.assert_nothing_is_left();
}
