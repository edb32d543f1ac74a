use serde_json::json;

use super::documents::Encoding;
use super::{Exit, print};
use crate::check::project_file::ProjectFile;
use crate::engine::rules::list_configurable_rules;
use crate::settings::Policy;

#[derive(clap::Args)]
pub struct Args {
    /// The file that the schema describes
    #[arg(default_value = "policy")]
    file: SchemaFile,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SchemaFile {
    Policy,
    Project,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    // Editors' YAML support reads draft 7.
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    let mut schema = match args.file {
        SchemaFile::Policy => generator.into_root_schema_for::<Policy>().to_value(),
        SchemaFile::Project => generator.into_root_schema_for::<ProjectFile>().to_value(),
    };
    for parent_pointer in ["", "/definitions/NamespacePolicy"] {
        if let Some(rules) = schema.pointer_mut(&format!("{parent_pointer}/properties/rules")) {
            rules["propertyNames"] = json!({"enum": list_configurable_rules()});
        }
    }
    print(|out| Encoding::Json.write(&schema, out))?;
    Ok(Exit::Success)
}
