//! A loopback relay that can lose one reply.

use std::sync::{Arc, Mutex};

use stepwright::store::{Contents, Store};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::world::{commit_with_retries, put, row};

/// What the request whose reply is to be lost contains.
type Mark = Arc<Mutex<Option<&'static str>>>;

pub(crate) struct Relay {
    pub(crate) port: u16,
    mark: Mark,
}

impl Relay {
    pub(crate) async fn to(server_port: u16) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mark = Mark::default();
        let relay = Relay { port: listener.local_addr().unwrap().port(), mark: mark.clone() };
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(
                    client,
                    TcpStream::connect(("127.0.0.1", server_port)).await.unwrap(),
                    mark.clone(),
                ));
            }
        });
        relay
    }

    /// Loses the reply to one request of each commit, by its mark, and checks that each commit counts once.
    pub(crate) async fn check_lost_replies(&self, store: &dyn Store, marks: &[&'static str]) {
        let mut lease = store.lock("a", "test").await.unwrap();
        for (sequence, mark) in (0..).zip(marks) {
            *self.mark.lock().unwrap() = Some(mark);
            commit_with_retries(&mut lease, put(sequence, "a", *mark)).await.unwrap();
            assert_eq!(*self.mark.lock().unwrap(), None, "no reply was lost");
            assert_eq!(store.load("a", "").await.unwrap(), Contents::new(sequence + 1, vec![row("a", *mark)]));
        }
        lease.release().await.unwrap();
    }
}

async fn carry(mut client: TcpStream, mut server: TcpStream, mark: Mark) -> std::io::Result<()> {
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let mut doomed = false;
    loop {
        tokio::select! {
            read = client.read(&mut request) => {
                let bytes @ [_, ..] = &request[..read?] else { return Ok(()) };
                doomed |= mark.lock().unwrap().take_if(|mark| String::from_utf8_lossy(bytes).contains(*mark)).is_some();
                server.write_all(bytes).await?;
            }
            read = server.read(&mut reply) => match &reply[..read?] {
                bytes @ [_, ..] if !doomed => client.write_all(bytes).await?,
                _ => return Ok(()),
            },
        }
    }
}
