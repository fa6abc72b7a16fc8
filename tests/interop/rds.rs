//! `exec --rds-user` with psql, and a PostgreSQL that takes only IAM tokens over TLS.

use std::sync::Arc;

use harness::{Rig, Run};
use ssm_sim::TARGET;

use crate::programs::program;
use crate::servers::Postgres;

const HOST: &str = "db.abc.us-east-1.rds.amazonaws.com";

#[test]
fn psql_logs_in_with_a_token_and_verifies_the_certificate() {
    let rig = Arc::new(Rig::start());
    let iam = Arc::downgrade(&rig);
    let (database, certificate) = Postgres::like_rds(HOST, move |user, password| {
        iam.upgrade().unwrap().sim.verify_rds_token(password, &format!("{HOST}:5432"), user).is_ok()
    });
    database.client(&rig, "psql", database.addr().port()).args(["-c", "create user app"]).run().succeeds();
    let roots = rig.write("roots.pem", certificate);
    let psql = |host: &str, port: u16| {
        rig.sim.map_host(host, database.addr());
        let mut exec = rig.tunnel(&format!(
            "-vv exec --target {TARGET} --remote-host {host} --port {port} --rds-user app --"
        ));
        exec.arg(program("psql")).env("PGSSLROOTCERT", &roots).args(["-d", "postgres", "-Atc"]);
        let output = exec.arg("select current_user, ssl from pg_stat_ssl where pid = pg_backend_pid()").run();
        assert!(!output.stderr.contains("X-Amz-"), "{}", output.stderr);
        output
    };

    assert_eq!(psql(HOST, 5432).succeeds().text(), "app|t\n");
    // The token names the port, so this one is for another database.
    psql(HOST, 5433).exits(2, &["authentication failed"]);
    psql("other.abc.us-east-1.rds.amazonaws.com", 5432).exits(2, &["does not match host name"]);
}
