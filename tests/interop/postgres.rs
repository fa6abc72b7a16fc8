//! PostgreSQL's own clients through `forward`.

use std::io::Write;
use std::process::Command;

use harness::daemons::Postgres;
use harness::{Forward, Rig, Run};

use crate::outages::{CLOSES_AND_CUTS, inflict};

/// A server behind the target, and a forward to it.
struct Database {
    forward: Forward,
    server: Postgres,
    rig: Rig,
}

impl Database {
    fn behind_a_tunnel(server: Postgres) -> Self {
        let rig = Rig::start();
        rig.sim.map_port("db.internal", 5432, server.addr());
        Self { forward: rig.forward("--remote-host db.internal --port 5432 --sessions 1"), server, rig }
    }

    fn client(&self, name: &str) -> Command {
        self.server.client(&self.rig, name, self.forward.port())
    }

    fn psql(&self) -> Command {
        let mut psql = self.client("psql");
        psql.args(["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1"]);
        psql
    }

    #[track_caller]
    fn query(&self, sql: &str) -> String {
        self.psql().feed(sql).succeeds().text()
    }
}

#[test]
fn psql_copies_a_table_in_and_out() {
    let database = Database::behind_a_tunnel(Postgres::start());
    let rows: String = (0..20_000).map(|id| format!("{id}\tnaïve row {id}\n")).collect();
    database.query(&format!("create table t (id int, note text);\ncopy t from stdin;\n{rows}\\.\n"));
    assert!(database.query("copy (select * from t order by id) to stdout;") == rows, "the rows differ");
    assert_eq!(database.rig.sim.sessions().len(), 1);
}

#[test]
fn pgbench_runs_twenty_clients_over_one_session() {
    let database = Database::behind_a_tunnel(Postgres::with(&["max_connections=30"]));
    // With G, the server makes the rows itself.
    database.client("pgbench").args(["--initialize", "--init-steps=dtGp"]).run().succeeds();
    let report =
        database.client("pgbench").args(["--client=20", "--transactions=10"]).run().succeeds().text();
    assert!(report.contains("actually processed: 200/200"), "{report}");

    let books =
        "select count(*), sum(delta) = (select sum(abalance) from pgbench_accounts) from pgbench_history;";
    assert_eq!(database.query(books), "200|t\n");
    assert_eq!(database.rig.sim.sessions().len(), 1);
}

#[test]
fn a_transaction_lives_through_closes_and_cuts() {
    let database = Database::behind_a_tunnel(Postgres::start());
    database.query("create table t (step int);");
    let mut psql = database.psql().start();
    let mut input = psql.take_stdin();
    writeln!(input, "begin; select txid_current();").unwrap();
    let transaction = psql.stdout_line();

    for (step, outage) in CLOSES_AND_CUTS.into_iter().enumerate() {
        // The pause leaves the statement under way when the link goes.
        writeln!(input, "insert into t select {step} from pg_sleep(0.1) returning txid_current();").unwrap();
        inflict(&database.rig.sim, outage);
        assert_eq!(psql.stdout_line(), transaction);
    }
    assert_eq!(database.query("table t;"), "");
    writeln!(input, "commit;").unwrap();
    drop(input);
    psql.wait().succeeds();
    assert_eq!(database.query("table t order by step;"), "0\n1\n2\n3\n");
    assert_eq!(database.rig.sim.sessions().len(), 1);
}
