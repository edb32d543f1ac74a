use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::{Exit, print};
use crate::install::certificates::Certificates;
use crate::text::quote;

#[derive(clap::Args)]
pub struct Args {
    /// The output directory for ca.crt, ca.key, tls.crt and tls.key. Valid existing files are kept
    #[arg(long, default_value = "certs")]
    dir: PathBuf,
    /// A DNS name or IP address for the certificate, in addition to localhost; for a Service, <name>.<namespace>.svc
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<String>,
    /// The lifetime of the serving certificate; a new CA gets ten times this lifetime
    #[arg(long, default_value_t = 365, value_parser = clap::value_parser!(u16).range(1..=3650))]
    days: u16,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let dir = args.dir.display();
    let hosts: Vec<_> = args.hosts.iter().cloned().chain(["localhost", "127.0.0.1"].map(String::from)).collect();
    for host in &hosts {
        ensure!(
            rustls::pki_types::ServerName::try_from(&**host).is_ok(),
            "{} is not a valid DNS name or IP address",
            quote(host)
        );
    }
    let mut certificates = Certificates::default();
    for (name, pem) in certificates.get_files_mut() {
        let path = args.dir.join(name);
        if path.exists() {
            *pem = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        }
    }
    let lifetime = SignedDuration::from_hours(i64::from(args.days) * 24);
    let renewed = certificates.renew(&hosts, lifetime, Timestamp::now())?;
    if renewed {
        fs::create_dir_all(&args.dir).with_context(|| format!("cannot create {dir}"))?;
        for (name, pem) in certificates.get_files_mut() {
            write_atomically(&args.dir.join(name), pem).with_context(|| format!("cannot write {name} in {dir}"))?;
        }
    }
    let action = if renewed { "Wrote" } else { "Kept" };
    print(|out| writeln!(out, "{action} ca.crt, ca.key, tls.crt and tls.key in {dir}, for {}.", hosts.join(", ")))?;
    Ok(Exit::Success)
}

/// Renames a temporary file, so that a server never reads a partial file and a key always has mode 0600.
fn write_atomically(path: &Path, text: &str) -> std::io::Result<()> {
    let mode = if path.extension().is_some_and(|extension| extension == "key") { 0o600 } else { 0o644 };
    let temporary_path = path.with_added_extension(format!("{}.new", std::process::id()));
    fs::OpenOptions::new().write(true).create_new(true).mode(mode).open(&temporary_path)?.write_all(text.as_bytes())?;
    fs::rename(temporary_path, path)
}
