//! Data keys that a user's own commands wrap.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use stepwright::async_trait;
use stepwright::keys::{KeyContext, KeyError, KeyService};
use zeroize::Zeroizing;

/// Wraps data keys with one shell command, and unwraps them with another.
///
/// The first reads a key in base64, and prints anything. The second reads that, and prints the key in base64. Both get
/// `STEPWRIGHT_PROJECT` and `STEPWRIGHT_STACK`, and may prompt on the terminal.
///
/// ```
/// use stepwright_store::KeyCommands;
///
/// let age = KeyCommands::new("age --recipients-file team.txt", "age --decrypt --identity ~/.age/key.txt");
/// let vault = KeyCommands::new(
///     "vault write -field=ciphertext transit/encrypt/infra plaintext=-",
///     "vault write -field=plaintext transit/decrypt/infra ciphertext=-",
/// );
/// ```
#[derive(Clone)]
#[must_use]
pub struct KeyCommands {
    wrap: String,
    unwrap: String,
    folder: PathBuf,
}

impl KeyCommands {
    /// A key service for these two commands of `sh`.
    pub fn new(wrap: impl Into<String>, unwrap: impl Into<String>) -> KeyCommands {
        KeyCommands { wrap: wrap.into(), unwrap: unwrap.into(), folder: ".".into() }
    }

    /// Runs them in this folder, and not in the process's own.
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> KeyCommands {
        KeyCommands { folder: folder.into(), ..self }
    }

    /// An error does not quote the line, which may hold a token.
    async fn run(
        &self,
        verb: &str,
        line: &str,
        input: &[u8],
        context: &KeyContext,
    ) -> Result<Zeroizing<Vec<u8>>, KeyError> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", line]).current_dir(&self.folder);
        command.env("STEPWRIGHT_PROJECT", &context.project).env("STEPWRIGHT_STACK", &context.stack);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let input = Zeroizing::new(input.to_vec());
        let run = move || -> io::Result<_> {
            let mut child = command.spawn()?;
            let mut stdin = child.stdin.take().expect("it is piped");
            std::thread::scope(|threads| {
                // A command that does not read its input says why by its status.
                threads.spawn(move || stdin.write_all(&input));
                child.wait_with_output()
            })
        };
        let output = tokio::task::spawn_blocking(run).await.map_err(KeyError::new)?;
        let output =
            output.map_err(|cause| KeyError::new(format_args!("cannot run the command to {verb} a key: {cause}")))?;
        if output.status.success() {
            return Ok(Zeroizing::new(output.stdout));
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let said = if said.trim().is_empty() { String::new() } else { format!(": {}", said.trim()) };
        Err(KeyError::new(format_args!("the command to {verb} a key failed ({}){said}", output.status)))
    }
}

#[async_trait]
impl KeyService for KeyCommands {
    fn scheme(&self) -> &str {
        "key command"
    }

    async fn wrap_key(&self, key: &[u8], context: &KeyContext) -> Result<Vec<u8>, KeyError> {
        let text = Zeroizing::new(BASE64_STANDARD.encode(key));
        let wrapped = self.run("wrap", &self.wrap, text.as_bytes(), context).await?;
        if String::from_utf8_lossy(&wrapped).contains(&*text) {
            return Err(KeyError::new("the command to wrap a key has printed that key, which would protect nothing"));
        }
        // Secrets under a key that does not come back would be lost.
        if *Zeroizing::new(self.unwrap_key(&wrapped, context).await?) != key {
            return Err(KeyError::new("the command to unwrap a key gave back another than was wrapped"));
        }
        Ok(wrapped.to_vec())
    }

    async fn unwrap_key(&self, wrapped: &[u8], context: &KeyContext) -> Result<Vec<u8>, KeyError> {
        let text = self.run("unwrap", &self.unwrap, wrapped, context).await?;
        BASE64_STANDARD
            .decode(text.trim_ascii())
            .map_err(|_| KeyError::new("the command to unwrap a key did not print one in base64"))
    }
}

impl std::fmt::Debug for KeyCommands {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KeyCommands").field("folder", &self.folder).finish_non_exhaustive()
    }
}
