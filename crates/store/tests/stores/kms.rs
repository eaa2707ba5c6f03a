//! A data key that KMS wrapped for an earlier release still opens.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use stepwright::keys::{KeyContext, KeyService};
use stepwright_store::{Kms, Options};
use stepwright_testkit::servers::ran_without_network;

/// moto made it. No other moto has its key, so a stand-in checks what KMS would need to unwrap it.
const WRAPPED: &[u8] = include_bytes!("../fixtures/v2/kms-wrapped-key");

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_stored_key_is_unwrapped_with_its_own_arn_and_context() {
    if ran_without_network() {
        return;
    }
    let stored: Value = serde_json::from_slice(WRAPPED).unwrap();
    let expected = json!({
        "KeyId": "arn:aws:kms:us-east-1:123456789012:key/48118574-fc1a-4fb2-83ac-8a536d85390f",
        "EncryptionContext": {"stepwright:project": "shop", "stepwright:stack": "prod"},
        "CiphertextBlob": BASE64_STANDARD.encode(hex::decode(stored["ciphertext"].as_str().unwrap()).unwrap()),
    });
    let decrypt = async move |request: String| {
        assert_eq!(request.parse::<Value>().unwrap(), expected);
        json!({"Plaintext": BASE64_STANDARD.encode([7; 32])}).to_string()
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(decrypt)).into_future());

    let variables = [("AWS_ENDPOINT_URL", &*url), ("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test")];
    let variables = variables.into_iter().chain([("AWS_REGION", "eu-west-1"), ("AWS_EC2_METADATA_DISABLED", "true")]);
    let kms = Kms::new("alias/moved-since").options(Options::new().environment(variables));
    assert_eq!(kms.unwrap_key(WRAPPED, &KeyContext::new("shop", "renamed")).await.unwrap(), [7; 32]);
}
