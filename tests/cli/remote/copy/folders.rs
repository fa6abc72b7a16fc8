//! `cp -r`

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use harness::Run;
use harness::copy::{Direction, Site, both_ways, set_mode, tree};

#[test]
fn a_folder_arrives_with_every_name_mode_and_time() {
    both_ways(|site| {
        site.write(OsStr::from_bytes(b"a/not \xff UTF-8"), "latin");
        site.write_awkward_folder("a");
        site.cp("-r", "a", "b/").run().succeeds();
        site.assert_copied("a", "b");
        assert_eq!(site.arrived(), ["b"]);

        fs::create_dir_all(site.destination("c/a")).unwrap();
        site.cp("-r", "a", "c").run().succeeds();
        let inside = |root: PathBuf| tree(&root).into_iter().skip(1).collect::<Vec<_>>();
        assert!(inside(site.destination("c/a")) == inside(site.source("a")), "the merged folder differs");
    });
}

#[test]
fn many_files_take_few_requests() {
    both_ways(|site| {
        (0..700).for_each(|number| site.write(format!("a/{}/{number}", number % 2), number.to_string()));
        // Each reply's output is escaped.
        site.wrap("sed", r#"case $1 in */g) echo >>"$flags/replies" ;; esac"#);
        site.cp("-r", "a", ".").run().exits(0, &["Copied 700 files"]);
        site.assert_copied("a", "a");
        assert!(fs::read(site.flag("replies")).unwrap().len() < 30);
    });
}

#[test]
fn a_folder_goes_inside_one_that_exists_and_keeps_what_was_there() {
    both_ways(|site| {
        site.write("a/inner/both", "new");
        fs::create_dir(site.source("nothing")).unwrap();
        fs::create_dir_all(site.destination("to/a/inner")).unwrap();
        for name in ["to/a/inner/both", "to/a/inner/kept"] {
            site.write_old(name, "old", 0o640);
        }
        site.cp("-r", "a/", "to").run().succeeds();
        site.assert_copied("a/inner/both", "to/a/inner/both");
        assert_eq!(fs::read(site.destination("to/a/inner/kept")).unwrap(), b"old");

        let mode = || site.destination("").metadata().unwrap().mode();
        let before = mode();
        site.cp("-r", "a/.", ".").run().succeeds();
        site.assert_copied("a/inner", "inner");
        site.cp("-r", "nothing", ".").run().succeeds();
        site.assert_copied("nothing", "nothing");
        assert_eq!(site.arrived(), ["inner", "nothing", "to"]);
        assert_eq!(mode(), before);
    });
}

#[test]
fn a_file_and_a_folder_never_replace_each_other() {
    both_ways(|site| {
        site.write("a/name", "new");
        fs::create_dir_all(site.destination("to/a/name/kept")).unwrap();
        fs::write(site.destination("file"), "old").unwrap();
        site.cp("-r", "a", "file").run().exits(1, &["is not a folder"]);
        site.cp("", "a/name", "to/a").run().exits(1, &["is not a regular file"]);
        site.cp("-r", "a", "to").run().exits(1, &["name"]);
        assert!(site.destination("to/a/name/kept").is_dir());
        assert_eq!(fs::read(site.destination("file")).unwrap(), b"old");
    });
}

#[test]
fn links_are_followed_and_what_is_left_out_is_not_success() {
    both_ways(|site| {
        site.write("elsewhere/file", "content");
        site.write("a/plain", "plain");
        for (link, original) in [("file", "../elsewhere/file"), ("folder", "../elsewhere"), ("broken", "x")] {
            symlink(original, site.source("a").join(link)).unwrap();
        }
        let _socket = UnixListener::bind(site.source("a/socket")).unwrap();
        site.cp("-r", "a", "b")
            .run()
            .exits(1, &["skipped 2 entries", "broken: No such file", "socket: it is neither"]);
        site.assert_copied("elsewhere/file", "b/file");
        site.assert_copied("elsewhere", "b/folder");

        site.cp("", "a/socket", "c").run().exits(1, &["neither a regular file nor a folder"]);
        symlink(".", site.source("elsewhere/circle")).unwrap();
        symlink("..", site.source("elsewhere/up")).unwrap();
        site.cp("-r", "elsewhere", "c").run().exits(1, &["circle: it leads back", "up: it leads back"]);
        site.assert_copied("elsewhere/file", "c/file");
        assert!(!site.destination("c/circle").exists());
        assert_eq!(site.arrived(), ["b", "c"]);
    });
}

#[test]
fn a_listing_from_the_target_stays_inside_the_destination() {
    let site = Site::new(Direction::Down);
    site.write("a/file", "content");
    site.write("outside", "content");
    for name in
        ["$1/../outside", "$1/x/../../outside", "$1/..", "$1/.", "$1/no/folder", "$1/file/", "/outside"]
    {
        site.wrap("find", &format!(r#"printf '81a4 7 0 %s//\n' "{name}"; exit"#));
        site.cp("-r", "a/.", "b").run().exits(1, &["not in a folder that was asked for"]);
        assert_eq!(tree(&site.destination("b")).len(), 1);
    }
    assert_eq!(site.arrived(), ["b"]);
}

#[test]
fn an_empty_folder_and_a_read_only_one_can_be_copied_again() {
    both_ways(|site| {
        site.write("a/closed/inner/file", "first");
        site.write("a/closed/fixed", "fixed");
        fs::create_dir(site.source("a/empty")).unwrap();
        set_mode(&site.source("a/closed/fixed"), 0o444);
        let closed = ["a/closed/inner", "a/closed", "a"];
        closed.iter().for_each(|folder| set_mode(&site.source(folder), 0o555));
        for content in ["first", "second"] {
            site.write("a/closed/inner/file", content);
            site.cp("-r", "a", ".").run().succeeds();
            assert_eq!(site.read("a/closed/inner/file"), content);
            assert_eq!(closed.map(|folder| site.mode(folder)), [0o555; 3]);
            assert_eq!(tree(&site.destination("a")).len(), 6);
        }
        for folder in closed {
            set_mode(&site.source(folder), 0o755);
            set_mode(&site.destination(folder), 0o755);
        }
    });
}
