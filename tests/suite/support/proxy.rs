//! An HTTP proxy in front of the API server that injects faults and stalls watches.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::blocking::Response;
use serde_json::json;

use super::port::Port;
use super::{ADMIN, ApiClient, Cluster};

#[derive(Clone, Copy)]
pub enum Fault {
    /// An HTTP error.
    Status(u16),
    /// A JSON body with status 200, for an aggregated API that the cluster lacks.
    Respond(&'static str),
    /// A 410 error event in a watch response with status 200.
    Expired,
    /// No response. The connection stays open.
    NoResponse,
    /// The request is forwarded after this delay.
    Delay(Duration),
    /// A plain-text HTTP error with a `Retry-After` header, as API Priority and Fairness sends.
    RetryAfter { code: u16, seconds: u32 },
}

type FaultRule = Box<dyn Fn(&str) -> Option<Fault> + Send>;

pub struct Proxy {
    port: Port,
    state: Arc<ProxyState>,
}

struct ProxyState {
    api: ApiClient,
    rule: Mutex<FaultRule>,
    request_lines: Mutex<Vec<String>>,
    watches: Mutex<Vec<TcpStream>>,
    /// Watches opened in a previous generation stay open but forward no events.
    generation: AtomicUsize,
    is_closed: AtomicBool,
}

impl Proxy {
    pub fn start(cluster: &Cluster) -> Proxy {
        let port = Port::reserve();
        let state = Arc::new(ProxyState {
            api: cluster.connect_with_token(ADMIN),
            rule: Mutex::new(Box::new(|_| None)),
            request_lines: Mutex::default(),
            watches: Mutex::default(),
            generation: AtomicUsize::new(0),
            is_closed: AtomicBool::new(false),
        });
        let (listener, listener_state) = (TcpListener::bind(port.address()).unwrap(), state.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !listener_state.is_closed.load(SeqCst)) {
                let state = listener_state.clone();
                thread::spawn(move || state.handle_connection(client));
            }
        });
        Proxy { port, state }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.port)
    }

    /// Calls `rule` with the path and query of each later request. Closes open watches, so that it applies to them too.
    pub fn inject_faults(&self, rule: impl Fn(&str) -> Option<Fault> + Send + 'static) {
        *self.state.rule.lock() = Box::new(rule);
        self.state.watches.lock().drain(..).for_each(|watch| _ = watch.shutdown(Shutdown::Both));
    }

    pub fn stall_watches(&self) {
        self.state.generation.fetch_add(1, SeqCst);
    }

    /// Returns the number of requests whose request line contains `text`.
    pub fn count_requests(&self, text: &str) -> usize {
        self.state.request_lines.lock().iter().filter(|path| path.contains(text)).count()
    }
}

impl ProxyState {
    fn handle_connection(&self, mut client: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(client.try_clone()?);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
        let content_length = get_header(&head, "content-length").map_or(0, |length| length.parse().unwrap());
        let mut request_body = vec![0; content_length];
        reader.read_exact(&mut request_body)?;
        let initial_generation = self.generation.load(SeqCst);
        let fault = {
            let rule = self.rule.lock();
            self.request_lines.lock().push(head[0].clone());
            self.watches.lock().extend(path.contains("watch=true").then(|| client.try_clone().unwrap()));
            rule(path)
        };
        let build_status = |code: u16| json!({"kind": "Status", "status": "Failure", "code": code, "message": "injected", "details": {"retryAfterSeconds": u32::from(code == 429)}});
        let (code, mut body): (u16, Box<dyn Read>) = match fault {
            Some(Fault::Status(code)) => (code, Box::new(io::Cursor::new(build_status(code).to_string()))),
            Some(Fault::Respond(body)) => (200, Box::new(io::Cursor::new(body))),
            Some(Fault::Expired) => {
                (200, Box::new(io::Cursor::new(format!("{}\n", json!({"type": "ERROR", "object": build_status(410)})))))
            }
            Some(Fault::NoResponse) => return client.read(&mut [0]).map(drop),
            Some(Fault::RetryAfter { code, seconds }) => {
                let headers = format!("content-type: text/plain\r\nretry-after: {seconds}\r\nconnection: close");
                write!(client, "HTTP/1.1 {code} Proxied\r\n{headers}\r\n\r\nPlease try again later.\n")?;
                return client.shutdown(Shutdown::Write);
            }
            None | Some(Fault::Delay(_)) => {
                if let Some(Fault::Delay(delay)) = fault {
                    thread::sleep(delay);
                }
                let response = self.forward_request(&head, path, request_body)?;
                (response.status().as_u16(), Box::new(response))
            }
        };
        write!(client, "HTTP/1.1 {code} Proxied\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n")?;
        let mut buffer = [0; 16 << 10];
        loop {
            let length = body.read(&mut buffer)?;
            if self.generation.load(SeqCst) != initial_generation && path.contains("watch=true") {
                return client.read(&mut [0]).map(drop);
            }
            if length == 0 {
                return client.shutdown(Shutdown::Write);
            }
            client.write_all(&buffer[..length])?;
        }
    }

    fn forward_request(&self, head: &[String], path: &str, body: Vec<u8>) -> io::Result<Response> {
        let method = head[0].split(' ').next().unwrap().parse().unwrap();
        let mut request = self.api.client.request(method, format!("{}{path}", self.api.url)).bearer_auth(ADMIN);
        for name in ["accept", "content-type"] {
            request = request.header(name, get_header(head, name).unwrap_or("application/json"));
        }
        request.body(body).send().map_err(io::Error::other)
    }
}

fn get_header<'a>(head: &'a [String], name: &str) -> Option<&'a str> {
    let mut headers = head.iter().filter_map(|line| line.split_once(": "));
    headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.is_closed.store(true, SeqCst);
        let _ = TcpStream::connect(self.port.address());
    }
}
