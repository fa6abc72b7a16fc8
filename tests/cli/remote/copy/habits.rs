//! What people expect from scp: several sources, wildcards, exclusions, and streams.

use std::fs;

use harness::copy::{Direction, Site, both_ways, filtered_bytes, tree};
use harness::{Run, random_bytes};
use ssm_sim::TARGET;

#[test]
fn several_sources_go_into_a_folder_and_a_bad_one_stops_no_other() {
    both_ways(|site| {
        for name in ["one", "folder/two", "other/one", "loose/three"] {
            site.write(name, name);
        }
        let sources = ["one", "absent", "folder", "other/one", "loose/.", "one"];
        site.cp_all("-r", &sources, "missing").run().exits(1, &["there is no folder"]);
        let finished = site.cp_all("-r", &sources, ".").run();
        finished.exits(1, &["skipped 2 entries", "absent: No such file", "goes to the same place"]);
        assert_eq!(site.arrived(), ["folder", "one", "three"]);
        assert_eq!(site.read("one"), "one");
        site.cp_all("", &["other", "folder/two"], ".").run().exits(1, &["other: it is a folder"]);
        assert_eq!(site.read("two"), "folder/two");
    });
}

#[test]
fn wildcards_are_expanded_on_the_target_unless_the_name_exists() {
    let site = Site::new(Direction::Down);
    for name in ["my logs/a.log", "my logs/b c.log", "my logs/.d.log", "my logs/e.txt", "f[1]", "f1", "$(x)"]
    {
        site.write(name, name);
    }
    site.cp("", "my l?gs/*.log", ".").run().succeeds();
    site.cp("", "f[1]", ".").run().succeeds();
    assert_eq!(site.arrived(), ["a.log", "b c.log", "f[1]"]);
    site.cp("", "my logs/*.txt", "renamed").run().succeeds();
    assert_eq!(site.read("renamed"), "my logs/e.txt");
    site.cp("", "my logs/*.log", "renamed").run().exits(1, &["there is no folder"]);
    site.cp("", r"my\ logs/b\ c.log", "escaped").run().succeeds();
    assert_eq!(site.read("escaped"), "my logs/b c.log");
    site.cp("-r", ".*", ".").run().exits(1, &["No such file"]);
    site.cp("", "*.none", ".").run().exits(1, &["*.none: No such file"]);
    site.cp("", "$(touch ran)*", ".").run().exits(1, &["No such file"]);
    assert!(!site.source("ran").exists());

    fs::create_dir(site.destination("hidden")).unwrap();
    site.cp("-r", "my logs/.*", "hidden").run().succeeds();
    assert_eq!(tree(&site.destination("hidden")).len(), 2);
}

#[test]
fn what_is_excluded_is_not_even_looked_into() {
    both_ways(|site| {
        for name in ["kept", "x.log", "cache/file", "inner/cache", "inner/y.log", "inner/top", "top"] {
            site.write(format!("a/{name}"), name);
        }
        std::os::unix::fs::symlink(".", site.source("a/cache/loop")).unwrap();
        site.cp("-r --exclude '*.log' --exclude cache/ --exclude /top", "a", "b").run().succeeds();
        let names: Vec<_> = tree(&site.destination("b")).into_keys().collect();
        assert_eq!(names, ["", "inner", "inner/cache", "inner/top", "kept"].map(std::path::PathBuf::from));
    });
}

#[test]
fn a_dash_is_stdin_or_stdout() {
    let site = Site::new(Direction::Up);
    let cp = |arguments: &str| site.rig.tunnel(&format!("cp --target {TARGET} {arguments}"));
    let content = [random_bytes(1, 200_000), filtered_bytes()].concat();
    cp("- :file").feed(&*content).succeeds();
    cp("- :empty").feed("").succeeds();
    assert!(fs::read(site.destination("file")).unwrap() == content);
    assert_eq!(site.mode("file"), 0o644);
    assert!(cp(":file :empty :file -").run().succeeds().stdout == content.repeat(2));
    cp("- :").feed("nameless").exits(2, &["is a folder"]);
    cp("-r : -").run().exits(2, &["a folder can't be written to stdout"]);
    assert_eq!(cp(":absent -").run().exits(1, &["No such file"]).text(), "");
    assert_eq!(site.arrived(), ["empty", "file"]);
    assert!(!site.source("-").exists());
}
