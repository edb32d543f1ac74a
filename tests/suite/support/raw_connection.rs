//! A TLS connection for handwritten HTTP/1.1 requests, including slow and malformed ones.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::Server;
use super::wait::WAIT_TIMEOUT;

pub struct RawConnection(StreamOwned<ClientConnection, TcpStream>);

impl RawConnection {
    pub fn connect(server: &Server) -> RawConnection {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(&server.certs.ca).unwrap()).unwrap();
        let config = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config =
            config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        let socket = TcpStream::connect(server.address()).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
        RawConnection(StreamOwned::new(
            ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap(),
            socket,
        ))
    }

    /// Connects and sends the headers of a POST request with a `content-length` of `length`.
    pub fn start_post(server: &Server, path: &str, length: usize) -> RawConnection {
        RawConnection::connect(server)
            .send(format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n"))
    }

    /// Ignores write errors, because the server may reject the request and close the connection early.
    pub fn send(mut self, bytes: impl AsRef<[u8]>) -> RawConnection {
        let _ = self.0.write_all(bytes.as_ref()).and_then(|()| self.0.flush());
        self
    }

    /// Sends a POST request and returns up to 4 KiB of the response. The connection stays open.
    pub fn send_post(&mut self, path: &str, body: &str) -> String {
        self.0
            .write_all(
                format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                    .as_bytes(),
            )
            .unwrap();
        let mut response = [0; 4096];
        let length = self.0.read(&mut response).unwrap();
        String::from_utf8_lossy(&response[..length]).into_owned()
    }

    /// Reads until the server closes the connection.
    pub fn read_response(mut self) -> String {
        let mut text = Vec::new();
        let error = self.0.read_to_end(&mut text).err().map(|error| error.kind());
        assert_ne!(error, Some(std::io::ErrorKind::WouldBlock), "the server left the connection open");
        String::from_utf8(text).unwrap()
    }
}
