//! One file, and the ways to name it and its target.

use std::fs;
use std::os::unix::fs::symlink;

use harness::copy::{AWKWARD_NAMES, Direction, Site, both_ways, filtered_bytes};
use harness::{Rig, Run, Terminal, random_bytes};
use ssm_sim::{Action, TARGET, Target, Task};

#[test]
fn a_small_file_arrives_with_its_mode_and_time_over_one_session() {
    both_ways(|site| {
        site.write("a", random_bytes(1, 150_000));
        assert_eq!(site.cp("", "a", "b").run().exits(0, &["Copied 1 file, 150 kB"]).text(), "");
        site.assert_copied("a", "b");
        assert_eq!(site.arrived(), ["b"]);
        let sessions = site.rig.sim.sessions();
        assert!(sessions.len() == 1 && sessions[0].is_ended() && !sessions[0].terminate_call);
    });
}

#[test]
fn any_bytes_or_none_arrive_with_gzip_and_without() {
    both_ways(|site| {
        site.write("filtered", filtered_bytes());
        site.write("empty", "");
        for copy in ["compressed", "plain"] {
            for name in ["filtered", "empty"] {
                assert_eq!(site.cp("-q", name, copy).run().succeeds().stderr, "");
                site.assert_copied(name, copy);
            }
            site.uninstall("gzip");
        }
    });
}

#[test]
fn names_stay_text() {
    both_ways(|site| {
        site.rig.sim.set(|settings| settings.parameter_store = [("secret".into(), "hunter2".into())].into());
        let name = AWKWARD_NAMES.concat().replace("ssm:", "");
        for name in [&*name, "-n", "./{{ssm:secret}}", &"n".repeat(255)] {
            site.write(name, name);
            site.cp("", name, ".").run().succeeds();
            site.assert_copied(name, name);
            site.cp("", name, name).run().succeeds();
        }
        assert_eq!(site.arrived().len(), 4);
    });
}

#[test]
fn paths_behave_as_in_scp() {
    both_ways(|site| {
        site.write("from/a", "new");
        fs::create_dir(site.destination("to")).unwrap();
        site.cp("", "from/a", "to").run().succeeds();
        site.assert_copied("from/a", "to/a");

        let [source, destination] = [site.source("from/a"), site.destination("b")];
        site.cp("", source.to_str().unwrap(), destination.to_str().unwrap()).run().succeeds();
        site.assert_copied("from/a", "b");

        site.write_old("to/real", "old", 0o640);
        symlink("to/real", site.destination("link")).unwrap();
        site.cp("", "from/a", "link").run().succeeds();
        site.assert_copied("from/a", "to/real");

        site.cp("", "from/a", "missing/").run().exits(1, &["there is no folder", "missing"]);
        site.cp("", "from/a", "missing/a").run().exits(1, &["there is no folder", "missing"]);
        site.cp("", "from/a", "missing/.").run().exits(1, &["there is no folder", "missing"]);
        site.cp("", "absent", ".").run().exits(1, &["absent", "No such file"]);
        site.cp("", "from", ".").run().exits(2, &["it is a folder", "-r"]);
        assert_eq!(site.arrived(), ["b", "link", "to"]);
    });
}

#[test]
fn the_target_takes_any_form_and_its_paths_start_in_its_home() {
    let site = Site::new(Direction::Up);
    site.rig.sim.add_target(Target::new(TARGET).tag("Name", "web").tag("Role", "db:primary").tag("a:b", "c"));
    site.write("a", "content");
    for arguments in
        ["a web:", "a tag:a:b=c:~/b", "--target tag:Role=db:primary a :c:d", "a web:~", "a --target web :"]
    {
        site.rig.tunnel(&format!("cp {arguments}")).run().succeeds();
    }
    assert_eq!(site.arrived(), ["a", "b", "c:d"]);
}

#[test]
fn a_container_is_asked_for_on_a_terminal_and_reached_with_ecs_exec() {
    let (site, terminal) = (Site::new(Direction::Up), Terminal::open());
    site.rig.sim.add_task(Task::new("prod", "api", "1").container("agent", true));
    site.write_awkward_folder("a");
    let mut process = terminal.start(&mut site.rig.tunnel("cp -r a ecs:prod/api:b"));
    terminal.expect("agent");
    terminal.type_in("app\r");
    terminal.expect("Using the container app");
    process.wait().succeeds();
    site.assert_copied("a", "b");
    assert_eq!(site.rig.tunnel("shell ecs:prod/api/app -i -- cat").feed("input").succeeds().text(), "input");
    assert_eq!(site.rig.sim.view().count(Action::StartSession), 0);
}

#[test]
fn a_copy_needs_one_local_side_and_one_target() {
    let rig = Rig::start();
    for (arguments, words) in [
        ("a b", "neither path is on a target"),
        ("web:a db:b", "both paths are on a target"),
        ("a :b", "there is no target"),
        ("--target web a db:b", "given twice"),
        ("web:a db:b .", "one target"),
        ("web:a b .", "some sources are on a target"),
        ("- a web:", "stdin must be the only source"),
        ("- -", "neither path is on a target"),
        ("web:a", "there is no destination"),
        ("--exclude '[' a web:", "--exclude"),
        ("a tag:Role=db", "TARGET:PATH"),
        ("'' web:", "can't be empty"),
        ("--sessions 0 a web:", "--sessions"),
    ] {
        rig.tunnel(&format!("cp {arguments}")).run().exits(2, &[words]);
    }
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn a_home_that_the_agent_made_up_for_run_as_is_looked_up() {
    let site = Site::new(Direction::Down);
    let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().expect("this user has a name");
    site.wrap("sh", &format!("HOME=/home/{}", user.name));
    let expected = format!("skipped {}: No such file", user.dir.join("no such name").display());
    site.cp("", "no such name", ".").run().exits(1, &[&expected]);
}

#[test]
fn a_large_download_from_an_agent_that_keeps_it_on_disk_gets_a_warning() {
    for (version, is_old) in [("3.3.859.0", true), ("3.3.987.0", false)] {
        let site = Site::new(Direction::Down);
        site.rig.sim.add_target(Target::new(TARGET).agent(version));
        fs::File::create(site.source("a")).unwrap().set_len(100_000_000).unwrap();
        site.wrap("sha256sum", "exit 1");
        let said = site.cp("--sessions 1", "a", "b").run().exits(1, &[]).stderr;
        assert_eq!(said.contains("keeps a copy of this download"), is_old, "{said}");
    }
}
