//! `shell -- CMD`

use std::path::Path;
use std::time::Duration;

use harness::shell::{AWKWARD, shell};
use harness::{Rig, Run, Signal, eventually};
use ssm_sim::{Action, Document, Fault, TARGET, Target};

/// Checks that a command gets exactly `words`, and on Unix that it does so on a pty too.
#[track_caller]
fn assert_arrive(rig: &Rig, words: &[impl AsRef<str>]) {
    let expected: String = words.iter().map(|word| format!("[{}]", word.as_ref())).collect();
    let printed = |command| shell(rig, command).args(words.iter().map(AsRef::as_ref)).run().succeeds().text();
    assert_eq!(printed("-- stand-in print-the-rest"), expected);
    #[cfg(unix)]
    assert_eq!(printed("-t -- printf [%s]"), expected.replace('\n', "\r\n"));
}

#[test]
fn arguments_arrive_exactly() {
    let rig = Rig::start();
    rig.sim.set(|settings| settings.parameter_store = [("secret".into(), "hunter2".into())].into());
    assert_arrive(&rig, AWKWARD);

    // A parameter is the document's to interpret.
    let document = "--document AWS-StartNonInteractiveCommand --parameter 'command=echo {{ssm:secret}}'";
    assert_eq!(shell(&rig, document).run().succeeds().text(), "hunter2\n");
}

#[test]
fn every_ascii_character_arrives_wherever_it_is_in_a_word() {
    let rig = Rig::start();
    let words: Vec<_> = ('\x01'..='\x7f').flat_map(|it| [format!("{it}"), format!("a{it}b{it}")]).collect();
    assert_arrive(&rig, &words);
}

#[test]
#[cfg(unix)]
fn braces_are_not_expanded_where_sh_is_bash() {
    let rig = Rig::start();
    shell(&rig, "--document AWS-StartInteractiveCommand -- echo {a,b} {1..3}").run().succeeds();
    let line = &rig.sim.sessions()[0].parameters["command"];
    assert_eq!(rig.command("bash").args(["-c", line]).run().succeeds().text(), "{a,b} {1..3}\n");
}

#[test]
fn stdout_stderr_and_the_status_come_back_as_themselves() {
    let rig = Rig::start();
    let finished = shell(&rig, "-- stand-in say out warn err print 'EXIT_CODE: 3' exit 7").run();
    assert_eq!(
        (finished.code, &*finished.text(), &*finished.stderr),
        (Some(7), "out\nEXIT_CODE: 3", "err\n")
    );
    let silent = shell(&rig, "-- true").run().succeeds();
    assert_eq!((&*silent.text(), &*silent.stderr), ("", ""));
    #[cfg(unix)]
    shell(&rig, "--document AWS-StartNonInteractiveCommand -- sh -c 'kill -9 $$'").run().exits(255, &[]);
    shell(&rig, "--document AWS-StartNonInteractiveCommand --parameter command=false").run().exits(1, &[]);
}

#[test]
fn input_that_a_document_cannot_pass_is_not_success() {
    let rig = Rig::start();
    let document = "--document AWS-StartNonInteractiveCommand -- true";
    shell(&rig, document).feed("input").exits(255, &["was not started", "pass -n"]);
    assert!(rig.sim.sessions().is_empty());
    shell(&rig, &format!("-n {document}")).feed("input").succeeds();

    rig.sim.add_document("Team-Run", Document::NonInteractiveCommand);
    let document = "--document Team-Run --parameter command=true";
    shell(&rig, document).feed("input").exits(255, &["ran without stdin", "pass -n"]);
}

#[test]
fn the_target_may_be_positional() {
    let rig = Rig::start();
    rig.sim.add_target(Target::new(TARGET).tag("Name", "bastion"));
    assert_eq!(rig.tunnel("shell bastion -- stand-in say there").run().succeeds().text(), "there\n");
    shell(&rig, "bastion -- true").run().exits(255, &["cannot be used with"]);
    shell(&rig, "bastion true").run().exits(255, &["cannot be used with"]);
}

