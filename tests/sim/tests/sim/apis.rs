//! Signatures, errors and faults of the APIs.

use std::thread;
use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use hyper::Request;
use serde_json::json;
use ssm_sim::sigv4::Claim;
use ssm_sim::{ACCESS_KEY, Action, Document, Fault, Outcome, SECRET_KEY, Sim, TARGET, Target};

use crate::client::{Client, ssm, start_session, timestamp};

/// `get-vanilla`, from AWS's Signature Version 4 test suite.
#[test]
fn sigv4_matches_the_published_vector() {
    let authorization = "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, \
        SignedHeaders=host;x-amz-date, \
        Signature=5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31";
    let request = Request::get("/")
        .header("host", "example.amazonaws.com")
        .header("x-amz-date", "20150830T123600Z")
        .header("authorization", authorization)
        .body(Bytes::new())
        .unwrap();
    let claim = Claim::of(&request).unwrap().unwrap();
    assert_eq!(
        claim.expected_signature(&request, "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"),
        claim.signature
    );
}

#[test]
fn an_eks_token_is_good_for_one_cluster_and_partition() {
    let sim = Sim::start();
    let token = eks_token("sts.eu-west-1.amazonaws.com", "eu-west-1");
    assert_eq!(sim.verify_eks_token(&token, "prod").unwrap().name(), "tester");
    assert!(sim.verify_eks_token(&token, "staging").is_err());
    assert!(sim.verify_eks_token(&eks_token("sts.example.com", "eu-west-1"), "prod").is_err());
    assert!(
        sim.verify_eks_token(&eks_token("sts.cn-north-1.amazonaws.com.cn", "cn-north-1"), "prod").is_err()
    );
}

#[test]
fn start_session_says_what_is_wrong() {
    let sim = Sim::start();
    // These are more calls than the quota allows at once.
    sim.set(|settings| settings.quotas = false);
    let error = |port| start_session(&sim, Document::Ssh, port)["__type"].clone();
    assert_eq!(error(0), "InvalidParameters");
    let unknown = json!({ "Target": TARGET, "DocumentName": "Unknown" });
    assert_eq!(ssm(&sim, "StartSession", &unknown)["__type"], "InvalidDocument");
    sim.add_target(Target::new(TARGET).offline());
    sim.fault(Action::StartSession, Fault::Throttle(1));
    assert_eq!(error(22), "ThrottlingException");
    assert_eq!(error(22), "TargetNotConnected");
    sim.fault(Action::StartSession, Fault::Deny);
    assert_eq!(error(22), "AccessDeniedException");
    sim.expire_key(ACCESS_KEY);
    assert_eq!(error(22), "ExpiredTokenException");
}

#[test]
fn a_call_past_its_quota_is_throttled() {
    let sim = Sim::start();
    let start = Instant::now();
    let answers: Vec<_> = (0..20).map(|_| start_session(&sim, Document::Ssh, 22)).collect();
    let allowed = 3 + (3.0 * start.elapsed().as_secs_f64()) as usize;
    assert!(answers[..3].iter().all(|answer| answer["SessionId"].is_string()));
    assert!(sim.sessions().len() <= allowed);
    assert_eq!(sim.view().throttled(Action::StartSession), 20 - sim.sessions().len());
}

#[test]
fn a_held_call_is_answered_when_released() {
    let sim = Sim::start();
    sim.fault(Action::StartSession, Fault::Hold);
    thread::scope(|scope| {
        scope.spawn(|| start_session(&sim, Document::Ssh, 22));
        assert_eq!(sim.wait_for("the call", |view| view.calls.len() == 1).calls[0].outcome, Outcome::Pending);
        sim.clear_fault(Action::StartSession);
    });
    assert_eq!(sim.calls()[0].outcome, Outcome::Ok);
}

#[test]
fn the_upgrade_can_be_denied() {
    let sim = Sim::start();
    sim.fault(Action::OpenDataChannel, Fault::Deny);
    assert!(Client::open(&sim, &start_session(&sim, Document::Ssh, 22)).is_none());
}

fn eks_token(host: &str, region: &str) -> String {
    let now = timestamp();
    let mut url = format!(
        "https://{host}/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Algorithm=AWS4-HMAC-SHA256\
         &X-Amz-Credential={ACCESS_KEY}%2F{}%2F{region}%2Fsts%2Faws4_request&X-Amz-Date={now}\
         &X-Amz-Expires=60&X-Amz-SignedHeaders=host%3Bx-k8s-aws-id&X-Amz-Signature=",
        &now[..8],
    );
    let request = Request::get(&url).header("host", host).header("x-k8s-aws-id", "prod");
    let request = request.body(Bytes::new()).unwrap();
    url += &Claim::of(&request).unwrap().unwrap().expected_signature(&request, SECRET_KEY);
    format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(url))
}
