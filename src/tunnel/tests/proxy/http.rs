//! Plain HTTP requests whose clients stop sending, or leave.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::Level;

use super::{assert_took, read_head, start};
use crate::tunnel::tests::rig::{Goodbye, Rig, log, random_bytes, run};

/// Sends a POST, and leaves once its head has arrived. Returns what arrives of its body.
async fn abandon_a_post(rig: &mut Rig, framing: &str, body: &[u8]) -> Vec<u8> {
    let proxy = start(rig, 16).await;
    let client = proxy.connect();
    client.send(format!("POST http://site/ HTTP/1.1\r\n{framing}\r\n\r\n").as_bytes()).await.unwrap();
    client.send(body).await.unwrap();
    let site = rig.accept().await;
    read_head(&site).await;
    drop(client);
    site.receive_all().await.0
}

fn has_warned() -> bool {
    log::lines().iter().any(|line| line.level == Level::WARN)
}

#[test]
fn an_abandoned_post_is_delivered_quietly() {
    for length in [0, 4, 300_000] {
        run(async |rig| {
            let body = random_bytes(1, length);
            assert!(abandon_a_post(rig, &format!("Content-Length: {length}"), &body).await == body);
            rig.stop().await.unwrap();
            assert!(!has_warned());
        });
    }
}

#[test]
fn half_of_an_abandoned_post_never_looks_whole() {
    for (framing, body) in [("Content-Length: 9", "half"), ("Transfer-Encoding: chunked", "4\r\nhalf\r\n")] {
        run(async |rig| {
            let arrived = abandon_a_post(rig, framing, body.as_bytes()).await;
            assert!(body.as_bytes().starts_with(&arrived), "the body was given an end");
            let _ = rig.stop().await;
            assert!(has_warned());
        });
    }
}

#[test]
fn a_client_that_has_stopped_sending_gets_its_response_until_that_pauses_for_a_minute() {
    run(async |rig| {
        let proxy = start(rig, 16).await;
        let client = proxy.connect();
        client.send(b"GET http://site/ HTTP/1.1\r\n\r\n").await.unwrap();
        client.half_close();
        let site = rig.accept().await;
        read_head(&site).await;
        sleep(Duration::from_secs(59)).await;
        assert_eq!(log::count("Waiting for the response to a client that has stopped sending"), 1);

        site.send(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf").await.unwrap();
        assert!(read_head(&client).await.starts_with("HTTP/1.1 200"));
        let paused = Instant::now();
        assert_eq!(client.receive_all().await, (b"half".to_vec(), Goodbye::Reset));
        assert_took(paused, 60_000..=60_500);
        assert_eq!(log::count("no more of the response came for 60 s"), 1);
    });
}
