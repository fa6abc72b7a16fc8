//! `shell` on a real pty, and with no terminal at all.

use std::fs;
use std::time::Duration;

use harness::shell::{Seat, settings, shell};
use harness::{Rig, Run, Signal, Terminal, eventually};
use ssm_sim::{Action, Fault, Platform, TARGET, Target};

fn seated() -> (Rig, Seat) {
    let rig = Rig::start();
    let seat = Seat::take(&mut shell(&rig, ""));
    (rig, seat)
}

#[test]
fn a_shell_runs_until_it_exits() {
    let (rig, mut seat) = seated();
    assert_eq!(seat.ask("echo $((6 * 7))"), "42");
    seat.terminal.type_in("\x04");
    seat.is_left_as_found(&rig, 0);
}

#[test]
fn every_control_key_arrives_as_itself() {
    let (rig, seat) = seated();
    let (keys, file): (Vec<u8>, _) = ((0..32).chain(127..=255).collect(), rig.home().join("keys"));
    seat.run_raw(&format!("head -c {} > {}", keys.len(), file.display()));
    seat.terminal.type_in(&keys);
    seat.terminal.expect("$ ");
    assert_eq!(fs::read(file).unwrap(), keys);
}

#[test]
fn the_far_terminal_follows_our_size() {
    let (_rig, seat) = seated();
    assert_eq!(seat.ask("stty size"), "24 80");
    seat.terminal.resize(132, 43);
    eventually("the new size", || (seat.ask("stty size") == "43 132").then_some(()));
}

#[test]
fn ctrl_c_interrupts_the_far_program_even_as_it_floods_the_screen() {
    let (_rig, seat) = seated();
    seat.terminal.type_in("yes\r");
    seat.terminal.expect("y\r\ny\r\n");
    seat.terminal.type_in("\x03");
    seat.terminal.expect("$ ");
    assert_eq!(seat.ask("echo $?"), "130");
}

#[test]
fn a_character_typed_a_byte_at_a_time_stays_whole() {
    let (rig, seat) = seated();
    // `dd` echoes each byte by itself, and the next is typed only once that one has been sent.
    seat.run_raw("dd bs=1 count=4 2>/dev/null");
    for byte in "🦀".bytes() {
        let sent = rig.sim.sessions()[0].from_client.bytes;
        seat.terminal.type_in([byte]);
        rig.sim.wait_for("the key", |view| view.sessions[0].from_client.bytes > sent);
    }
    assert_eq!(seat.terminal.expect("$ "), "🦀");
}

#[test]
fn a_large_paste_arrives_intact() {
    let (rig, seat) = seated();
    seat.paste(&rig, || {});
}

#[test]
fn a_resume_loses_neither_input_nor_output() {
    let (rig, seat) = seated();
    seat.paste(&rig, || rig.sim.all_sessions().cut());
    seat.terminal.type_in("seq 3000; read -r go; seq 3001 6000\r");
    seat.terminal.expect("\r\n3000\r\n");
    rig.sim.all_sessions().hourly_close();
    let rest: Vec<_> = (3001..=6000).map(|number| number.to_string()).collect();
    assert_eq!(seat.ask(""), rest.join("\r\n"));
    let sessions = rig.sim.sessions();
    assert_eq!((sessions.len(), sessions[0].resumes), (1, 2));
}

#[test]
fn a_tilde_is_special_only_at_the_start_of_a_line() {
    let (rig, mut seat) = seated();
    seat.run_raw("head -c 11");
    seat.terminal.type_in("~~.\r~x\ra~.~\r");
    assert_eq!(seat.terminal.expect("$ "), "~.\r~x\ra~.~\r");
    seat.terminal.type_in("~.");
    seat.is_left_as_found(&rig, 255);
    seat.terminal.expect("left the session");
}

#[test]
fn the_escape_works_behind_input_that_cannot_be_sent() {
    let (rig, mut seat) = seated();
    rig.sim.fault(Action::ResumeSession, Fault::Hang);
    rig.sim.all_sessions().cut();
    seat.terminal.expect("Resuming session");
    seat.terminal.type_in("x".repeat(14_000) + "\r~.");
    seat.is_left_as_found(&rig, 255);
    seat.terminal.expect("left the session");
}

#[test]
fn a_signal_restores_the_terminal() {
    use Signal::*;
    std::thread::scope(|scope| {
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM] {
            scope.spawn(move || {
                let (rig, mut seat) = seated();
                seat.process.signal(signal);
                seat.is_left_as_found(&rig, 128 + signal as i32);
            });
        }
    });
}

#[test]
fn a_lost_session_restores_the_terminal_and_says_why() {
    let (rig, mut seat) = seated();
    rig.sim.all_sessions().end("An administrator ended it.");
    seat.is_left_as_found(&rig, 255);
    seat.terminal.expect("An administrator ended it.");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be made to panic")]
fn a_panic_restores_the_terminal() {
    let rig = Rig::start();
    let mut seat = Seat::take(shell(&rig, "").env("SSM_TUNNEL_TEST_PANIC_ON_RESIZE", "1"));
    // The prompt can come before resizes are watched for.
    seat.ask("true");
    seat.terminal.resize(100, 30);
    seat.is_left_as_found(&rig, 255);
    seat.terminal.expect("stopped by a bug");

    let (rig, terminal) = (Rig::start(), Terminal::open());
    let settings_before = settings(&terminal);
    let process = terminal.start(shell(&rig, "").env("SSM_TUNNEL_TEST_PANIC", "1"));
    Seat { terminal, process, settings_before }.is_left_as_found(&rig, 255);
}

#[test]
fn a_piped_script_runs_in_a_slow_shell_and_ends_with_its_input() {
    let rig = Rig::start();
    rig.sim.set(|settings| settings.pty_delay = Duration::from_secs(1));
    let text = shell(&rig, "").feed("cat <<E\n~.\nE\necho $((6 * 7))\n").succeeds().text();
    assert_eq!(text, "~.\n42\n");
    assert_eq!(shell(&rig, "-t -- stty size").run().succeeds().text(), "100 300\r\n");
}

#[test]
fn a_line_editor_gets_the_last_line_even_if_it_has_no_ending() {
    let rig = Rig::start();
    let text = shell(&rig, "-t -- bash --norc").feed("echo $((6 * 7))").succeeds().text();
    assert!(text.contains("42\r\n"), "{text}");
}

#[test]
fn windows_gets_one_enter_for_each_line() {
    let rig = Rig::start();
    rig.sim.add_target(Target::new(TARGET).platform(Platform::Windows));
    assert_eq!(Seat::take(&mut shell(&rig, "")).ask("echo $((6 * 7))"), "42");
    // The simulator's Windows has `sh` behind its console, which would be given the script whole.
    let mut typed = shell(&rig, "--document SSM-SessionManagerRunShell");
    let text = typed.feed("read a; read b\r\none\r\ntwo\necho $a+$b\nexit\n").succeeds().text();
    assert!(text.contains("one+two\r\n"), "{text}");
}
