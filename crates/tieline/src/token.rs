//! `tieline token`.

use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use clap::Subcommand;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tieline_core::Token;

use crate::print;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print a new token once, and the configuration lines with its hash
    New {
        /// Who holds it, as the audit log will say
        name: String,
        /// A role that it has; repeat it for more
        #[arg(long = "role", value_name = "ROLE", value_delimiter = ',')]
        roles: Vec<String>,
        /// After how many days it expires
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
        days: Option<u16>,
        /// The address that the recipient `me` stands for
        #[arg(long, value_name = "ADDRESS")]
        email: Option<String>,
        /// Make it an operator's, for the console and nothing else
        #[arg(long)]
        operator: bool,
    },
}

/// 256 random bits, so a fast hash is enough. The prefix lets secret scanners find it.
pub(crate) fn generate() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no random bytes: {error}"))?;
    Ok(format!("tieline_{}", URL_SAFE_NO_PAD.encode(bytes)))
}

pub(crate) fn run(
    Command::New {
        name,
        roles,
        days,
        email,
        operator,
    }: Command,
) -> Result<ExitCode> {
    ensure!(Token::is_valid_name(&name), "{}", Token::NAME_RULE);
    let token = generate()?;
    let section = if operator {
        "console.operators"
    } else {
        "auth.tokens"
    };
    let mut lines = vec![
        format!("[{section}.{name}]"),
        format!("sha256 = \"{}\"", Token::hash(&token)),
    ];
    lines.push(match roles.is_empty() && !operator {
        true => "roles = []  # name at least one of your [roles]".into(),
        false => format!("roles = {}", json!(roles)),
    });
    let expiry =
        days.map(|days| Timestamp::now() + SignedDuration::from_hours(24 * i64::from(days)));
    lines.extend(
        expiry.map(|moment| format!("expires = \"{}\"", moment.strftime("%Y-%m-%dT%H:%MZ"))),
    );
    lines.extend(email.map(|email| format!("email = {}", json!(email))));
    print(format_args!(
        "The token, which is shown this once and stored nowhere:\n\n{token}\n\n\
         Add this to the configuration, and restart the server or send it SIGHUP:\n\n{}",
        lines.join("\n")
    ))
}
