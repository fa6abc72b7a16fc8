//! Plain HTTP requests whose clients stop sending, leave, or turn to another host.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::Level;

use super::{assert_took, hosts, read_head, start};
use crate::tunnel::tests::rig::{Goodbye, Rig, Socket, log, random_bytes, run};

const NO_CONTENT: &[u8] = b"HTTP/1.1 204 No Content\r\n\r\n";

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
fn half_of_an_abandoned_post_arrives_as_it_is() {
    for (framing, body) in [("Content-Length: 9", "half"), ("Transfer-Encoding: chunked", "4\r\nhalf\r\n")] {
        run(async |rig| {
            let arrived = abandon_a_post(rig, framing, body.as_bytes()).await;
            assert_eq!(arrived, body.as_bytes());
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
        assert_eq!(log::count("to reply or close"), 1);

        site.send(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf").await.unwrap();
        assert!(read_head(&client).await.starts_with("HTTP/1.1 200"));
        let paused = Instant::now();
        assert_eq!(client.receive_all().await, (b"half".to_vec(), Goodbye::Reset));
        assert_took(paused, 60_000..=60_500);
        assert_eq!(log::count("neither replied nor closed for 60 s"), 1);
    });
}

/// Answers the next request on a destination's connection, and returns its first line.
async fn answer(site: &Socket) -> String {
    let head = read_head(site).await;
    site.send(NO_CONTENT).await.unwrap();
    head.lines().next().unwrap().to_owned()
}

#[test]
fn a_client_that_has_stopped_sending_is_closed_as_soon_as_it_has_its_responses() {
    run(async |rig| {
        let proxy = start(rig, 16).await;
        let client = proxy.connect();
        client.send(b"GET http://a/ HTTP/1.1\r\n\r\nGET http://b/ HTTP/1.1\r\n\r\n").await.unwrap();
        client.half_close();
        let first = rig.accept().await;
        answer(&first).await;
        let second = rig.accept().await;
        answer(&second).await;
        let answered = Instant::now();
        assert_eq!(client.receive_all().await, (NO_CONTENT.repeat(2), Goodbye::Closed));
        assert_took(answered, 0..=100);
    });
}

#[test]
fn a_connection_is_kept_and_outlives_its_destinations_unless_the_client_asks_for_a_close() {
    run(async |rig| {
        let proxy = start(rig, 16).await;
        let client = proxy.connect();
        client.send(b"GET http://site/first HTTP/1.1\r\n\r\n").await.unwrap();
        let site = rig.accept().await;
        answer(&site).await;
        sleep(Duration::from_secs(600)).await;
        client.send(b"GET http://SITE:80/second HTTP/1.1\r\n\r\n").await.unwrap();
        assert_eq!(answer(&site).await, "GET /second HTTP/1.1");
        drop(site);
        sleep(Duration::from_secs(1)).await;
        client.send(b"GET http://site/last HTTP/1.1\r\nConnection: close\r\n\r\n").await.unwrap();
        assert_eq!(answer(&rig.accept().await).await, "GET /last HTTP/1.1");
        let closed = Instant::now();
        assert_eq!(client.receive_all().await, (NO_CONTENT.repeat(3), Goodbye::Closed));
        assert_took(closed, 0..=100);
    });
}

#[test]
fn each_host_gets_the_post_of_a_client_that_left_before_a_stop() {
    run(async |rig| {
        let proxy = start(rig, 16).await;
        let client = proxy.connect();
        let post = |url: &str| format!("POST {url} HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\nok");
        client.send([post("http://a/1"), post("http://b/2")].concat().as_bytes()).await.unwrap();
        drop(client);
        let receive = async {
            for path in ["/1", "/2"] {
                assert_eq!(rig.accept().await.receive_all().await.0, post(path).as_bytes());
            }
        };
        tokio::join!(rig.stop(), receive).0.unwrap();
        assert_eq!(hosts(rig), ["a", "b"]);
    });
}

#[test]
fn a_post_that_never_has_its_turn_is_a_loss_if_its_client_may_have_left() {
    run(async |rig| {
        let proxy = start(rig, 16).await;
        let client = proxy.connect();
        client.hide_presence();
        client.send(b"GET http://a/ HTTP/1.1\r\n\r\nPOST http://b/ HTTP/1.1\r\n\r\n").await.unwrap();
        drop(client);
        read_head(&rig.accept().await).await;
        rig.wait_for_log("before the last of its requests could be sent").await;
        rig.stop().await.unwrap_err();
    });
}

#[test]
fn a_refusal_that_its_client_never_reads_is_a_loss_only_of_a_change() {
    for (method, is_loss) in [("GET", false), ("POST", true)] {
        run(async |rig| {
            let proxy = start(rig, 16).await;
            let client = proxy.connect();
            client.send(format!("{method} http://site:0/ HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
            sleep(Duration::from_secs(1)).await;
            drop(client);
            assert_eq!(rig.stop().await.is_err(), is_loss);
        });
    }
}

#[test]
fn what_may_be_a_request_for_another_host_never_reaches_the_first() {
    let other = "GET http://other/ HTTP/1.1\r\nCookie: secret\r\n\r\n";
    for (framing, rest) in [
        ("Expect: 100-continue\r\nContent-Length: 900", other.to_owned()),
        ("Expect: 100-continue\r\nContent-Length: 900", other[..6].to_owned()),
        ("Transfer-Encoding: chunked", format!("1\r\nab\r\n0\r\n\r\n{other}")),
    ] {
        run(async |rig| {
            let proxy = start(rig, 16).await;
            let client = proxy.connect();
            client.send(format!("PUT http://site/ HTTP/1.1\r\n{framing}\r\n\r\n").as_bytes()).await.unwrap();
            let site = rig.accept().await;
            answer(&site).await;
            read_head(&client).await;
            client.send(rest.as_bytes()).await.unwrap();
            assert_eq!(client.receive_all().await.1, Goodbye::Reset);
            assert_eq!(site.receive_all().await.0, b"");
        });
    }
}

#[test]
fn bytes_that_answer_no_request_are_never_taken_for_another_hosts_response() {
    run(async |rig| {
        let proxy = start(rig, 16).await;
        let client = proxy.connect();
        client.send(b"GET http://a/ HTTP/1.1\r\n\r\n").await.unwrap();
        let first = rig.accept().await;
        read_head(&first).await;
        first.send(&[NO_CONTENT, b"HTTP/1.1 302 Found\r\nX: "].concat()).await.unwrap();
        read_head(&client).await;
        client.send(b"GET http://b/ HTTP/1.1\r\n\r\n").await.unwrap();
        answer(&rig.accept().await).await;
        assert_eq!(read_head(&client).await.as_bytes(), NO_CONTENT);
    });
}

#[test]
fn a_body_arrives_whole_although_its_server_has_redirected_the_client_already() {
    run(async |rig| {
        let proxy = start(rig, 16).await;
        let client = proxy.connect();
        client.send(b"POST http://a/ HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n").await.unwrap();
        let first = rig.accept().await;
        read_head(&first).await;
        first.send(b"HTTP/1.1 303 See Other\r\nContent-Length: 0\r\n\r\n").await.unwrap();
        let body = random_bytes(1, 1_000_000);
        let input = [&body[..], b"GET http://b/ HTTP/1.1\r\n\r\n"].concat();
        let (_, (arrived, _)) = tokio::join!(client.send(&input), first.receive_all());
        assert!(arrived == body);
        answer(&rig.accept().await).await;
    });
}
