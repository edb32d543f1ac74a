//! The flags that name the requester of a manifest.

use serde_json::json;

#[derive(clap::Args)]
#[command(next_help_heading = "Requester")]
pub struct ImpersonationArgs {
    /// Check as this user, for the exemptions of the policy's constraints [default: nobody is exempt]
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
    /// A group of that user; may be repeated
    #[arg(long = "as-group", value_name = "GROUP")]
    groups: Vec<String>,
}

impl ImpersonationArgs {
    /// The user name and the `userInfo` in JSON, with the groups that the API server adds. None without the flags.
    pub fn build_user_info(&self) -> Option<(&str, String)> {
        if self.user.is_none() && self.groups.is_empty() {
            return None;
        }
        let (username, mut groups) = (self.user.as_deref().unwrap_or_default(), self.groups.clone());
        if let Some((namespace, _)) =
            username.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'))
        {
            groups.extend(["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")]);
        }
        groups.push("system:authenticated".to_owned());
        Some((username, json!({"username": username, "groups": groups}).to_string()))
    }
}
