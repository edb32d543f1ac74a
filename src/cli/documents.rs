//! Serializes Kubernetes objects as kubectl does.

use std::io::{self, Write};

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Encoding {
    Yaml,
    Json,
}

impl Encoding {
    /// Writes a stream of YAML documents, or one List in JSON.
    pub fn write_documents<T: Serialize>(self, documents: &[T], out: &mut dyn Write) -> io::Result<()> {
        match self {
            Encoding::Json => self.write_list(documents, out),
            Encoding::Yaml => documents.iter().try_for_each(|document| {
                writeln!(out, "---")?;
                self.write(document, out)
            }),
        }
    }

    pub fn write_list<T: Serialize>(self, items: &[T], out: &mut dyn Write) -> io::Result<()> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct List<'a, T> {
            api_version: &'a str,
            kind: &'a str,
            items: &'a [T],
        }
        self.write(&List { api_version: "v1", kind: "List", items }, out)
    }

    pub fn write(self, value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Encoding::Yaml => out.write_all(serde_saphyr::to_string(value).map_err(io::Error::other)?.as_bytes()),
            Encoding::Json => {
                serde_json::to_writer_pretty(&mut *out, value)?;
                writeln!(out)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::manifest::Source;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn strings_round_trip_through_yaml(text in "[-+._0-9exobEnyNY<~]{0,5}|yes|Off|null|[ -~\n\té]{0,90}") {
            let (value, mut yaml) = (json!({"labels": {&text: text, "list": [text]}}), Vec::new());
            Encoding::Yaml.write_documents(&[&value], &mut yaml).unwrap();
            let documents = Source::read("written", yaml.as_slice()).unwrap().parse_all_documents().unwrap();
            prop_assert_eq!(documents[0].root().json.parse::<Value>().unwrap(), value);
        }
    }
}
