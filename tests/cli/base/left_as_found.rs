//! Files and limits that belong to the user, and that a tunnel must leave as they are.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;

use harness::{Forward, Rig, Run, binary};
use serde_json::json;
use ssm_sim::{ACCESS_KEY, SECRET_KEY, TARGET};

#[test]
fn what_has_taken_a_local_sockets_place_is_not_removed() {
    let replacements: [fn(&Path); 3] = [
        |path| drop(UnixListener::bind(path).unwrap()),
        |path| fs::write(path, "precious").unwrap(),
        |path| symlink("elsewhere", path).unwrap(),
    ];
    for replace in replacements {
        let rig = Rig::start();
        let path = rig.home().join("db.sock");
        let arguments = format!("forward --target {TARGET} --port 5432 --local-socket db.sock");
        let mut forward = Forward::start(&mut rig.tunnel(&arguments));
        fs::remove_file(&path).unwrap();
        replace(&path);
        let inode = || path.symlink_metadata().map(|file| file.ino()).ok();
        let before = inode();
        forward.process.stop().succeeds();
        assert_eq!(inode(), before);
    }
}

#[test]
fn other_programs_get_the_users_limit_on_open_files() {
    let rig = Rig::start();
    let keys = json!({ "Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY });
    rig.write("limits.sh", "echo $(ulimit -Sn) $(ulimit -Hn)");
    rig.write("keys.sh", format!("sh limits.sh >&2; echo '{keys}'"));
    rig.write(".aws/config", "[profile helper]\ncredential_process = sh keys.sh\n");
    let script = format!(
        "ulimit -Sn 200 && ulimit -Hn 900 && \
         exec \"$0\" exec --profile helper --target {TARGET} --port 5432 -- sh limits.sh"
    );
    let finished = rig.command("sh").args(["-c", &script]).arg(binary()).run().succeeds();
    assert_eq!((&*finished.text(), &*finished.stderr), ("200 900\n", "200 900\n"));
}