#[test]
#[cfg(target_os = "linux")]
fn words_after_the_target_are_a_line_for_its_shell() {
    let rig = Rig::start();
    let text = |arguments| rig.tunnel(&format!("shell {TARGET} {arguments}")).run().succeeds().text();
    assert_eq!(text("'echo $((6 * 7))' '|' tr 4 5"), "52\n");
    assert_eq!(text("-n --reason why echo --help -t -- -v"), "--help -t -- -v\n");
    assert_eq!(rig.sim.sessions()[1].reason.as_deref(), Some("why"));
    assert_eq!(text("-t echo a ';' echo b"), "a\r\nb\r\n");
    assert_eq!(text("-- echo '$HOME' '|'"), "$HOME |\n");
}

#[test]
fn a_user_in_the_manner_of_ssh_is_explained() {
    let rig = Rig::start();
    for arguments in ["shell -l app web -- true", "shell app@web -- true"] {
        rig.tunnel(arguments).run().exits(255, &["Session Manager chooses the user"]);
    }
    assert!(rig.sim.sessions().is_empty());
}

#[test]
fn long_output_is_whole_and_in_order() {
    let rig = Rig::start();
    let expected: String = (1..=100_000).map(|number| format!("{number}漢\n")).collect();
    assert!(shell(&rig, "-- cat").arg(rig.write("long", &expected)).run().succeeds().text() == expected);
}

#[test]
fn a_missing_status_is_not_success() {
    let rig = Rig::start();
    rig.sim.set(|settings| settings.lose_exit_code = true);
    let finished = shell(&rig, "--document AWS-StartNonInteractiveCommand -- echo some")
        .run()
        .exits(255, &["no exit status", "may be incomplete"]);
    assert_eq!(finished.text(), "some\n");
}

#[test]
fn a_session_that_ends_under_a_command_is_not_success() {
    for reason in ["", "The target is shutting down."] {
        let rig = Rig::start();
        let mut process = shell(&rig, "-n -- stand-in say begun sleep").start();
        process.stdout_line();
        rig.sim.all_sessions().end(reason);
        process.wait().exits(255, &["may be incomplete", reason]);
    }
}

#[test]
fn an_interrupt_ends_the_session_and_its_command() {
    let rig = Rig::start();
    let mut process = shell(&rig, "-n -- stand-in print-variable HOME sleep").start();
    let far_home = process.stdout_line();
    process.signal(Signal::SIGINT);
    process.wait().exits(130, &[]);
    assert!(rig.sim.view().all_ended());
    eventually("the agent to clear up", || (!Path::new(&far_home).exists()).then_some(()));
}

#[test]
fn a_closed_stdout_ends_the_session_quietly() {
    let rig = Rig::start();
    let mut process = shell(&rig, "-n -- stand-in chatter").start();
    drop((process.take_stdin(), process.take_stdout()));
    assert_eq!(process.wait().exits(141, &[]).stderr, "");
    assert!(rig.sim.view().all_ended());
}

#[test]
#[cfg(unix)]
fn a_pty_is_there_only_when_asked_for_and_has_a_status() {
    let rig = Rig::start();
    shell(&rig, "-- test -t 1").run().exits(1, &[]);
    assert_eq!(
        shell(&rig, "-t -- sh -c 'test -t 1 && echo pty; exit 3'").run().exits(3, &[]).text(),
        "pty\r\n"
    );
    assert_eq!(shell(&rig, "-t -- sh -c 'kill -9 $$'").run().exits(137, &[]).text(), "");
    shell(&rig, "-t -- no-such-program").run().exits(127, &[]);
    shell(&rig, "-t -- sh -c 'trap \"kill 0\" EXIT'").run().exits(143, &[]);
    assert_eq!(shell(&rig, "-t -- true").run().succeeds().text(), "");
}

#[test]
#[cfg(unix)]
fn a_silent_command_on_a_pty_still_gets_input() {
    let (rig, terminal) = (Rig::start(), harness::Terminal::open());
    let mut process = terminal.start(&mut shell(&rig, "-t -- sh -c 'read word; echo got $word; stty size'"));
    terminal.type_in("this\r");
    terminal.expect("got this\r\n24 80\r\n");
    process.wait().succeeds();
}

#[test]
fn a_late_handshake_costs_a_command_nothing() {
    let rig = Rig::start();
    // Unless it is encrypted, only a session with no pty has a handshake.
    rig.sim.set(|settings| settings.denied_documents = vec![Document::InteractiveCommand]);
    rig.sim.set(|settings| settings.handshake_delay = Duration::from_secs(4));
    assert_eq!(shell(&rig, "-n -- stand-in say late exit 7").run().exits(7, &[]).text(), "late\n");
}

