//! One ssm-tunnel.toml for a team: defaults, groups, `env`, the personal file, and trust.

use std::fs;

use harness::named::names;
use harness::{Rig, Run, assert_echoes, connect, free_port, native};
use serde_json::{Value, json};
use ssm_sim::servers::Server;
use ssm_sim::{ACCESS_KEY, Action, Key, SECRET_KEY, TARGET};

const PROJECT: &str = "ssm-tunnel.toml";
const PERSONAL: &str = ".config/ssm-tunnel/ssm-tunnel.toml";
const ROLE: &str = "arn:aws:iam::123456789012:role/deploy";
const PROD_KEY: &str = "AKIAPRODUCTION";

/// Has the profiles `dev` and `prod`, and a project's file with the tunnels `db` and `web`, and then `more`.
fn start(more: &str) -> (Rig, Server) {
    let (rig, echo) = harness::named::start();
    rig.sim.add_key(Key::user("admin", PROD_KEY, SECRET_KEY));
    let profile =
        |name, id| format!("[{name}]\naws_access_key_id = {id}\naws_secret_access_key = {SECRET_KEY}\n");
    rig.write(".aws/credentials", profile("dev", ACCESS_KEY) + &profile("prod", PROD_KEY));
    let file = format!(
        "[defaults]\ntarget = '{TARGET}'\nremote-host = 'db.internal'\nroute = 'db.internal'\n\
         [groups]\nwork = ['db', 'web']\n\
         [tunnels.web]\nL = '0:db.internal:81'\n\
         [tunnels.db]\nport = 80\ndescription = 'Orders'\n{more}\n"
    );
    rig.write(PROJECT, file);
    (rig, echo)
}

fn edit(rig: &Rig, from: &str, to: &str) {
    rig.write(PROJECT, fs::read_to_string(rig.home().join(PROJECT)).unwrap().replace(from, to));
}

