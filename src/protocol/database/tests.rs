use super::kills::KillTranslator;
use super::mysql::{self, Greeting, Plugin, Response};
use super::postgres::{self, Opening};
use crate::base::testing::seeds::play_each;

const MADE_UP: u32 = 2_000_000_007;

/// The greeting of MariaDB 10.11, with its false version and its capabilities among the reserved bytes.
const MARIADB: &[u8] = b"\x0a5.5.5-10.11.19-MariaDB\0\x2a\0\0\0saltsalt\0\xfe\xff\x2d\x02\0\xff\x81\x15\
                         \0\0\0\0\0\0\x1d\0\0\0pepperpepper\0mysql_native_password\0";

/// A response with a database, attributes and a level of zstd.
fn response(user: &str, proof: &[u8], plugin: &str) -> Vec<u8> {
    let capabilities: u32 = 0x0438_8a08;
    let rest = format!("shop\0{plugin}\0\x04\x01a\x01b\x07");
    [
        &capabilities.to_le_bytes()[..],
        &[9; 28],
        user.as_bytes(),
        &[0, proof.len() as u8],
        proof,
        rest.as_bytes(),
    ]
    .concat()
}

fn real_id(id: u32) -> Option<u32> {
    (id == MADE_UP).then_some(42)
}

fn translate(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut translator = KillTranslator::new(false);
    pieces.into_iter().flat_map(|piece| translator.translate(piece.as_ref(), real_id)).collect()
}

#[test]
fn a_greeting_is_repeated_as_it_came_and_stands_for_its_own_series_alone() {
    let greeting = Greeting::parse(MARIADB).unwrap();
    assert_eq!(greeting.encode(), MARIADB);
    let with_version = |version: &str| {
        let mut other = greeting.clone();
        other.version = version.into();
        other
    };
    assert!(greeting.stands_for(&with_version("5.5.5-10.11.20-MariaDB-log")));
    assert!(!greeting.stands_for(&with_version("5.5.5-10.6.19-MariaDB")));
    assert!(!Greeting::provisional().stands_for(&with_version("8.0.40")));
}

#[test]
fn a_response_keeps_all_but_its_proof() {
    let greeting = Greeting::parse(MARIADB).unwrap();
    let parsed = Response::parse(&response("app", &[1; 32], "caching_sha2_password")).unwrap();
    assert_eq!(parsed.plugin, Some(Plugin::CachingSha2));
    let proof = Plugin::Native.proof("token", &greeting.nonce);
    assert_eq!(parsed.encode_for(&greeting, "token"), response("app", &proof, "mysql_native_password"));
}

#[test]
fn only_a_whole_kill_of_a_made_up_id_is_changed() {
    let by_command = |id: u32| [&[0x0c][..], &id.to_le_bytes()].concat();
    for (sent, passed) in [
        (&b"\x03KILL QUERY 2000000007"[..], &b"\x03KILL QUERY 0000000042"[..]),
        (b"\x03\0\x01KILL /*!50000 QUERY */ 2000000007", b"\x03\0\x01KILL /*!50000 QUERY */ 0000000042"),
        (b"\x03kill 2000000007;", b"\x03kill 0000000042;"),
        (
            b"\x03\n/* app */ KILL HARD QUERY '2000000007'\n",
            b"\x03\n/* app */ KILL HARD QUERY '0000000042'\n",
        ),
        (&by_command(MADE_UP), &by_command(42)),
    ] {
        assert_eq!(translate([mysql::packet(0, sent)]), mysql::packet(0, passed));
        let compressed = |command| {
            let inner = mysql::packet(0, command);
            [&[inner.len() as u8, 0, 0, 0, 0, 0, 0][..], &inner].concat()
        };
        let twice = compressed(sent).repeat(2);
        assert_eq!(KillTranslator::new(true).translate(&twice, real_id), compressed(passed).repeat(2));
    }
    let kill = mysql::packet(0, b"\x03KILL 2000000007");
    for untouched in [
        mysql::packet(0, b"\x03KILL 2000000008"),
        mysql::packet(0, b"\x03select 2000000007"),
        mysql::packet(0, b"\x03do 'KILL 2000000007'"),
        mysql::packet(2, &kill[4..]),
        mysql::packet(0, &kill.repeat(30)),
        mysql::packet(0, b"\x03KILL 7; insert into log values (2000000007)"),
        mysql::packet(0, b"\x03/*!select '*/KILL 2000000007' */"),
        [mysql::packet(255, b"a file's data"), kill.clone()].concat(),
        mysql::packet(0, b""),
    ] {
        assert_eq!(translate([&untouched]), untouched);
    }
}

#[test]
fn packets_pass_whole_however_they_are_split() {
    play_each(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut sent = Vec::new();
        let mut expected = Vec::new();
        for _ in 0..20 {
            let payload: Vec<_> = (0..random.usize(..700)).map(|_| random.u8(..)).collect();
            let other = mysql::packet(random.u8(..2), &payload);
            sent.extend([other.clone(), mysql::packet(0, b"\x03KILL 2000000007")].concat());
            expected.extend([other, mysql::packet(0, b"\x03KILL 0000000042")].concat());
        }
        assert_eq!(translate(sent.chunks(random.usize(1..200))), expected);
    });
}

#[test]
fn no_damaged_message_panics_a_parser() {
    let startup = b"\0\0\0\x12\0\x03\0\0user\0app\0\0";
    assert_eq!(Opening::parse(startup), Ok(Opening::Startup { user: b"app" }));
    let samples = [
        startup.to_vec(),
        postgres::password_message("secret"),
        postgres::fatal_error("28000", "no"),
        MARIADB.into(),
        response("app", &[1; 20], "mysql_native_password"),
        mysql::error(1045, "28000", "no"),
        Plugin::Clear.switch_request(&[1; 20]),
    ];
    play_each(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        for mut message in samples.clone() {
            let at = random.usize(..message.len());
            message[at] = random.u8(..);
            message.truncate(random.usize(..message.len() * 2));
            let _ =
                (postgres::body_len(&message), Opening::parse(&message), postgres::parse_password(&message));
            let _ = (postgres::Reply::parse(&message), mysql::Reply::parse(&message));
            let _ = (Greeting::parse(&message), Response::parse(&message));
        }
    });
}
