//! `terraform install`: of this binary, of a release's zips, and in a module that requires other providers.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::PathBuf;

use aws_lc_rs::digest::{SHA256, digest};
use harness::{Rig, Run, binary};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PROVIDER: &str = "ssm-tunnel.local/local/ssmtunnel";
const PLATFORMS: [&str; 5] = ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"];
const FROM: &str = "terraform install --from release";

/// The name of one of the provider's release files.
fn named(suffix: &str) -> String {
    format!("terraform-provider-ssmtunnel_{VERSION}_{suffix}")
}

fn zip(platform: &str, build: &str) -> (String, String) {
    (named(&format!("{platform}.zip")), format!("PK\x03\x04{platform} {build}"))
}

fn write_release(rig: &Rig, build: &str) {
    let files = PLATFORMS.map(|platform| zip(platform, build));
    write_with_checksums(rig, files.into_iter().chain([(named("manifest.json"), "{}".into())]));
}

fn write_with_checksums(rig: &Rig, files: impl IntoIterator<Item = (String, String)>) {
    let lines = files.into_iter().map(|(name, content)| {
        rig.write(&format!("release/{name}"), &content);
        format!("{}  {name}\n", hex::encode(digest(&SHA256, content.as_bytes())))
    });
    rig.write(&format!("release/{}", named("SHA256SUMS")), lines.collect::<String>());
}

fn installed(rig: &Rig) -> PathBuf {
    rig.home().join("terraform.d/plugins").join(PROVIDER)
}

#[track_caller]
fn assert_has_zips(rig: &Rig, build: &str) {
    for (name, content) in PLATFORMS.map(|platform| zip(platform, build)) {
        assert_eq!(fs::read_to_string(installed(rig).join(name)).unwrap(), content);
    }
}

