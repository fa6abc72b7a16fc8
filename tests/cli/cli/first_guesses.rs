//! What is said to someone who guesses at the command line.

use harness::{Rig, Run};
use ssm_sim::TARGET;

#[test]
fn a_wrong_guess_gets_the_right_tip_or_none() {
    let rig = Rig::start();
    for (line, expected) in [
        ("down db", Some("`ssm-tunnel stop NAME`")),
        ("ls", Some("`ssm-tunnel status`")),
        ("connect bastion", Some("`ssm-tunnel shell TARGET`")),
        ("start-session --target i-1", Some("`ssm-tunnel shell TARGET`")),
        ("ssm start-session", Some("`ssm-tunnel shell TARGET`")),
        ("scp a b:", Some("`ssm-tunnel cp ")),
        ("forward b --host db", Some("--remote-host")),
        ("forward b -d", Some("--detach")),
        ("up db -d", Some("--detach")),
        ("forward b -R 80:localhost:80", Some("`ssh -R`")),
        ("forward --tunnel db", Some("`ssm-tunnel up NAME`")),
        ("cp -R a b:", Some("-r copies")),
        ("proxy -D 1080", Some("`ssm-tunnel forward`")),
        ("froward", Some("'forward'")),
        ("forward --prot 1", Some("'--port'")),
        ("prox", None),
        ("tunnel", None),
        ("status -d", None),
        ("status --host x", None),
    ] {
        let said = rig.tunnel(line).run().exits(2, &[]).stderr;
        let tips: Vec<_> = said.lines().filter(|line| line.contains("tip:")).collect();
        assert_eq!(tips.len(), usize::from(expected.is_some()), "{line}:\n{said}");
        assert!(expected.is_none_or(|tip| tips[0].contains(tip)), "{line}:\n{said}");
    }
    let help = rig.tunnel("--help").run().succeeds().text();
    assert!(!help.contains("alias") && !help.contains("\n  proxy"), "{help}");
}

#[test]
fn a_saved_tunnels_name_in_place_of_a_target_gets_its_command() {
    let rig = Rig::start();
    rig.write("ssm-tunnel.toml", format!("[tunnels.db]\ntarget = '{TARGET}'\nport = 80"));
    rig.tunnel("forward db").run().exits(2, &["`ssm-tunnel up db`"]);
    rig.tunnel("exec db -- true").run().exits(255, &["`ssm-tunnel exec --tunnel db`"]);
    rig.tunnel("forward a --target b").run().exits(2, &["cannot be used with"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_line_after_the_dashes_is_still_one_program_and_gets_a_hint() {
    let rig = Rig::start();
    rig.tunnel(&format!("shell {TARGET} -- 'ls -l'")).run().exits(127, &["leave out the --"]);
    assert!(
        !rig.tunnel(&format!("shell {TARGET} 'nothing -l'")).run().exits(127, &[]).stderr.contains("hint")
    );
}
