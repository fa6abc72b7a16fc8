//! What `env` prints, as each kind of shell reads it.

use harness::programs::{program, pwsh};
use harness::{Run, binary, named};
use ssm_sim::TARGET;

#[test]
fn a_value_stays_text_and_a_failure_is_seen_in_every_shell() {
    let value = "a'b\"$(touch hit)`touch hit`(touch hit)\\' \\\\\nEOF\r\nB=1 !x ’; touch hit; ‘ 東🦀\\";
    let (rig, _echo) = named::start();
    let quoted = serde_json::json!(value);
    let file = format!(
        "[tunnels.db]\ntarget = '{TARGET}'\nremote-host = 'db.internal'\nport = 81\nenv.A = {quoted}"
    );
    rig.write("saved.toml", file);
    rig.tunnel("up db --detach --config saved.toml").run().succeeds();

    for (shell, script) in [
        ("bash", r#"eval "$("$BINARY" env NAME)" && printenv A"#),
        ("fish", "$BINARY env NAME --format fish | source; and printenv A"),
        ("pwsh", "& $env:BINARY env NAME --format powershell | Out-String | Invoke-Expression; printenv A"),
    ] {
        let run = |name| {
            let mut command = if shell == "pwsh" { pwsh(&rig) } else { rig.command(program(shell)) };
            command.envs([("A", "earlier"), ("PATH", "/usr/bin:/bin"), ("LANG", "C.UTF-8")]);
            command.env("BINARY", binary()).args(["-c", &script.replace("NAME", name)]).run()
        };
        assert_eq!(run("db").succeeds().text(), format!("{value}\n"), "{shell}");
        assert_eq!(run("nobody").exits(1, &["no tunnel called nobody"]).text(), "", "{shell}");
    }
    assert!(!rig.home().join("hit").exists());
}
