//! Terraform providers driven from Rust: an id and a file for each of 200 devices.
//!
//! Needs the `random` and `local` providers in the folder that `STEPWRIGHT_PLUGIN_DIR` names.

use stepwright::{BoxError, Engine, Output, program};
use stepwright_store::Sqlite;
use stepwright_terraform::Terraform;

const DEVICES: usize = 200;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let plugins = std::env::var_os("STEPWRIGHT_PLUGIN_DIR").ok_or("set STEPWRIGHT_PLUGIN_DIR")?;
    let folder = tempfile::tempdir()?;
    let engine = Engine::builder()
        .plugins(Terraform::from_dir(plugins))
        .store(Sqlite::open(folder.path().join(".stepwright")).await?)
        .build()?;
    let stack = engine.stack("fleet", "dev")?.in_folder(&folder);

    let fleet = program(|cx| async move {
        let site = cx.resource("random_pet", "site").declare()?;
        for device in 0..DEVICES {
            let token = cx.resource("random_id", &format!("token-{device}")).set("byte_length", 16).declare()?;
            // Whatever is made from a secret is secret too.
            let settings = Output::list([site.id(), token.output("hex").secret()])
                .map(|(site, token): (String, String)| format!("site = {site}\ntoken = {token}\n"));
            cx.resource("local_file", &format!("settings-{device}"))
                .set("filename", format!("devices/{device}.conf"))
                .set("content", settings)
                .declare()?;
        }
        cx.export("site", site.id());
        Ok(())
    });

    let plan = stack.preview(&fleet).await?;
    let report = stack.up(&fleet).plan(plan).await?;
    let files = || std::fs::read_dir(folder.path().join("devices")).map(Iterator::count);
    println!("{:?} at {}: {} files", report.summary(), report.outputs["site"], files()?);
    println!("{:?} on a second look", stack.preview(&fleet).refresh().await?.report().summary());
    println!("{:?}: {} files", stack.destroy().await?.summary(), files()?);
    engine.shutdown().await;
    Ok(())
}
