//! One random command: its script, its input, and the form in which it is given.

use std::fs;
use std::os::unix::fs::chown;
use std::path::Path;

use fastrand::Rng;
use ssm_sim::TARGET;

use crate::differential::data::Data;
use crate::differential::seeds::Draw;
use crate::differential::site::{Setup, open_folder};

/// Steps that read stdin. A script has only one, because how much an early exit takes is a matter of timing.
const READERS: &[&str] = &[
    "cat",
    "cat >&2",
    "cat >saved",
    "tee saved",
    "sha256sum",
    "gzip | gzip -d",
    "head -c 10",
    "dd bs=1 count=700 2>/dev/null",
    "exec <&-",
    "wc -c; cat",
];

const STEPS: &[&str] = &[
    "cat one",
    "cat two",
    "cat one >&2",
    "cat two >&2",
    "cat one & cat two >&2; wait",
    "printf 'no newline'",
    "printf '\\357\\277' >&2",
    "echo; echo",
    "printf '<%s>' \"$@\"",
    "false",
    "yes | head -n 2",
    "umask; id -u; id -G; ls",
    "[ -t 0 ] || [ -t 1 ] || [ -t 2 ] || echo no terminal",
    "(: </dev/tty) 2>/dev/null || echo no controlling terminal",
    "sh -c 'kill -INT $$; echo ignored'; echo $?",
    "(sh -c 'kill -HUP $$; echo ignored'; echo $?) 2>/dev/null",
    "(sh -c 'kill -PIPE $$; echo ignored'; echo $?) 2>/dev/null",
    "for n in 3 4 5 6 7 8 9; do (eval \": >&$n\") 2>/dev/null && echo $n is open; done",
    "echo made >made",
];

const ENDINGS: &[&str] = &[
    ":",
    ":",
    "false",
    "exit 7",
    "exit 130",
    "exit 255",
    "exec cat two",
    "exec >&- 2>&-; cat one >late; exit 3",
    "(while kill -0 $$ 2>/dev/null; do :; done; cat one) & exit 4",
    "trap '' TERM; kill 0; cat one",
    "trap 'kill 0' EXIT",
    "kill -TERM $$",
    "kill -KILL $$",
];

const WORDS: &[&str] = &[
    "plain",
    "",
    "two words",
    "it's \"quoted\"",
    "line\nbreak\n",
    "a\rb\tc",
    "-n",
    "--",
    "--help",
    "*",
    "~",
    "#",
    "{{ssm:secret}}",
    "{{command}}",
    "$(echo x)`echo y`$HOME;&|",
    "back\\slash\\n%s\\",
    "é漢🦀\u{fffd}\u{81}",
];

#[derive(Debug)]
pub struct Case {
    pub setup: Setup,
    /// The program and its arguments, as they should arrive.
    pub argv: Vec<String>,
    pub form: Form,
    pub input: Data,
    /// Whether it has `-n`, which means the same to ssh.
    pub leaves_stdin: bool,
    /// The content of the files `one` and `two` in the home.
    pub files: [Data; 2],
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// After `--`, where each argument arrives as it is. ssh is given them quoted.
    Exact,
    /// With no `--`, as ssh takes it: one quoted word for each argument.
    Words,
    /// The same, but all in one word.
    Line,
}

impl Case {
    pub fn draw(rng: &mut Rng) -> Self {
        let mut steps: Vec<_> = (0..rng.usize(..5)).map(|_| rng.pick(STEPS)).collect();
        if !rng.one_in(4) {
            steps.insert(rng.usize(..=steps.len()), rng.pick(READERS));
        }
        steps.push(rng.pick(ENDINGS));
        let mut argv =
            if rng.one_in(8) { vec!["printf".into(), "<%s>".into()] } else { script(&steps.join("\n")) };
        argv.extend((0..rng.usize(..5)).map(|_| rng.pick(WORDS).to_owned()));
        Self {
            setup: Setup::draw(rng),
            argv,
            form: rng.pick(&[Form::Exact, Form::Exact, Form::Words, Form::Line]),
            input: stream(rng),
            leaves_stdin: rng.one_in(10),
            files: [stream(rng), stream(rng)],
        }
    }

    pub fn build_home(&self, home: &Path) {
        let id = Some(self.setup.target.id);
        chown(open_folder(home), id, id).unwrap();
        for (name, data) in ["one", "two"].into_iter().zip(self.files) {
            fs::write(home.join(name), data.bytes()).unwrap();
            chown(home.join(name), id, id).unwrap();
        }
    }

    /// The command as one line for a shell.
    pub fn line(&self) -> String {
        shell_words::join(&self.argv)
    }

    /// The arguments for the binary under test.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = vec!["shell".to_owned()];
        if self.leaves_stdin {
            arguments.push("-n".into());
        }
        arguments.push(TARGET.into());
        match self.form {
            Form::Exact => {
                arguments.push("--".into());
                arguments.extend(self.argv.clone());
            }
            Form::Words => {
                arguments.extend(self.argv.iter().map(|word| shell_words::quote(word).into_owned()))
            }
            Form::Line => arguments.push(self.line()),
        }
        arguments
    }
}

/// The arguments that run `text` in a shell, after adding a line to the file `runs`.
pub fn script(text: &str) -> Vec<String> {
    vec!["sh".into(), "-c".into(), format!("echo run >>runs\n{text}"), "script".into()]
}

/// Data for a stream, which is now and then more than a pipe holds.
fn stream(rng: &mut Rng) -> Data {
    if rng.one_in(12) {
        let length = rng.usize(70_000..200_000);
        return Data::of_length(rng, length);
    }
    Data::draw(rng)
}
