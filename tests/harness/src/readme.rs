//! The README's examples, and the demo to run them in.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use ssm_sim::Playground;

use crate::{Run, binary, port_or_free};

const README: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../README.md");
/// The programs for which an example is left to the interop tests.
const CLIENTS: [&str; 3] = ["curl", "psql", "ssh"];
/// The ports that the examples and the demo's saved tunnels listen on.
const LOCAL_PORTS: [u16; 2] = [15432, 1080];
/// The input of every example, for the one that opens a shell.
const TYPED: &str = "echo The answer is $((6 * 7))\n";

/// The paragraphs of the README's `sh` blocks, without comments and the commands that build the project.
pub fn examples(with_clients: bool) -> Vec<String> {
    let readme = fs::read_to_string(README).unwrap();
    let blocks = readme.split("```").filter_map(|block| block.strip_prefix("sh\n"));
    let is_example = |line: &&str| !["#", "cargo ", "scripts/demo"].iter().any(|it| line.starts_with(it));
    let paragraphs = blocks.flat_map(|block| block.split("\n\n"));
    paragraphs
        .map(|paragraph| paragraph.lines().filter(is_example).collect::<Vec<_>>().join("\n"))
        .filter(|example| !example.is_empty())
        .filter(|example| example.split_whitespace().any(|word| CLIENTS.contains(&word)) == with_clients)
        .collect()
}

/// What `scripts/demo --shell` starts. It moves one of the [`LOCAL_PORTS`] only if something else is using it.
pub struct Demo {
    pub playground: Playground,
    ports: [u16; 2],
}

impl Demo {
    pub fn start(search_path: impl AsRef<OsStr>) -> Self {
        let playground = Playground::start(&binary(), search_path.as_ref()).unwrap();
        let demo = Self { playground, ports: LOCAL_PORTS.map(port_or_free) };
        let file = demo.playground.home().join("ssm-tunnel.toml");
        fs::write(&file, demo.with_ports(&fs::read_to_string(&file).unwrap())).unwrap();
        demo
    }

    pub fn command(&self, script: &str) -> Command {
        let mut shell = self.playground.command("sh");
        shell.args(["-ec", &self.with_ports(script)]);
        shell
    }

    /// Runs each example in turn. It must succeed, and print the text that is in the same place in `expected`.
    pub fn check(&self, examples: &[String], expected: &[&str]) {
        assert_eq!(examples.len(), expected.len(), "each of these needs an expected output: {examples:#?}");
        for (example, text) in examples.iter().zip(expected) {
            let finished = self.command(example).feed(TYPED);
            let output = finished.text() + &finished.stderr;
            assert!(finished.code == Some(0) && output.contains(text), "{example}\nprinted:\n{output}");
        }
    }

    fn with_ports(&self, text: &str) -> String {
        let replace = |word: &str| {
            let number = word.trim_end_matches(|it: char| !it.is_ascii_digit());
            let index = LOCAL_PORTS.iter().position(|port| port.to_string() == number);
            index.map_or(word.into(), |index| word.replace(number, &self.ports[index].to_string()))
        };
        text.split_inclusive(|it: char| !it.is_ascii_digit()).map(replace).collect()
    }
}
