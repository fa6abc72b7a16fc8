//! Config and credentials files that the AWS CLI can't read, and what is said about mistakes in them.

use harness::{Finished, Rig, Run, native};
use ssm_sim::{ACCESS_KEY, SECRET_KEY};

fn keys() -> String {
    format!("aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n")
}

fn mint(rig: &Rig, profile: &str) -> Finished {
    let mut command = rig.tunnel(&format!("eks get-token --cluster-name prod -vv --profile {profile}"));
    let finished = command.env_remove("AWS_REGION").run();
    assert!(!finished.stderr.contains(SECRET_KEY), "{}", finished.stderr);
    finished
}

#[track_caller]
fn assert_works(rig: &Rig, profile: &str) {
    let output = mint(rig, profile).succeeds().json();
    rig.sim.verify_eks_token(output["status"]["token"].as_str().unwrap(), "prod").unwrap();
}

#[test]
fn files_saved_on_windows_are_read() {
    let rig = Rig::start();
    let text = format!("\u{feff}[café]\n{}", keys()).replace('\n', "\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let latin1_comment = [text.as_bytes(), b"# caf\xe9"].concat();
    for content in
        [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), latin1_comment]
    {
        rig.write(".aws/credentials", content);
        assert_works(&rig, "café");
    }
}

#[test]
fn a_mistake_is_named_by_file_and_line_and_spoils_only_its_own_profile() {
    let rig = Rig::start();
    for (odd, line, why) in [
        ("[profile odd]\nSECRET", 2, "key = value"),
        ("[profile odd]\n= SECRET", 2, "key = value"),
        ("[profile odd\nregion = eu-west-1", 1, "no closing ]"),
        ("[profile odd]\n\n[profile odd]", 3, "twice"),
        ("[profile odd]\nSECRET=\nSECRET=", 3, "twice"),
        ("[profile odd]\nregion = eu-west-1\n  aws_secret_access_key = SECRET", 2, "indented"),
        ("[profile odd]\nregion =\n  aws_secret_access_key = SECRET", 2, "indented"),
        ("[profile odd]\n# a\r\nregion = eu west", 3, "region"),
        ("[profile odd]\naws_access_key_id = SECRET", 2, "aws_secret_access_key"),
        ("[profile odd]\naws_access_key_id = a\naws_secret_access_key = 'SECRET'", 3, "remove the quotes"),
        #[cfg(unix)] // To Windows, that is no quote.
        ("[profile odd]\ncredential_process = vault 'SECRET", 2, "quote"),
        ("[profile odd]\nsso_account_id = 1\nsso_role_name = r\nsso_session = gone", 4, "[sso-session gone]"),
        ("[profile odd]\nrole_arn = r", 2, "source_profile"),
        ("[profile odd]\nrole_arn = r\ncredential_source = SECRET", 3, "expected Environment"),
        ("[profile odd]\nrole_arn = r\nsource_profile = gone", 3, "does not exist"),
        ("[profile odd]\nrole_arn = r\nsource_profile = bare\n[profile bare]", 3, "no credentials"),
        ("[profile odd]\nrole_arn = r\nsource_profile = odd", 3, "back to itself"),
        (
            "[profile odd]\nrole_arn = r\nsource_profile = b\n[profile b]\nrole_arn = r\nsource_profile = odd",
            6,
            "back to itself",
        ),
    ] {
        let path = rig.write(
            ".aws/config",
            format!("{}\n[profile good]\n{}", odd.replace("SECRET", SECRET_KEY), keys()),
        );
        mint(&rig, "odd").exits(2, &[&format!("{}, line {line}:", path.display()), why]);
        assert_works(&rig, "good");
    }
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn keys_with_no_section_above_them_are_pointed_out() {
    let rig = Rig::start();
    rig.write(".aws/credentials", format!("{0}[good]\n{0}", keys()));
    mint(&rig, "default").exits(2, &[&native(".aws/credentials, line 1:"), "[default]"]);
    assert_works(&rig, "good");
}

#[test]
fn a_missing_profile_is_named_along_with_any_header_that_was_meant_for_it() {
    let rig = Rig::start();
    rig.write(".aws/config", "[bare]\n[Profile capital]\n[sso-session portal]\n");
    rig.write(".aws/credentials", "[profile prefixed]\n[ spaced ]\n");
    for (name, hint) in [
        ("gone", "check --profile"),
        ("portal", "check --profile"),
        ("bare", "config, line 1 should read [profile bare]"),
        ("capital", "config, line 2 should read [profile capital]"),
        ("prefixed", "credentials, line 1 should read [prefixed]"),
        ("spaced", "credentials, line 2 should read [spaced]"),
    ] {
        mint(&rig, name).exits(2, &[&format!("no AWS profile called \"{name}\""), hint]);
    }
    rig.tunnel("eks get-token --cluster-name prod").env("AWS_PROFILE", "gone").run().exits(2, &["gone"]);
}
