//! An HTTP server on loopback, with fixed answers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::IntoResponse;

pub(crate) struct Server {
    /// `127.0.0.1:PORT`.
    pub(crate) host: String,
    bodies: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<String>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    pub(crate) fn start() -> Server {
        let (bodies, requests) =
            (Arc::<Mutex<HashMap<String, Vec<u8>>>>::default(), Arc::<Mutex<Vec<String>>>::default());
        let (known, log) = (bodies.clone(), requests.clone());
        let answer = async move |request: Request| {
            let login = request.headers().get("authorization").map_or("", |it| it.to_str().unwrap());
            log.lock().unwrap().push(format!("{} {} {login}", request.method(), request.uri()).trim().to_owned());
            match known.lock().unwrap().get(request.uri().path()).cloned() {
                Some(body) => match body.strip_prefix(b"source: ") {
                    Some(source) => {
                        (StatusCode::NO_CONTENT, [("x-terraform-get", str::from_utf8(source).unwrap())]).into_response()
                    }
                    None => body.into_response(),
                },
                None => StatusCode::NOT_FOUND.into_response(),
            }
        };
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let host = listener.local_addr().unwrap().to_string();
        runtime.spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Server { host, bodies, requests, _runtime: runtime }
    }

    /// A body that starts with `source: ` is sent as the header that names a module's source.
    pub(crate) fn serve(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.bodies.lock().unwrap().insert(path.into(), body.into());
    }

    /// Those since the last call, each as its method, its address and any `Authorization`.
    pub(crate) fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}
