//! PostgreSQL's clients at a port that logs them in, beside the same with their own TLS and token at a plain one.

use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use harness::daemons::Postgres;
use harness::programs::program;
use harness::rds::{HOST, iam};
use harness::{Forward, Rig, Run, binary};
use ssm_sim::TARGET;

use crate::measures::{ROUND_TRIP_MS, ROUND_TRIPS};
use crate::{build, median, with_unit};

pub const WORD: &str = "Login";

const FILL: &str =
    "create table t as select n, md5(n::text) from generate_series(1, 200000) n; grant all on t to app";

/// A running forward, and what a client needs to log in there.
struct Port {
    forward: Forward,
    variables: Vec<(&'static str, String)>,
}

pub fn print_table() {
    let ours = build(binary());
    let rig = Arc::new(ours.rig(ROUND_TRIP_MS));
    let (server, certificate) = Postgres::like_rds(HOST, iam(&rig, 5432));
    server
        .client(&rig, "psql", server.addr().port())
        .args(["-c", "create user app", "-c", FILL])
        .run()
        .succeeds();
    rig.sim.map_host(HOST, server.addr());
    rig.sim.publish_rds_bundle(&certificate);

    let forward = format!("forward --target {TARGET} --remote-host {HOST} --port 5432 --local-port 0");
    let secret = |kind: &str| {
        let arguments = format!("rds {kind} --hostname {HOST} --port 5432 --username app");
        ("PGPASSWORD", ours.command(&rig, &arguments).run().succeeds().text().trim().to_owned())
    };
    let plain = Port {
        forward: Forward::start(&mut ours.command(&rig, &forward)),
        variables: vec![
            secret("token"),
            ("PGSSLMODE", "verify-full".into()),
            ("PGSSLROOTCERT", rig.write("root.pem", certificate).display().to_string()),
        ],
    };
    let login = Port {
        forward: Forward::start(&mut ours.command(&rig, &format!("{forward} --rds-user app --rds-login"))),
        variables: vec![secret("password")],
    };

    println!("| Measure | The client's own login | `--rds-login` |\n|---|--:|--:|");
    let print_row = |name: &str, unit: &str, runs: usize, measure: &dyn Fn(&Port) -> f64| {
        let (plain, login) = (0..runs).map(|_| (measure(&plain), measure(&login))).unzip();
        let [plain, login] = [plain, login].map(|values| with_unit(median(values), unit));
        println!("| {name} | {plain} | {login} |");
    };
    let log_in = |port: &Port| seconds(port.client(&rig, "psql").args(["-c", r"\q"]));
    print_row("psql logs in", ROUND_TRIPS, 11, &|port| log_in(port) * 1000.0 / ROUND_TRIP_MS as f64);
    print_row("`pg_dump` of 8 MB", "s", 3, &|port| seconds(&mut port.client(&rig, "pg_dump")));
}

impl Port {
    fn client(&self, rig: &Rig, name: &str) -> Command {
        let mut client = rig.command(program(name));
        client.envs([
            ("PGHOST", HOST),
            ("PGHOSTADDR", "127.0.0.1"),
            ("PGUSER", "app"),
            ("PGDATABASE", "postgres"),
        ]);
        client.env("PGPORT", self.forward.port().to_string()).envs(self.variables.clone());
        client
    }
}

fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    command.run().succeeds();
    start.elapsed().as_secs_f64()
}
