//! A root module in a scratch folder, with every provider installed from disk.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use harness::programs::program;
use harness::{Finished, Rig, Run, binary, eventually};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples");

/// conda-forge files them all under `hashicorp`, which is not where each is published.
const PROVIDERS: [(&str, &str); 3] =
    [("hashicorp", "external"), ("hashicorp", "kubernetes"), ("cyrilgdn", "postgresql")];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tool {
    Terraform,
    OpenTofu,
}

pub struct Module<'a> {
    rig: &'a Rig,
    tool: Tool,
    pub path: PathBuf,
    /// The whole of `PATH`. It starts with only `ssm-tunnel` in it.
    bin: PathBuf,
}

impl<'a> Module<'a> {
    pub fn new(rig: &'a Rig, tool: Tool) -> Self {
        let module = Self { rig, tool, path: rig.home().join("module"), bin: rig.home().join("bin") };
        fs::create_dir(&module.bin).unwrap();
        fs::create_dir(module.temporary_folder()).unwrap();
        symlink(binary(), module.bin.join("ssm-tunnel")).unwrap();
        rig.tunnel("terraform install --dir module").run().succeeds();

        let plugins = module.path.join("terraform.d/plugins");
        let packaged =
            program("terraform").parent().unwrap().join("../plugins/registry.terraform.io/hashicorp");
        for host in ["registry.terraform.io", "registry.opentofu.org"] {
            for (namespace, name) in PROVIDERS {
                for version in fs::read_dir(packaged.join(name)).unwrap().map(Result::unwrap) {
                    let folder = plugins.join(host).join(namespace).join(name).join(version.file_name());
                    fs::create_dir_all(&folder).unwrap();
                    for platform in fs::read_dir(version.path()).unwrap().map(Result::unwrap) {
                        symlink(platform.path(), folder.join(platform.file_name())).unwrap();
                    }
                }
            }
        }
        module
    }

    /// Starts from the files of `docs/examples/NAME`.
    pub fn from_example(rig: &'a Rig, tool: Tool, name: &str) -> Self {
        let module = Self::new(rig, tool);
        copy_tree(&Path::new(EXAMPLES).join(name), &module.path);
        module
    }

    pub fn write(&self, name: &str, content: &str) {
        self.rig.write(&format!("module/{name}"), content);
    }

    pub fn put_on_path(&self, program: &Path) {
        symlink(program, self.bin.join(program.file_name().unwrap())).unwrap();
    }

    /// Terraform or OpenTofu, with `arguments` split on spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command =
            self.rig.command(program(if self.tool == Tool::Terraform { "terraform" } else { "tofu" }));
        command.args(arguments.split_whitespace()).current_dir(&self.path).env("PATH", &self.bin);
        command.envs([("CHECKPOINT_DISABLE", "1"), ("TF_INPUT", "0"), ("TF_CLI_ARGS", "-no-color")]);
        command.env("TMPDIR", self.temporary_folder());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Finished {
        self.command(arguments).run().succeeds()
    }

    /// With `-plugin-dir`, a provider that is missing is an error and not a download.
    #[track_caller]
    pub fn init(&self) {
        self.run("init -plugin-dir=terraform.d/plugins");
    }

    /// Waits until no process of ours works in this folder, and checks that none left a socket or a session.
    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        eventually("our processes to exit", || (self.our_processes() == 0).then_some(()));
        let files = fs::read_dir(self.temporary_folder()).unwrap().map(|file| file.unwrap().file_name());
        let sockets: Vec<_> = files.filter(|name| name.to_string_lossy().starts_with("ssm-tunnel")).collect();
        assert!(sockets.is_empty(), "{sockets:?} were left");
        self.rig.sim.wait_for("every session to end", |view| view.sessions.iter().all(|it| it.is_ended()));
    }

    /// How many copies of the binary run in this folder, as a provider or otherwise.
    pub fn our_processes(&self) -> usize {
        let (folder, binary) = (self.path.canonicalize().unwrap(), binary().canonicalize().unwrap());
        let is_ours = |program: PathBuf| program == binary || program.starts_with(&folder);
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        processes
            .filter(|process| process.join("cwd").read_link().is_ok_and(|it| it == folder))
            .filter(|process| process.join("exe").read_link().is_ok_and(is_ours))
            .count()
    }

    fn temporary_folder(&self) -> PathBuf {
        self.rig.home().join("tmp")
    }
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            copy_tree(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}