fn listed(rig: &Rig) -> Vec<Value> {
    let lines = rig.tunnel("up --list --json").run().succeeds().text();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_group_is_started_stopped_and_given_to_a_command() {
    let (rig, _echo) = start("[tunnels.other]\nD = 0");
    rig.tunnel("up work db other --detach").run().succeeds();
    assert_eq!(names(&rig), ["db", "other", "web"]);
    assert_eq!(rig.status()[1]["forwards"][0]["proxy"]["routes"], json!(["db.internal"]));
    rig.tunnel("stop web").run().succeeds();
    rig.tunnel("stop work").run().exits(0, &["Stopped db"]);
    assert_eq!(names(&rig), ["other"]);
    rig.tunnel("stop work").run().exits(0, &["No tunnels of that group"]);

    let steps = "connect {host}:{port_2} send-line hello exit 42";
    rig.tunnel(&format!("exec --linger 50ms --tunnel work -- stand-in {steps}")).run().exits(42, &[]);
    let used = rig.sim.sessions().into_iter().find(|session| session.dials == 1).unwrap();
    assert_eq!(used.parameters["portNumber"], "81");
    rig.tunnel("doctor --tunnel work").run().exits(2, &["work is a group"]);
}

#[test]
fn a_mistake_in_a_group_a_default_or_a_variable_names_its_line() {
    for (from, to, why) in [
        ("'web']", "'wbe']", "line 6: the group work has wbe, which is not a tunnel"),
        ("'web']", "'work']", "line 6: the group work has work, which is not a tunnel"),
        ("['db', 'web']", "[]", "line 6: the group work is empty"),
        ("['db', 'web']", "'db'", "line 6: invalid type"),
        ("work =", "db =", "line 6: db is both a group and a tunnel"),
        ("route =", "rout =", "line 4: unknown key \"rout\"\nhint: the nearest valid key is route"),
        ("port = 80", "port = 80\nenv = 'A=1'", "line 11: env: it is a table"),
        ("port = 80", "port = 80\nenv = { 'A=B' = 1 }", "line 11: env: a name can't"),
        ("port = 80", "port = 80\nenv.A = [1]", "line 11: env: a value can't"),
    ] {
        let (rig, _echo) = start("");
        edit(&rig, from, to);
        rig.tunnel("up work").run().exits(2, &[why]);
    }
}

#[test]
fn the_personal_file_lies_beneath_the_projects_and_may_use_every_key() {
    let (rig, _echo) = start("");
    let personal = format!(
        "[defaults]\nprofile = 'dev'\nreason = 'mine'\ntarget = 'elsewhere'\nany = true\n\
         [tunnels.db]\nport = 1\nprofile = 'prod'\n\
         [tunnels.own]\ntarget = '{TARGET}'\nport = 82\nbind = 'localhost'\n"
    );
    rig.write(PERSONAL, &personal);
    let summary = |it: &Value| {
        json!([it["name"], it["remotes"], it["target"], it["profile"], it["line"], it["members"]])
    };
    assert_eq!(
        Value::from_iter(listed(&rig).iter().map(summary)),
        json!([
            ["web", ["db.internal:81"], TARGET, "dev", 7, null],
            ["db", ["db.internal:80"], TARGET, "dev", 9, null],
            ["work", [], null, null, 6, ["db", "web"]],
            ["own", ["localhost:82"], TARGET, "dev", 9, null],
        ])
    );
    let table = rig.tunnel("up --list").run().succeeds().text();
    assert!(table.contains("Orders") && table.contains(&native(&format!("{PERSONAL}:9"))), "{table}");

    rig.tunnel("up --all --detach").run().succeeds();
    assert_eq!(names(&rig), ["db", "web"]);
    rig.tunnel("up own --detach").run().succeeds();
    assert!(rig.sim.sessions().iter().all(|session| session.reason.as_deref() == Some("mine")));
    rig.tunnel(&format!("up own --config {PROJECT}")).run().exits(2, &["no tunnel called own"]);

    rig.write(PERSONAL, personal.replace("port = 82", "prot = 82"));
    rig.tunnel("exec --tunnel db -- true").run().exits(255, &["line 11: unknown key"]);
    rig.write(PERSONAL, "[tunnels.own]\nprot = 82");
    rig.tunnel("exec --tunnel db -- true").run().exits(0, &["warning: your personal tunnels are left out"]);
}

#[test]
fn trust_lasts_until_the_file_changes_and_does_not_follow_a_copy() {
    let (rig, _echo) =
        start("env = { URL = 'postgres://{host}:{port}/{{port}}', EMPTY = '', SECRET = 'hunter2' }");
    let exec = || rig.tunnel("exec --tunnel web --tunnel db -- stand-in print-variable URL say {port_2}");
    exec().run().exits(255, &["line 12: env can't be set", "`ssm-tunnel trust`"]);
    assert_eq!(listed(&rig).len(), 3);

    let said = rig.tunnel("trust").run().exits(0, &[PROJECT, "line 12: env \"SECRET\""]).stderr;
    assert!(!said.contains("hunter2"));
    let output = exec().run().succeeds().text();
    let (url, port) = output.trim().split_once('\n').unwrap();
    assert_eq!(url, format!("postgres://127.0.0.1:{port}/{{port}}"));

    let copy = rig.write(&format!("clone/{PROJECT}"), fs::read(rig.home().join(PROJECT)).unwrap());
    exec().current_dir(copy.parent().unwrap()).run().exits(255, &["have not trusted"]);
    edit(&rig, "hunter2", "hunter3");
    exec().run().exits(255, &["has changed since you trusted it"]);
    rig.tunnel(&format!("trust {PROJECT}")).run().succeeds();
    exec().run().succeeds();
    rig.tunnel("trust --revoke").run().succeeds();
    exec().run().exits(255, &["have not trusted"]);
}

#[test]
fn an_untrusted_file_cannot_give_a_command_a_proxy() {
    let exec = |rig: &Rig, flags: &str| {
        rig.tunnel(&format!("exec {flags} -- stand-in print-variable HTTPS_PROXY")).run()
    };
    for (from, to, line) in [("port = 80", "port = 80\nD = 0", 11), ("[defaults]", "[defaults]\nD = 0", 2)] {
        let (rig, _echo) = start("");
        edit(&rig, from, to);
        for flags in ["--tunnel db", "--tunnel work"] {
            let refusal = format!("line {line}: D gives a command its proxy variables");
            assert_eq!(exec(&rig, flags).exits(255, &[&refusal, "`ssm-tunnel trust`"]).text(), "");
        }
        assert!(rig.sim.calls().is_empty());

        let has_proxy = |flags| exec(&rig, flags).succeeds().text().starts_with("http://127.0.0.1:");
        assert!(has_proxy("--tunnel db -D 0 --route db.internal"));
        assert!(has_proxy("--tunnel db --config ssm-tunnel.toml"));
        rig.tunnel("trust").run().exits(0, &[&format!("line {line}: D")]);
        assert!(has_proxy("--tunnel db"));
    }
}

#[test]
fn an_untrusted_file_cannot_choose_the_routes_of_a_commands_proxy() {
    for (more, personal, flags, line) in [
        ("", "", "-D 0", 4),
        ("route = 'other.internal'", "", "-D 0", 12),
        ("", "[defaults]\nD = 0", "", 4),
        ("route = []", "[defaults]\nroute = 'db.internal'", "-D 0", 12),
    ] {
        let (rig, _echo) = start(more);
        rig.write(PERSONAL, personal);
        let exec = || rig.tunnel(&format!("exec --tunnel db {flags} -- true")).run();
        exec().exits(255, &[&format!("line {line}: route decides"), "`ssm-tunnel trust`"]);
        assert!(rig.sim.calls().is_empty());
        rig.tunnel("trust").run().exits(0, &[&format!("line {line}: route")]);
        exec().succeeds();
    }
}

#[test]
fn an_untrusted_group_cannot_bring_in_the_variables_of_a_personal_tunnel() {
    let (rig, _echo) = start("");
    rig.write(PERSONAL, format!("[tunnels.own]\ntarget = '{TARGET}'\nD = 0\n"));
    edit(&rig, "'web']", "'own']");
    rig.tunnel("exec --tunnel work -- true").run().exits(255, &["line 6: own sets a command's variables"]);
    rig.tunnel("exec --tunnel db --tunnel own -- true").run().succeeds();
    rig.tunnel("up work --detach").run().succeeds();
}

#[test]
fn an_empty_list_sets_a_default_aside_though_your_role_only_with_trust() {
    let (rig, _echo) = start("D = 0\nroute = []\nrole-arn = []");
    rig.tunnel("up db --detach").run().succeeds();
    assert_eq!(rig.status()[0]["forwards"][1]["proxy"]["routes"], json!([]));

    rig.write(PERSONAL, format!("[defaults]\nrole-arn = '{ROLE}'\n"));
    rig.tunnel("up db --restart --detach")
        .run()
        .exits(2, &["line 14: your default role-arn can't be set aside"]);
    rig.tunnel("trust").run().succeeds();
    rig.tunnel("up db --restart --detach").run().succeeds();
    assert_eq!(rig.sim.view().count(Action::AssumeRole), 0);
}

#[test]
fn a_default_external_id_reaches_a_tunnels_role_unless_it_has_a_role_of_its_own() {
    for (beside, expected) in
        [("", Some("acme")), ("role-arn = 'arn:aws:iam::123456789012:role/other'", None)]
    {
        let (rig, _echo) = start(&format!("role-arn = '{ROLE}'"));
        edit(&rig, "[defaults]", &format!("[defaults]\nexternal-id = 'acme'\n{beside}"));
        rig.tunnel(&format!("exec --config {PROJECT} --tunnel db -- true")).run().succeeds();
        let call = rig.sim.view().last(Action::AssumeRole);
        assert_eq!(call.parameters["ExternalId"].as_str(), expected);
    }
}

#[test]
fn variables_merge_one_by_one_and_a_clash_is_named() {
    let (rig, _echo) = start("[tunnels.db.env]\nA = 'db'\n[defaults.env]\nA = 'default'\nB = 2");
    let mut exec = rig.tunnel(&format!(
        "exec --config {PROJECT} --tunnel work -- stand-in print-variable A print-variable B"
    ));
    assert_eq!(
        exec.run().exits(0, &["db and web both set A, and the command gets that of db"]).text(),
        "db\n2\n"
    );
}

#[test]
fn exec_names_the_file_that_chose_its_identity_and_an_empty_profile_drops_that() {
    let (rig, _echo) = start("profile = 'prod'");
    let export = |flags| {
        rig.tunnel(&format!(
            "exec --tunnel db {flags} --export-credentials -- stand-in print-variable AWS_ACCESS_KEY_ID"
        ))
        .run()
    };
    let from_the_file = format!("db: using the profile prod, from {}", rig.home().join(PROJECT).display());
    assert_eq!(export("").exits(0, &[&from_the_file]).text().trim(), PROD_KEY);
    for flags in ["--profile ''", "--profile dev"] {
        let finished = export(flags).succeeds();
        assert_eq!((finished.text().trim(), finished.stderr.as_str()), (ACCESS_KEY, ""));
        assert_eq!(rig.sim.view().last(Action::StartSession).access_key, ACCESS_KEY);
    }
}

#[test]
fn exec_moves_off_a_saved_port_only_if_the_same_tunnel_holds_it() {
    let port = free_port();
    let (rig, _echo) = start(&format!("local-port = {port}\nprofile = 'dev'"));
    let exec = |flags: &str| rig.tunnel(&format!("exec --tunnel db {flags} -- echo {{port}}")).run();
    assert_eq!(exec("").succeeds().text(), format!("{port}\n"));
    rig.tunnel("up db --detach").run().succeeds();
    assert_ne!(exec("").exits(0, &["has a free port"]).text(), format!("{port}\n"));
    for flags in ["--profile prod", "--port 81", &format!("--local-port {port}")] {
        exec(flags).exits(255, &["the tunnel db@", "has that port"]);
    }
    assert_echoes(&connect(port), b"undisturbed");
}

#[test]
fn a_restart_applies_an_edit_but_a_bad_edit_leaves_the_tunnel_running() {
    let port = free_port();
    let (rig, _echo) = start(&format!("local-port = {port}\nprofile = 'dev'"));
    rig.tunnel("up work --restart --detach").run().succeeds();
    let web = rig.status()[1]["started_at"].clone();
    edit(&rig, "port = 80", "port = 85");
    rig.tunnel("up db --detach").run().exits(2, &["already running", "--restart"]);
    rig.tunnel("up db --restart --detach").run().succeeds();
    assert_eq!(rig.status()[0]["forwards"][0]["remote_port"], 85);

    edit(&rig, "'dev'", "'nobody'");
    rig.tunnel("up db --restart --detach").run().exits(2, &["no AWS profile"]);
    assert_echoes(&connect(port), b"still here");
    assert_eq!(rig.status()[1]["started_at"], web);
}

#[test]
fn completion_offers_tunnels_groups_and_profiles() {
    let (rig, _echo) = start("");
    rig.tunnel("up db --detach").run().succeeds();
    for (line, expected) in [
        ("up w", "web work"),
        ("exec --tunnel ''", "db web work"),
        ("logs d", "db"),
        ("stop w", "work"),
        ("eks get-token --profile ''", "dev prod"),
        ("forward --idle", "--idle-timeout"),
    ] {
        let answer = rig
            .tunnel(&format!("-- ssm-tunnel {line}"))
            .env("SSM_TUNNEL_COMPLETE", "fish")
            .run()
            .succeeds()
            .text();
        let mut words: Vec<_> = answer.lines().filter_map(|line| line.split('\t').next()).collect();
        words.sort();
        assert_eq!(words.join(" "), expected, "{line}");
    }
}

#[test]
fn a_flag_cannot_bring_tunnels_from_different_places_into_one() {
    let (rig, _echo) = start("profile = 'dev'\nregion = 'eu-west-1'");
    rig.tunnel("up work --detach --profile dev").run().succeeds();
    let sessions = rig.sim.sessions().len();
    edit(&rig, "[tunnels.web]", "[tunnels.web]\nprofile = 'prod'\nregion = 'us-east-1'");
    for (flags, key) in [
        ("--profile prod", "profile: db has dev, web has prod"),
        ("--profile ''", "profile"),
        (&format!("--role-arn {ROLE}"), "profile"),
        ("--region us-east-1", "region"),
    ] {
        let refusal = format!("differ in their {key}");
        rig.tunnel(&format!("up work --restart {flags}")).run().exits(2, &[&refusal]);
        rig.tunnel(&format!("exec --tunnel db --tunnel web {flags} -- true")).run().exits(255, &[&refusal]);
    }
    assert_eq!((rig.sim.sessions().len(), names(&rig).len()), (sessions, 2));
    rig.tunnel("exec --tunnel db --profile prod -- true").run().succeeds();
}

#[test]
fn a_tunnel_takes_the_keys_of_those_that_it_extends_before_the_defaults() {
    let (rig, _echo) = start(
        "profile = 'dev'\n[tunnels.prod-db]\nextends = 'db'\nprofile = 'prod'\n\
         [tunnels.replica]\nextends = 'prod-db'\nremote-host = 'replica.internal'\n\
         [tunnels.base]\nprofile = 'prod'\n[tunnels.cache]\nextends = 'base'\nport = 90",
    );
    let summary = |it: &Value| json!([it["name"], it["remotes"], it["profile"]]);
    assert_eq!(
        Value::from_iter(listed(&rig)[2..4].iter().map(summary)),
        json!([["prod-db", ["db.internal:80"], "prod"], ["replica", ["replica.internal:80"], "prod"]])
    );
    rig.tunnel("up --all --detach").run().succeeds();
    assert_eq!(names(&rig), ["cache", "db", "prod-db", "replica", "web"]);

    for (more, why) in [
        ("extends = 'own'", "line 12: extends: this file has no tunnel called own"),
        ("extends = 'db'", "db would extend itself"),
        ("extends = 'b'\n[tunnels.b]\nextends = 'db'", "would extend itself"),
        ("extends = ['web']", "it is the name of one tunnel"),
        ("extend = 'web'", "the nearest valid key is extends"),
    ] {
        let (rig, _echo) = start(more);
        rig.write(PERSONAL, "[tunnels.own]\nport = 1");
        rig.tunnel("up db").run().exits(2, &[why]);
    }
}

#[test]
fn a_key_that_needs_trust_blocks_only_the_tunnels_that_have_it() {
    let (rig, _echo) = start("reason = 'why'\n[tunnels.copy]\nextends = 'db'");
    rig.tunnel("up web --detach").run().succeeds();
    for command in ["up db", "up copy", "up work", "stdio --tunnel copy"] {
        rig.tunnel(command).run().exits(2, &["line 12: reason can't be set"]);
    }
    rig.tunnel("exec --tunnel db --reason mine -- true").run().succeeds();

    let (rig, _echo) = start("allow-from = []");
    rig.write(PERSONAL, "[defaults]\nallow-from = '127.0.0.1'");
    rig.tunnel("up db").run().exits(2, &["your default allow-from can't be set aside"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_shell_a_copy_and_stdio_borrow_only_the_target_and_the_identity() {
    let (rig, echo) = start("profile = 'prod'");
    rig.sim.map_target_port(22, echo.addr());
    rig.tunnel("shell --tunnel db -- true").run().exits(0, &["db: using the profile prod"]);
    let copy = rig.home().join("copy");
    rig.tunnel(&format!("cp --tunnel db - :{}", copy.display())).feed("copied").succeeds();
    assert_eq!(fs::read_to_string(copy).unwrap(), "copied");
    assert_eq!(rig.tunnel("stdio --tunnel db --linger 1s").feed("hello").succeeds().text(), "hello");
    assert_eq!(rig.sim.sessions().pop().unwrap().document, "AWS-StartSSHSession");
    assert!(rig.sim.calls().iter().all(|call| call.access_key == PROD_KEY));
    rig.tunnel("shell --tunnel db uptime").run().exits(255, &["write '-- uptime'"]);
    rig.tunnel("shell --tunnel work -- true").run().exits(255, &["work is a group"]);
}

#[test]
fn your_default_account_is_never_lost_to_a_slip_or_to_an_untrusted_file() {
    let (rig, _echo) = start("");
    let shell = || rig.tunnel("shell --tunnel db -- true").run();
    for header in ["[default]", "[Defaults]", "[defualts]", "[defualts", ""] {
        rig.write(PERSONAL, format!("{header}\naccount = '999988887777'"));
        shell().exits(255, &["error: ", "ssm-tunnel.toml, line "]);
    }
    rig.write(PERSONAL, "[defaults]\naccount = '999988887777'");
    edit(&rig, "port = 80", "port = 80\naccount = '1234-5678-9012'");
    shell().exits(255, &["your default account can't be replaced"]);
    assert!(rig.sim.sessions().is_empty());
    rig.write(PERSONAL, "[defaults]\naccount = '123456789012'");
    shell().succeeds();

    #[cfg(unix)]
    {
        let folder = rig.home().join(PERSONAL).parent().unwrap().to_owned();
        fs::remove_dir_all(&folder).unwrap();
        std::os::unix::fs::symlink("moved", folder).unwrap();
        shell().exits(255, &["can't read"]);
    }
}

#[test]
fn a_port_that_two_tunnels_want_goes_to_the_first() {
    let (rig, _echo) = start(&format!("local-port = {}\n[tunnels.twin]\nextends = 'db'", free_port()));
    rig.tunnel("up twin db --detach").run().exits(6, &["db: can't listen on", "which is for twin"]);
    assert_eq!(rig.status()[0]["name"], "twin");
}
