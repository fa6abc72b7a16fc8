//! One of the docs' PostgreSQL examples, ready to plan, with a real server behind the target.

use std::os::unix::process::CommandExt;
use std::process::Command;

use harness::daemons::Postgres;
use harness::{Process, Rig, Run, Signal, eventually};
use nix::sys::signal::killpg;
use nix::unistd::Pid;
use ssm_sim::TARGET;

use super::module::{Module, Tool};

pub struct Example<'a> {
    pub module: Module<'a>,
    server: Postgres,
    rig: &'a Rig,
}

impl<'a> Example<'a> {
    pub fn new(rig: &'a Rig, tool: Tool, name: &str) -> Self {
        let (module, server) = (Module::from_example(rig, tool, name), Postgres::start());
        rig.sim.map_port("db.internal", 5432, server.addr());
        let variables = serde_json::json!({
            "target": TARGET,
            "database_host": "db.internal",
            "database_password": Postgres::PASSWORD,
            "sslmode": "disable",
        });
        module.write("terraform.tfvars.json", &variables.to_string());
        module.init();
        Self { module, server, rig }
    }

    /// Goes straight to the server, not through a tunnel.
    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        self.psql().feed(sql).succeeds().text()
    }

    #[track_caller]
    pub fn assert_created(&self) {
        let owner = "select datdba::regrole from pg_database where datname = 'app';";
        assert_eq!(self.query(owner), "app\n");
    }

    #[track_caller]
    pub fn assert_absent(&self) {
        let names = "select rolname from pg_roles union select datname from pg_database;";
        assert!(!self.query(names).lines().any(|name| name == "app"));
    }

    /// Presses Ctrl-C while `CREATE ROLE` is in flight, and only then lets the statement finish.
    pub fn interrupt_an_apply(&self) {
        let (mut terraform, mut lock_holder) = self.start_blocked_apply();
        killpg(group_of(&terraform), Signal::SIGINT).unwrap();
        while !terraform.stdout_line().contains("Stopping operation") {}
        drop(lock_holder.take_stdin());
        terraform.wait().exits(1, &[]);
    }

    /// Kills Terraform, and nothing else, while `CREATE ROLE` is in flight.
    pub fn assert_sigkill_leaves_nothing(&self) {
        let (terraform, _lock_holder) = self.start_blocked_apply();
        terraform.signal(Signal::SIGKILL);
        self.module.assert_nothing_is_left();
        // The PostgreSQL provider outlives a Terraform that was killed.
        killpg(group_of(&terraform), Signal::SIGKILL).unwrap();
    }

    /// An `apply` in a process group of its own, and the `psql` that blocks it until its input ends.
    fn start_blocked_apply(&self) -> (Process, Process) {
        let mut lock_holder = self.psql();
        lock_holder.args(["--command=begin; create role app;", "--command=select 'locked'", "--file=-"]);
        let mut lock_holder = lock_holder.start();
        assert_eq!(lock_holder.stdout_line(), "locked");

        let mut terraform = self.module.command("apply -auto-approve").process_group(0).start();
        eventually("CREATE ROLE to wait for the lock", || {
            assert!(terraform.is_running(), "the apply ended early");
            (!self.query("select 1 from pg_locks where not granted;").is_empty()).then_some(())
        });
        assert_eq!(self.module.our_processes(), 1);
        assert!(self.rig.sim.sessions()[0].is_running());
        (terraform, lock_holder)
    }

    fn psql(&self) -> Command {
        let mut psql = self.server.client(self.rig, "psql", self.server.addr().port());
        psql.args(["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1"]);
        psql
    }
}

fn group_of(leader: &Process) -> Pid {
    Pid::from_raw(leader.id() as i32)
}
