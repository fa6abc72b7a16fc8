//! A full-screen program in `shell`.

use std::fs;

use harness::{Rig, Terminal};
use ssm_sim::TARGET;

use crate::programs::program;

#[test]
fn vim_edits_a_file_through_a_resize_and_a_resume() {
    let (rig, terminal) = (Rig::start(), Terminal::open());
    let file = rig.write("notes", (1..=99).map(|line| format!("row{line:02}\n")).collect::<String>());
    let before = terminal.settings();
    let mut process = terminal.start(&mut rig.tunnel(&format!("shell --target {TARGET}")));
    terminal.expect("$ ");
    terminal.type_in(format!("{} -u NONE -N -n {}\r", program("vim.tiny").display(), file.display()));

    // The last row of the screen is vim's own.
    terminal.expect("row23");
    assert!(!terminal.unread().contains("row24"));
    terminal.resize(100, 40);
    terminal.expect("row39");

    terminal.type_in("dGié漢🦀");
    rig.sim.all_sessions().cut();
    terminal.type_in(" after\x1b:wq\r");
    terminal.expect("$ ");
    assert_eq!(fs::read_to_string(file).unwrap(), "é漢🦀 after\n");

    terminal.type_in("exit\r");
    process.wait().succeeds();
    assert_eq!(terminal.settings(), before);
    assert_eq!(rig.sim.sessions()[0].resumes, 1);
}
