//! The reviews in `tests/golden` and their expected responses.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use super::Server;

pub const SCENARIOS: [Scenario; 8] = [
    Scenario("default"),
    Scenario("manage-all"),
    Scenario("gates-off"),
    Scenario("jobs-only"),
    Scenario("kinds-default"),
    Scenario("kinds-manage-all"),
    Scenario("kinds-gates-off"),
    Scenario("kinds-no-topology"),
];

/// One Kueue Configuration, identified by its directory name.
#[derive(Clone, Copy)]
pub struct Scenario(pub &'static str);

#[derive(Deserialize)]
pub struct Case {
    pub id: String,
    pub path: String,
    pub review: Value,
    #[serde(rename = "expect")]
    pub expected: ExpectedResponse,
}

#[derive(Debug, Deserialize)]
pub struct ExpectedResponse {
    pub allowed: bool,
    #[serde(default)]
    pub fields: Vec<String>,
    #[serde(default)]
    pub patch: json_patch::Patch,
}

impl Scenario {
    pub fn config_path(self) -> PathBuf {
        self.get_file_path("config.yaml")
    }

    pub fn state_path(self) -> PathBuf {
        self.get_file_path("state.json")
    }

    pub fn start_server(self) -> Server {
        Server::configure().with_flag("--config", self.config_path()).with_flag("--state", self.state_path()).start()
    }

    pub fn load_cases(self) -> Vec<Case> {
        let lines = BufReader::new(GzDecoder::new(File::open(self.get_file_path("cases.jsonl.gz")).unwrap())).lines();
        let cases: Vec<_> = lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
        assert!(!cases.is_empty(), "{} has no cases", self.0);
        cases
    }

    fn get_file_path(self, name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(self.0).join(name)
    }
}