#[test]
fn makes_an_executable_copy_and_prints_only_the_block() {
    let rig = Rig::start();
    let block = rig.tunnel("terraform install --dir 'my infra'").run().succeeds().text();
    assert!(block.starts_with("terraform {") && block.contains(&format!(r#"source  = "{PROVIDER}""#)));

    let versioned = rig.home().join("my infra/terraform.d/plugins").join(PROVIDER).join(VERSION);
    let platform = versioned.read_dir().unwrap().next().unwrap().unwrap();
    assert!(PLATFORMS.contains(&platform.file_name().to_str().unwrap()), "{platform:?}");
    let copy = platform.path().join(format!("terraform-provider-ssmtunnel_v{VERSION}{EXE_SUFFIX}"));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&copy.symlink_metadata().unwrap()), 0o100_755);
    assert!(fs::read(&copy).unwrap() == fs::read(binary()).unwrap());

    fs::write(&copy, "another build").unwrap();
    rig.tunnel("terraform install --dir 'my infra'").run().exits(0, &[".terraform.lock.hcl"]);
}

#[test]
fn the_folder_is_a_module_unless_it_is_called_plugins() {
    let rig = Rig::start();
    write_release(&rig, "first");
    for (arguments, plugins) in [
        ("", "terraform.d/plugins"),
        ("--dir 'my infra'", "my infra/terraform.d/plugins"),
        ("--dir a/plugins", "a/plugins"),
    ] {
        rig.tunnel(&format!("{FROM} {arguments}")).run().succeeds();
        let zip = rig.home().join(plugins).join(PROVIDER).join(named("linux_amd64.zip"));
        assert!(zip.is_file(), "{zip:?}");
    }
}

#[test]
fn a_release_is_installed_for_every_platform() {
    let rig = Rig::start();
    write_release(&rig, "first");
    let lock = format!("-platform={} {PROVIDER}", PLATFORMS.join(" -platform="));
    for _ in 0..2 {
        let finished = rig.tunnel(FROM).run().exits(0, &[&lock]);
        assert!(finished.text().starts_with("terraform {") && !finished.stderr.contains("warning"));
        assert_has_zips(&rig, "first");
    }

    write_release(&rig, "second");
    rig.tunnel(FROM).run().exits(0, &["delete the entry"]);
    assert_has_zips(&rig, "second");
}

#[test]
fn a_copy_never_hides_a_zip_in_silence() {
    let rig = Rig::start();
    write_release(&rig, "first");
    rig.tunnel(FROM).run().succeeds();
    rig.tunnel("terraform install").run().exits(0, &["in place of the release's zip"]);

    rig.tunnel(FROM).run().exits(0, &["delete the entry"]);
    assert_eq!(installed(&rig).join(VERSION).read_dir().unwrap().count(), 0);
}

#[test]
fn a_bad_release_is_refused_and_the_last_install_is_kept() {
    let rig = Rig::start();
    write_release(&rig, "first");
    rig.tunnel(FROM).run().succeeds();

    let [sums, last] = ["SHA256SUMS", "windows_amd64.zip"].map(named);
    let path = |name: &str| rig.home().join("release").join(name);
    let set = |name: &str, content: &str| fs::write(path(name), content).unwrap();
    let older = path("terraform-provider-ssmtunnel_0.1.0_SHA256SUMS");
    let refuses = |spoil: &dyn Fn(), complaint: String| {
        write_release(&rig, "second");
        spoil();
        assert_eq!(rig.tunnel(FROM).run().exits(2, &[&complaint, "hint: "]).text(), "");
        assert_has_zips(&rig, "first");
    };
    refuses(&|| fs::remove_file(path(&last)).unwrap(), format!("{last} can't be read"));
    refuses(&|| set(&last, "PK\x03\x04cut sh"), format!("{last} does not match its checksum"));
    refuses(
        &|| write_with_checksums(&rig, [(last.clone(), "<html>".into())]),
        format!("{last} is not a zip"),
    );
    refuses(&|| set(&sums, ""), format!("{sums} lists no zips"));
    refuses(&|| set(&sums, "\n<html>\n"), "on line 2".into());
    refuses(&|| set(&sums, &format!("0  {}", named("../linux_amd64.zip"))), "on line 1".into());
    refuses(&|| fs::remove_dir_all(path("")).unwrap(), format!("{sums} can't be read"));
    refuses(
        &|| fs::rename(path(&sums), &older).unwrap(),
        format!("holds version 0.1.0, but this is version {VERSION}"),
    );
}

#[test]
fn a_module_with_required_providers_is_told_which_lines_to_add() {
    let native = format!(
        "    ssmtunnel = {{\n      source  = \"{PROVIDER}\"\n      version = \"{VERSION}\"\n    }}\n"
    );
    let json = format!(r#""ssmtunnel": {{ "source": "{PROVIDER}", "version": "{VERSION}" }}"#);
    let ours = format!(
        "terraform {{\nrequired_providers {{\naws = {{}}\n{}}}\n}}",
        native.replace(VERSION, "0.1.0")
    );
    for (name, content, advice) in [
        (
            "versions.tf",
            "terraform {\r\n  required_providers {}\r\n}",
            ["versions.tf:2", "Add these", &native],
        ),
        (
            "a.tofu",
            "x = <<-A\n A\n/* */\nterraform {\nrequired_providers{\n}\n}",
            ["a.tofu:5", "Add", &native],
        ),
        ("a.tf.json", r#"{"terraform": {"required_providers": {}}}"#, ["a.tf.json:1", "Add these", &json]),
        ("versions.tf", &ours, ["versions.tf:2", "its entry reads", &native]),
    ] {
        let rig = Rig::start();
        write_release(&rig, "first");
        let file = rig.write(name, content);
        assert_eq!(rig.tunnel(&format!("{FROM} --quiet")).run().exits(0, &advice).text(), "");
        assert_eq!(fs::read_to_string(file).unwrap(), content);
        assert_has_zips(&rig, "first");
    }
}

#[test]
fn what_only_looks_like_required_providers_is_passed_over() {
    let rig = Rig::start();
    write_release(&rig, "first");
    let block = rig.tunnel(FROM).run().succeeds().text();
    let other = "terraform {\n  required_providers {\n  }\n}\n";
    for name in ["override.tf", "dev_override.tf", ".hidden.tf", "main.tf.bak", "child/main.tf"] {
        rig.write(name, other);
    }
    rig.write(
        "main.tf",
        format!("# required_providers {{\n/*\n{other}*/\nlocals {{\na = <<END\n{other}END\n}}"),
    );
    rig.write("ssmtunnel.tf", block.replace(VERSION, "0.1.0"));
    assert_eq!(rig.tunnel(FROM).run().succeeds().text(), block);
}
