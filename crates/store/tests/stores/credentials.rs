//! As whom S3 and KMS are called, and what S3's refusals come to.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use sha1::{Digest, Sha1};
use stepwright::store::{Result, Store, StoreErrorKind};
use stepwright_store::{Options, S3};
use stepwright_testkit::servers::ran_without_network;
use tempfile::TempDir;

use crate::world::kind;

/// Stands in for S3, for the portal of SSO and for a container's agent, and notes who signs the requests to the first.
struct Aws {
    url: String,
    home: TempDir,
    requests: Arc<Mutex<Vec<Seen>>>,
    refusal: Arc<Mutex<Option<(u16, &'static str)>>>,
}

struct Seen {
    signer: String,
    is_put_without_checksum: bool,
}

fn credentials(id: &str, seconds: i64) -> String {
    let expiry = Timestamp::now() + SignedDuration::from_secs(seconds);
    format!(
        r#"{{"Version": 1, "AccessKeyId": "{id}", "SecretAccessKey": "s", "Token": "t", "Expiration": "{expiry:.0}"}}"#
    )
}

impl Aws {
    async fn start() -> Aws {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let aws = Aws { url, home: TempDir::new().unwrap(), requests: Arc::default(), refusal: Arc::default() };
        let (requests, refusal) = (aws.requests.clone(), aws.refusal.clone());
        let answer = async move |request: Request| {
            let header = |name: &str| request.headers().get(name).map_or("", |it| it.to_str().unwrap());
            let (status, body) = match request.uri().path() {
                "/container" if header("authorization") == "agent token" => (200, credentials("CONTAINER", 3600)),
                "/federation/credentials" if header("x-amz-sso_bearer_token") == "login" => {
                    let fields = r#""accessKeyId": "SSO", "secretAccessKey": "s", "sessionToken": "t", "expiration": 4102444800000"#;
                    (200, format!(r#"{{"roleCredentials": {{{fields}}}}}"#))
                }
                _ => {
                    let signer =
                        header("authorization").split(['=', ',']).nth(1).unwrap().split('/').step_by(2).take(2);
                    let names_checksum = header("authorization").contains("x-amz-sdk-checksum-algorithm");
                    assert_eq!(names_checksum, !header("x-amz-checksum-sha256").is_empty());
                    let is_put_without_checksum =
                        request.method() == "PUT" && header("x-amz-checksum-sha256").is_empty();
                    requests
                        .lock()
                        .unwrap()
                        .push(Seen { signer: Vec::from_iter(signer).join(" "), is_put_without_checksum });
                    match *refusal.lock().unwrap() {
                        Some((status, code)) => {
                            (status, format!("<Error><Code>{code}</Code><Token>hunter2</Token></Error>"))
                        }
                        None if request.method() == "PUT" => (403, String::new()),
                        None if request.uri().path().ends_with("/head") => (404, String::new()),
                        None => (200, "<ListBucketResult></ListBucketResult>".into()),
                    }
                }
            };
            (StatusCode::from_u16(status).unwrap(), [("x-amz-bucket-region", "eu-north-1")], body)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        aws
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.home.path().join(".aws").join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    async fn open(&self, parameters: &str, variables: &[(&str, &str)]) -> Result<S3> {
        let usual = [
            ("HOME", self.home.path().to_str().unwrap()),
            ("AWS_ENDPOINT_URL", &self.url),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ];
        S3::open_with(
            &format!("s3://bucket{parameters}"),
            &Options::new().environment(usual.iter().chain(variables).copied()),
        )
        .await
    }

    /// The key and the region that a store's next request is signed with.
    async fn signer_of(&self, store: &S3) -> String {
        store.stacks().await.unwrap();
        self.requests.lock().unwrap().pop().unwrap().signer
    }
}

const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "VARIABLE"), ("AWS_SECRET_ACCESS_KEY", "s")];

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn credentials_come_from_where_the_aws_command_finds_them() {
    if ran_without_network() {
        return;
    }
    let aws = Aws::start().await;
    aws.write("credentials", "[team]\r\naws_access_key_id = FILE\r\naws_secret_access_key = s\r\n");
    aws.write(
        "config",
        "[profile team]\nregion = eu-west-1
[profile sso]\nsso_session = work\nsso_account_id = 123456789012\nsso_role_name = Deploy
[sso-session work]\nsso_start_url = https://work.example/start\nsso_region = us-east-1",
    );
    let error = aws.open("", &[("AWS_PROFILE", "sso")]).await.unwrap_err();
    assert!(error.to_string().contains("aws sso login"), "{error}");
    let login = r#"{"accessToken": "login", "expiresAt": "2099-01-01T00:00:00Z"}"#;
    aws.write(&format!("sso/cache/{}.json", hex::encode(Sha1::digest("work"))), login);

    let agent = format!("{}/container", aws.url);
    let container =
        [("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*agent), ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "agent token")];
    for (parameters, variables, signer) in [
        ("", &KEYS[..], "VARIABLE us-east-1"),
        ("", &[("AWS_PROFILE", "team")], "FILE eu-west-1"),
        ("?profile=team&region=ap-south-1", &KEYS, "FILE ap-south-1"),
        ("", &[("AWS_PROFILE", "sso")], "SSO us-east-1"),
        ("", &container, "CONTAINER us-east-1"),
    ] {
        assert_eq!(aws.signer_of(&aws.open(parameters, variables).await.unwrap()).await, signer);
    }
    let error = aws.open("?profile=taem", &container).await.unwrap_err();
    assert!(error.to_string().contains("no profile taem"), "{error}");
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn credentials_are_renewed_before_they_expire_and_a_source_that_fails_is_waited_for() {
    if ran_without_network() {
        return;
    }
    let aws = Aws::start().await;
    aws.write("config", &format!("[default]\ncredential_process = cat {}/.aws/next", aws.home.path().display()));
    aws.write("next", &credentials("FIRST", 8));
    let store = aws.open("", &[]).await.unwrap();
    aws.write("next", &credentials("SECOND", 11));
    assert_eq!(aws.signer_of(&store).await, "FIRST us-east-1");
    while aws.signer_of(&store).await != "SECOND us-east-1" {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    aws.write("next", "");
    while store.stacks().await.is_ok() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert_eq!(kind(store.stacks().await), Some(StoreErrorKind::Unavailable));
    aws.write("next", &credentials("THIRD", 3600));
    assert_eq!(aws.signer_of(&store).await, "THIRD us-east-1");
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_refusal_is_told_by_its_status_and_only_a_passing_one_is_tried_again() {
    if ran_without_network() {
        return;
    }
    let aws = Aws::start().await;
    let store = aws.open("", &KEYS).await.unwrap();
    for (status, code, expected, tries, words) in [
        (503, "SlowDown", StoreErrorKind::Unavailable, 4, "503 Service Unavailable (SlowDown)"),
        (400, "RequestTimeout", StoreErrorKind::Unavailable, 4, "(RequestTimeout)"),
        (403, "AccessDenied", StoreErrorKind::Failed, 1, "403 Forbidden (AccessDenied)"),
        (301, "PermanentRedirect", StoreErrorKind::Failed, 1, "add ?region=eu-north-1"),
    ] {
        *aws.refusal.lock().unwrap() = Some((status, code));
        let error = store.load("a", "").await.unwrap_err();
        assert_eq!((error.kind(), aws.requests.lock().unwrap().drain(..).count()), (expected, tries), "{error}");
        assert!(error.to_string().contains(words) && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn each_put_has_the_checksum_that_object_lock_needs_unless_that_is_turned_off() {
    if ran_without_network() {
        return;
    }
    let aws = Aws::start().await;
    for (setting, lacks) in [("when_supported", false), ("when_required", true)] {
        let store = aws.open("", &[KEYS[0], KEYS[1], ("AWS_REQUEST_CHECKSUM_CALCULATION", setting)]).await.unwrap();
        assert!(store.lock("a", "test").await.is_err_and(|it| it.to_string().contains("403")));
        assert_eq!(aws.requests.lock().unwrap().drain(..).any(|it| it.is_put_without_checksum), lacks);
    }
}