#[test]
fn other_documents_run_with_their_parameters() {
    let rig = Rig::start();
    rig.sim.add_document("Team-Shell", Document::Shell);
    rig.sim.add_document("Team-Pty", Document::InteractiveCommand);
    rig.sim.add_document("Team-Run", Document::NonInteractiveCommand);
    #[cfg(unix)]
    assert!(shell(&rig, "--document Team-Shell").feed("echo $((6 * 7))\n").succeeds().text().contains("42"));
    let text = |arguments| shell(&rig, arguments).run().succeeds().text();
    #[cfg(unix)]
    assert_eq!(text("--document Team-Pty --parameter 'command=echo a=b,c'"), "a=b,c\r\n");
    assert_eq!(text("--document Team-Run --parameter 'command=echo a'"), "a\n");
    shell(&rig, "--document Team-Run --parameter separateOutputStream=true -- false").run().exits(1, &[]);
    shell(&rig, "--document Team-Run -- false").run().exits(255, &["no exit status"]);
}

#[test]
fn our_own_failures_are_255() {
    let rig = Rig::start();
    let fails = |arguments, words| assert_eq!(shell(&rig, arguments).run().exits(255, &[words]).text(), "");
    fails("--no-such-flag", "--no-such-flag");
    fails("-t", "COMMAND");
    fails("-i", "COMMAND");
    fails("-i -t -- true", "cannot be used with");
    fails("--parameter no-value", "no-value");
    fails("--parameter command=a -- b", "not both");
    fails("--parameter colour=red -- true", "colour");
    fails("--document Missing", "Missing");
    fails("--document AWS-StartPortForwardingSession", "forwards a port");
    fails("--document AWS-StartNonInteractiveCommand -- no-such-program", "Unable to start command");
    assert!(rig.sim.view().all_ended());
    rig.sim.add_target(Target::new(TARGET).offline());
    fails("-- true", TARGET);
    rig.sim.fault(Action::StartSession, Fault::Deny);
    fails("-- true", "ssm:StartSession");
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_the_gateway_has_paused_is_started_again() {
    let rig = Rig::start();
    let numbers = rig.write("numbers", (1..=5000).map(|number| format!("{number}\n")).collect::<String>());
    let mut command = shell(&rig, "-- stand-in say first await-file");
    let mut process = command.arg(rig.home().join("go")).arg("print-file").arg(numbers).start();
    assert_eq!(process.stdout_line(), "first");
    rig.sim.wait_for("its acknowledgement", |view| view.sessions[0].unacknowledged == 0);
    rig.sim.all_sessions().pause_agent();
    rig.write("go", "");
    assert_eq!(process.wait().succeeds().text().lines().last(), Some("5000"));
}

/// The protocol's own tests have the minute after which it is given up.
#[test]
fn a_command_whose_agent_stops_answering_says_so_and_fails_when_its_session_ends() {
    let rig = Rig::start();
    rig.sim.set(|settings| settings.denied_documents = vec![Document::InteractiveCommand]);
    let mut process = shell(&rig, "-n -- stand-in say first sleep").start();
    assert_eq!(process.stdout_line(), "first");
    rig.sim.set(|settings| settings.to_client.loss = 1.0);
    rig.sim.all_sessions().pause_publication();
    process.wait_for_stderr("warning: waiting for");
    rig.sim.set(|settings| settings.to_client.loss = 0.0);
    rig.sim.all_sessions().end("The target is shutting down.");
    process.wait().exits(255, &["may be incomplete", "The target is shutting down."]);
}

#[test]
#[cfg(unix)]
fn ctrl_c_interrupts_the_command_before_it_ends_the_session() {
    let rig = Rig::start();
    let script = "trap 'echo cleaned up; exit 1' INT; echo ready; while :; do sleep 0.02; done";
    for pty in ["-n", "-t"] {
        let mut process = shell(&rig, &format!("{pty} -- sh -c")).arg(script).start();
        assert_eq!(process.stdout_line().trim(), "ready");
        process.signal(Signal::SIGINT);
        assert!(process.wait().exits(130, &[]).text().contains("cleaned up"));
    }
    assert!(rig.sim.view().all_ended());
}

#[test]
#[cfg(unix)]
fn a_command_on_a_pty_that_prints_nothing_ends_without_a_word() {
    assert_eq!(shell(&Rig::start(), "-t -- true").run().succeeds().stderr, "");
}
