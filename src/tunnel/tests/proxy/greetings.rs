//! What a client sends before it has a connection.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{assert_echoes, assert_took, connect_status, hosts, serve_echoes};
use super::{socks_reply, socks_request, start, start_on, visit};
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::tests::rig::{Goodbye, log, run};

#[test]
fn greetings_that_stall_are_closed_after_five_seconds_and_hold_nobody_up() {
    run(async |rig| {
        serve_echoes(rig);
        let proxy = start(rig, 16).await;
        let greetings: [&[u8]; 4] =
            [b"", &[5], &[5, 1, 0, 5, 1, 0, 3, 200, b'a'], b"CONNECT stalled:80 HTTP/1.1\r\nHost"];
        for greeting in greetings {
            let began = Instant::now();
            let stalled = proxy.connect();
            stalled.send(greeting).await.unwrap();
            visit(&proxy, "other").await;
            assert_took(began, 20..=400);
            assert_eq!(stalled.receive_all().await.1, Goodbye::Closed);
            assert_took(began, 5000..=5000);
        }
        assert_eq!(log::count("its SOCKS request was not whole after 5 s"), 2);
        assert_eq!(hosts(rig), ["other"]);
    });
}

#[test]
fn a_socks_request_may_come_a_byte_at_a_time_and_offer_a_login_too() {
    run(async |rig| {
        serve_echoes(rig);
        let proxy = start(rig, 16).await;
        let addresses: [&[u8]; 3] =
            [b"\x01\x0a\x01\x02\x03", b"\x03\x02DB", b"\x04\xfd\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x07"];
        for address in addresses {
            let client = proxy.connect();
            for byte in [&[5, 2, 2, 0, 5, 1, 0], address, &[1, 2]].concat() {
                client.send(&[byte]).await.unwrap();
                sleep(Duration::from_millis(1)).await;
            }
            assert_eq!(socks_reply(&client).await, 0);
            assert_echoes(&client).await;
        }
        assert_eq!(hosts(rig), ["10.1.2.3", "db", "fd00::7"]);
        for traffic in proxy.forward.destination_traffic() {
            assert_eq!(traffic.destination.unwrap().port, 258);
        }
    });
}

#[test]
fn a_socks_request_that_is_cut_anywhere_or_is_not_text_is_refused() {
    run(async |rig| {
        let proxy = start(rig, 16).await;
        let request = socks_request(b"db");
        for len in 1..request.len() {
            let client = proxy.connect();
            client.send(&request[..len]).await.unwrap();
            client.half_close();
            let method = if len < 3 { Vec::new() } else { vec![5, 0] };
            assert_eq!(client.receive_all().await, (method, Goodbye::Closed));
            assert_eq!(log::count("its SOCKS request was cut short"), len);
        }
        let client = proxy.connect();
        client.send(&socks_request(b"d\xffb")).await.unwrap();
        assert_eq!(socks_reply(&client).await, 1);
        assert!(hosts(rig).is_empty());
    });
}

#[test]
fn socks4_names_an_address_and_4a_a_host() {
    run(async |rig| {
        serve_echoes(rig);
        let proxy = start(rig, 16).await;
        let endless_user = [&b"\x04\x01\0\x50\x0a\x01\x02\x03"[..], &[b'u'; 2000]].concat();
        for (request, is_granted) in [
            (&b"\x04\x01\0\x50\x0a\x01\x02\x03jo\0"[..], true),
            (b"\x04\x01\0\x50\0\0\0\xff\0DB\0", true),
            (b"\x04\x01\0\x50\0\0\0\x01\0a b\0", false),
            (b"\x04\x02\0\x50\x0a\x01\x02\x03\0", false),
            (&endless_user, false),
        ] {
            let client = proxy.connect();
            client.send(request).await.unwrap();
            let code = if is_granted { 90 } else { 91 };
            assert_eq!(client.receive(8).await.unwrap(), [0, code, 0, 0, 0, 0, 0, 0]);
            if is_granted {
                assert_echoes(&client).await;
            }
        }
        assert_eq!(hosts(rig), ["10.1.2.3", "db"]);
    });
}

#[test]
fn both_protocols_work_on_a_connection_that_is_not_tcp() {
    run(async |rig| {
        serve_echoes(rig);
        let proxy = start_on(rig, ClientKind::Pipe, 16).await;
        visit(&proxy, "a").await;
        assert_eq!(connect_status(&proxy, "b").await, 200);
        assert_eq!(hosts(rig), ["a", "b"]);
    });
}
