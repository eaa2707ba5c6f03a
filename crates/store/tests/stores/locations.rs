//! Locations and settings that are refused before anything is reached.

use stepwright::store::StoreErrorKind;
use stepwright_store::{Options, open_with};
use stepwright_testkit::servers::ran_without_network;

async fn refusal(location: &str, variables: &[(&str, &str)]) -> String {
    let options = Options::new().environment(variables.iter().copied());
    let error = open_with(location, "", &options).await.err().expect(location);
    assert_eq!(error.kind(), StoreErrorKind::Failed, "{location}: {error}");
    assert!(!format!("{error:?} {options:?}").contains("hunter"), "{location}: {error}");
    error.to_string()
}

#[tokio::test]
async fn a_bad_location_is_explained_without_its_password() {
    let cases = [
        ("", "empty"),
        ("mysql://me:hunter2@127.0.0.1/db", "scheme \"mysql\""),
        ("postgres:/me:hunter2@127.0.0.1/db", "must start with postgres://"),
        ("postgres://me:12/hunter2@127.0.0.1/db", "%2F"),
        ("postgres://me:hunter?2@127.0.0.1/db", "%3F"),
        ("postgres://me:hunter2", "port"),
        ("postgres://me:hunter%ff@127.0.0.1", "%25"),
        ("postgres://127.0.0.1/db?password=a&hunter2=b", "parameter 2"),
        ("postgres://me:hunter2@127.0.0.1/db?sslmode=yes", "sslmode must be"),
        ("postgres://me:hunter2@127.0.0.1/db?sslmode=verify-full", "sslrootcert"),
        ("postgres://me:hunter2@127.0.0.1/db?sslmode=require&sslrootcert=system", "verify-full"),
        ("postgres://me:hunter2@127.0.0.1/db?sslrootcert=no-such.crt", "no-such.crt"),
        ("postgres://me:hunter2@127.0.0.1/db?connect_timeout=soon", "connect_timeout"),
        ("postgres://me:hunter2@127.0.0.1/db?lease=0s", "lease"),
        ("postgres://me:hunter2@127.0.0.1/db?gssencmode=require", "GSSAPI"),
        ("postgres://me:hunter2@127.0.0.1/db?target_session_attrs=leader", "target_session_attrs must be"),
        ("s3://key:hunter2@bucket/state", "AWS_*"),
        ("s3://", "s3://BUCKET"),
        ("s3://bucket/a/../b", "prefix"),
        ("s3://bucket?lease=soon", "lease"),
        ("Cargo.toml", "is a file"),
    ];
    for (location, cause) in cases {
        let message = refusal(location, &[("PGPASSWORD", "hunter2")]).await;
        assert!(message.contains(cause), "{location}: {message}");
    }
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn s3_settings_that_cannot_work_are_refused() {
    if ran_without_network() {
        return;
    }
    let cases = [
        ("AWS_EC2_METADATA_DISABLED", "TRUE"),
        ("AWS_PROFILE", "production"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:9000"),
        ("AWS_ENDPOINT_URL", "http://me:hunter2@127.0.0.1"),
    ];
    for variable in cases {
        let message = refusal("s3://bucket", &[variable]).await;
        assert!(message.contains(variable.0), "{message}");
    }
}
