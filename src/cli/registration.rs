//! The flags that `serve --register` and `webhooks` share.

use crate::install::webhooks::RegistrationOptions;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Registration")]
pub struct RegistrationArgs {
    /// Register this URL as clientConfig.url instead of the Service kueue-usher
    #[arg(long, value_name = "URL", value_parser = parse_https_url)]
    pub register_url: Option<http::Uri>,
    /// An additional username of the Job or JobSet controller, whose requests for admitted jobs fail open
    #[arg(long = "job-controller", value_name = "USER")]
    job_controllers: Vec<String>,
}

impl RegistrationArgs {
    pub fn to_options(&self) -> RegistrationOptions {
        RegistrationOptions { url: self.register_url.clone(), job_controllers: self.job_controllers.clone() }
    }
}

fn parse_https_url(text: &str) -> Result<http::Uri, &'static str> {
    let url = text.parse::<http::Uri>().ok();
    let is_https_origin =
        |url: &http::Uri| url.scheme_str() == Some("https") && url.path() == "/" && url.query().is_none();
    url.filter(is_https_origin).ok_or("expected https://HOST or https://HOST:PORT")
}
