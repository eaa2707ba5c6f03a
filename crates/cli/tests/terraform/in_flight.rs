//! A relay on loopback that keeps changes in flight, so that a test can kill the host in the middle of them.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};
use std::{process, thread};

/// What the requests that create something have in them.
const CREATES: &[&str] = &["Action=Create", ".Create", ".PutParameter", "PUT /", "POST /objects"];

pub(crate) struct Relay {
    pub(crate) url: String,
    gate: Arc<Gate>,
}

#[derive(Default)]
struct Gate {
    is_open: AtomicBool,
    held: AtomicUsize,
    turn: AtomicUsize,
    /// A request is held if it has one of these in it.
    marks: &'static [&'static str],
}

impl Relay {
    /// Until the kill, no create is answered. Two in three reach the server.
    pub(crate) fn to(port: u16) -> Relay {
        Relay::holding(CREATES, port)
    }

    /// Until the kill, no request with one of the `marks` is answered. Of each three, the first two reach the server.
    pub(crate) fn holding(marks: &'static [&'static str], port: u16) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Relay {
            url: format!("http://{}", listener.local_addr().unwrap()),
            gate: Arc::new(Gate { marks, ..Gate::default() }),
        };
        let gate = relay.gate.clone();
        thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                carry(client, TcpStream::connect(("127.0.0.1", port)).unwrap(), gate.clone());
            }
        });
        relay
    }

    pub(crate) fn kill_once_holding(&self, count: usize, mut host: process::Child) {
        let deadline = Instant::now() + Duration::from_secs(300);
        while self.gate.held.load(SeqCst) < count && Instant::now() < deadline && host.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(20));
        }
        host.kill().and_then(|()| host.wait()).unwrap();
        assert_eq!(self.gate.held.load(SeqCst), count);
        self.gate.is_open.store(true, SeqCst);
    }
}

/// A request counts as held once it has been dropped, or the server has answered it.
fn carry(mut client: TcpStream, mut server: TcpStream, gate: Arc<Gate>) {
    let is_held = Arc::new(AtomicBool::new(false));
    let (mut to_client, mut from_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
    let (reply_is_held, reply_gate) = (is_held.clone(), gate.clone());
    thread::spawn(move || {
        let mut bytes = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from_server.read(&mut bytes) {
            if reply_is_held.load(SeqCst) && !bytes.starts_with(b"HTTP/1.1 100") {
                reply_gate.held.fetch_add(1, SeqCst);
                return;
            }
            _ = to_client.write_all(&bytes[..length]);
        }
        if !reply_is_held.load(SeqCst) {
            _ = to_client.shutdown(Shutdown::Both);
        }
    });
    thread::spawn(move || {
        let (mut bytes, mut is_dropped) = (vec![0; 1 << 16], false);
        while let Ok(length @ 1..) = client.read(&mut bytes) {
            let text = String::from_utf8_lossy(&bytes[..length]);
            if !gate.is_open.load(SeqCst)
                && gate.marks.iter().any(|it| text.contains(it))
                && !is_held.swap(true, SeqCst)
            {
                is_dropped = gate.turn.fetch_add(1, SeqCst) % 3 == 2;
                gate.held.fetch_add(is_dropped.into(), SeqCst);
            }
            if !is_dropped {
                _ = server.write_all(&bytes[..length]);
            }
        }
    });
}
