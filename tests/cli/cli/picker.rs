//! The list that a terminal gets when `--target` is left out.

use harness::targets::{fleet, last_node, named, rig_with};
use harness::{Process, Rig, Terminal};
use ssm_sim::{Action, Endpoint};

const PROMPT: &str = "type to search";
const SHOW_CURSOR: &str = "\x1b[?25h";

fn at_the_list(rig: &Rig, terminal: &Terminal, arguments: &str) -> Process {
    let process = terminal.start(&mut rig.tunnel(arguments));
    terminal.expect(PROMPT);
    process
}

#[test]
fn a_terminal_can_search_the_online_nodes() {
    let (rig, _echo) = rig_with(fleet());
    for (arguments, keys, id) in [
        ("shell -- true", "\r", "i-1"),
        ("exec --port 22 -- true", "macos\r", "i-3"),
        ("forward -L 0:localhost:22 --detach", "mi-4\r", "mi-4"),
    ] {
        let terminal = Terminal::open();
        let before = terminal.settings();
        let mut process = at_the_list(&rig, &terminal, arguments);
        terminal.type_in(keys);
        let shown = terminal.expect(&format!("Using --target {id}"));
        assert!(shown.contains("web") && !shown.contains("asleep") && !shown.contains("bare"), "{shown}");
        assert_eq!(process.wait().code, Some(0), "{}", terminal.unread());
        assert_eq!((last_node(&rig).as_str(), terminal.settings()), (id, before));
    }
}

#[test]
fn the_list_for_instance_connect_has_instances_with_no_agent() {
    let ((rig, _echo), terminal) = (rig_with(fleet()), Terminal::open());
    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    let mut process = at_the_list(&rig, &terminal, "exec --via instance-connect --port 22 -- true");
    terminal.type_in("bare\r");
    terminal.expect("Using --target i-5");
    process.wait().succeeds();
}

#[test]
fn escape_and_ctrl_c_leave_the_terminal_as_it_was() {
    let (rig, _echo) = rig_with(fleet());
    for keys in ["\x1b", "\x03", "we\x03"] {
        let terminal = Terminal::open();
        let before = terminal.settings();
        let mut process = at_the_list(&rig, &terminal, "forward --port 22");
        terminal.type_in(keys);
        process.wait().exits(130, &[]);
        terminal.expect(SHOW_CURSOR);
        assert_eq!(terminal.settings(), before);
    }
    assert_eq!(rig.sim.view().count(Action::StartSession), 0);
}

#[test]
fn there_is_no_list_without_a_terminal_or_a_need_for_one() {
    let (rig, _echo) = rig_with([named("i-1", "web").offline()]);
    Terminal::open().start_piped(&mut rig.tunnel("forward --port 22")).wait().exits(2, &["pass --target"]);
    for (arguments, code) in [
        ("stdio", 2),
        ("forward", 2),
        ("exec --tunnel unsaved --port 22 -- true", 255),
        ("exec --export-credentials -- true", 0),
    ] {
        Terminal::open().start(&mut rig.tunnel(arguments)).wait().exits(code, &[]);
    }
    assert!(rig.sim.calls().is_empty());

    let terminal = Terminal::open();
    terminal.start(&mut rig.tunnel("forward --port 22")).wait().exits(4, &[]);
    terminal.expect("no target is online in us-east-1");
}
