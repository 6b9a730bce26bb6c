//! A loopback HTTP server that records what it is sent and answers as a test tells it to.
//!
//! It has a thread of its own, so it answers even while the test blocks on a child process.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{HeaderMap, Method};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;

/// A request that was read to its end.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    /// Empty if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().expect("an ASCII header"))
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).expect("a JSON body")
    }
}

/// What the receiver does once it has read a request.
#[derive(Clone, Debug)]
pub struct Reply {
    /// `None` closes the connection without a word.
    status: Option<u16>,
    headers: Vec<(&'static str, String)>,
    body: Bytes,
    delay: Duration,
    tail: Tail,
}

/// What follows a reply's body.
#[derive(Clone, Copy, Debug)]
pub enum Tail {
    End,
    /// Nothing, with the connection left open.
    Stall,
    /// The same bytes, for as long as anybody reads.
    Repeat,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { status: Some(status), ..Self::hang_up() }
    }

    /// A 200 with this JSON.
    pub fn json(value: &serde_json::Value) -> Self {
        Self::status(200).header("content-type", "application/json").body(value.to_string())
    }

    pub fn hang_up() -> Self {
        let (headers, body) = Default::default();
        Self { status: None, headers, body, delay: Duration::ZERO, tail: Tail::End }
    }

    /// Keeps the connection open and says nothing.
    pub fn silence() -> Self {
        Self::hang_up().after(Duration::from_secs(3600))
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn then(self, tail: Tail) -> Self {
        Self { tail, ..self }
    }

    /// An error makes hyper close the connection.
    async fn send(self) -> io::Result<http::Response<Body>> {
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
        let mut response =
            http::Response::builder().status(self.status.ok_or(io::ErrorKind::Other)?);
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        let chunks = stream::repeat(self.body.clone()).map(io::Result::Ok);
        let body = match self.tail {
            Tail::End => Body::from(self.body),
            Tail::Stall => Body::from_stream(chunks.take(1).chain(stream::pending())),
            Tail::Repeat => Body::from_stream(chunks),
        };
        response.body(body).map_err(io::Error::other)
    }
}

struct Script {
    requests: Vec<Request>,
    next: VecDeque<Reply>,
    otherwise: Box<dyn FnMut(&Request) -> Reply + Send>,
}

/// It serves until it is dropped.
pub struct Receiver {
    address: SocketAddr,
    script: Arc<Mutex<Script>>,
    /// Bound and not listening: it refuses connections, and no other test can get its port.
    down: Mutex<Option<TcpSocket>>,
    stop: Mutex<Option<oneshot::Sender<()>>>,
}

impl Receiver {
    /// One that answers 200.
    pub fn start() -> Self {
        let receiver = Self::down();
        receiver.come_up();
        receiver
    }

    pub fn answering(answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let receiver = Self::start();
        receiver.answer(answer);
        receiver
    }

    /// One that refuses connections until [`Receiver::come_up`].
    pub fn down() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let otherwise = Box::new(|_: &Request| Reply::status(200));
        Self {
            address: socket.local_addr().unwrap(),
            script: Arc::new(
                Script { requests: Vec::new(), next: VecDeque::new(), otherwise }.into(),
            ),
            down: Mutex::new(Some(socket)),
            stop: Mutex::default(),
        }
    }

    pub fn come_up(&self) {
        let socket = self.down.lock().unwrap().take().expect("a receiver that is down");
        let (stop, stopped) = oneshot::channel();
        *self.stop.lock().unwrap() = Some(stop);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = {
            let _within = runtime.enter();
            socket.listen(1024).unwrap()
        };
        runtime.spawn(serve(listener, self.script.clone()));
        std::thread::spawn(move || runtime.block_on(stopped));
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Sets the answer to every request that [`Receiver::answer_next`] does not cover.
    pub fn answer(&self, answer: impl FnMut(&Request) -> Reply + Send + 'static) {
        self.script().otherwise = Box::new(answer);
    }

    pub fn answer_all(&self, reply: Reply) {
        self.answer(move |_| reply.clone());
    }

    /// Gives the next requests one of these each.
    pub fn answer_next(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script().next.extend(replies);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.script().requests.clone()
    }

    pub fn count(&self) -> usize {
        self.script().requests.len()
    }

    /// All requests so far, once there are at least `count`.
    pub async fn wait_for(&self, count: usize) -> Vec<Request> {
        let enough = async {
            while self.count() < count {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        let waited = tokio::time::timeout(Duration::from_secs(120), enough).await;
        assert!(waited.is_ok(), "{} of {count} requests arrived", self.count());
        self.requests()
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }
}

async fn serve(listener: TcpListener, script: Arc<Mutex<Script>>) {
    while let Ok((stream, _)) = listener.accept().await {
        let script = script.clone();
        let service = service_fn(move |request| respond(request, script.clone()));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn respond(
    request: http::Request<Incoming>,
    script: Arc<Mutex<Script>>,
) -> io::Result<http::Response<Body>> {
    let (head, body) = request.into_parts();
    let body = to_bytes(Body::new(body), usize::MAX).await.map_err(io::Error::other)?;
    let request =
        Request { method: head.method, path: head.uri.to_string(), headers: head.headers, body };
    let reply = {
        let mut script = script.lock().unwrap();
        let reply = script.next.pop_front().unwrap_or_else(|| (script.otherwise)(&request));
        script.requests.push(request);
        reply
    };
    reply.send().await
}
