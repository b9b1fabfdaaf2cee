//! `connectors.toml`: reading it, overriding it from the environment, and saying what is wrong.

mod interpolate;
mod postgres_url;
mod secret;
mod settings;
mod setup;

use std::fs::DirBuilder;
use std::net::IpAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use config::{Environment, FileFormat};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use secret::Secret;
pub(crate) use settings::AuditTarget;
pub use settings::{ServerSettings, StateLocation};
pub use setup::Setup;

use crate::tool::is_portable_name;
use crate::validate::{self, Fault, Names};
use crate::{Object, Prompt, schema};

pub(crate) const NAME_RULE: &str =
    "a name has up to 40 lower-case letters, digits and underscores, and begins with a letter";

/// A fault in the configuration. It names the file, the key and the mend, and never a value.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", file.display())]
pub struct ConfigError {
    file: PathBuf,
    problem: String,
}

/// The configuration, with `[server]` and `[prompts]` checked. Each connector checks its own part
/// when the [`Gateway`](crate::Gateway) is built.
pub struct Config {
    pub(crate) source: Source,
    pub(crate) server: ServerSettings,
    pub(crate) state: StateLocation,
    pub(crate) prompts: Vec<Prompt>,
    pub(crate) connectors: IndexMap<String, Object>,
}

#[derive(Deserialize, JsonSchema)]
struct Sections {
    #[serde(default)]
    server: Object,
    #[serde(default)]
    connectors: IndexMap<String, Object>,
    #[serde(default)]
    prompts: IndexMap<String, Prompt>,
}

impl Config {
    /// Reads `file`. Variables such as `TIELINE__SERVER__LISTEN` override its keys.
    pub fn load(file: &Path) -> Result<Self, ConfigError> {
        let source = Source::new(file);
        let text = std::fs::read_to_string(file).map_err(|error| {
            let mend = match error.kind() {
                io::ErrorKind::InvalidData => "Save it as UTF-8.",
                _ => "Name the configuration with --config or TIELINE_CONFIG.",
            };
            source.error(format!("cannot be read: {error}. {mend}"))
        })?;
        let tree = config::Config::builder()
            .add_source(config::File::from_str(&text, FileFormat::Toml))
            .add_source(Environment::with_prefix("TIELINE").separator("__"))
            .build()
            .and_then(config::Config::try_deserialize)
            .map_err(|error| source.error(without_quoted_lines(&error)))?;
        let sections: Sections = source.read("", tree)?;

        let mut server = Value::Object(sections.server);
        source.interpolate("server", &mut server)?;
        let mut server: ServerSettings = source.read("server", server)?;
        server.state_dir = source.folder.join(&server.state_dir);

        let url = server
            .state_url
            .as_ref()
            .map(|url| postgres_url::parse(url, &source.folder));
        let state = StateLocation {
            folder: server.state_dir.clone(),
            postgres: url
                .transpose()
                .map_err(|problem| source.key_error("server.state_url", problem))?,
        };

        let prompts = sections.prompts.into_iter();
        let prompts = prompts.map(|(name, prompt)| source.name_prompt(name, prompt));
        Ok(Self {
            prompts: prompts.collect::<Result<_, _>>()?,
            source,
            server,
            state,
            connectors: sections.connectors,
        })
    }
}

/// The TOML parser quotes the faulty line, which may hold a password.
fn without_quoted_lines(error: &config::ConfigError) -> String {
    let text = error.to_string();
    let is_quote = |line: &str| {
        let margin = |c: char| c.is_ascii_digit() || c == ' ';
        line.trim_start_matches(margin).starts_with('|')
    };
    let lines: Vec<&str> = text.lines().filter(|line| !is_quote(line)).collect();
    lines.join(": ")
}

/// The file that settings come from.
#[derive(Clone)]
pub(crate) struct Source {
    file: PathBuf,
    /// Where relative paths start.
    folder: PathBuf,
}

impl Source {
    fn new(file: &Path) -> Self {
        let absolute = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        Self {
            file: file.to_owned(),
            folder: absolute.parent().map(Path::to_owned).unwrap_or_default(),
        }
    }

    fn error(&self, problem: String) -> ConfigError {
        ConfigError {
            file: self.file.clone(),
            problem,
        }
    }

    /// `problem` continues a sentence that begins with the key.
    pub(crate) fn key_error(&self, key: &str, problem: impl fmt::Display) -> ConfigError {
        let key = key.trim_matches('.');
        let variable = format!("TIELINE__{}", key.replace('.', "__").to_uppercase());
        self.error(match std::env::var_os(&variable) {
            Some(_) => format!("`{key}` (set by {variable}) {problem}"),
            None => format!("`{key}` {problem}"),
        })
    }

    fn fault(&self, section: &str, fault: Fault) -> ConfigError {
        self.key_error(&format!("{section}.{}", fault.path), fault.problem)
    }

    fn read<T>(&self, section: &str, value: Value) -> Result<T, ConfigError>
    where
        T: DeserializeOwned + JsonSchema,
    {
        self.read_as::<T, T>(section, value)
    }

    /// Holds `value` to the schema of `Whole`, and reads the `Part` of it.
    fn read_as<Whole, Part>(&self, section: &str, mut value: Value) -> Result<Part, ConfigError>
    where
        Whole: JsonSchema,
        Part: DeserializeOwned,
    {
        validate::conform(&mut value, &schema::of_input::<Whole>(), Names::Exact)
            .and_then(|()| validate::read(value))
            .map_err(|fault| self.fault(section, fault))
    }

    /// Fills the variables in every string under `key`.
    fn interpolate(&self, key: &str, value: &mut Value) -> Result<(), ConfigError> {
        match value {
            Value::String(text) => {
                *text = interpolate::fill(text, &self.folder, &|name| std::env::var(name).ok())
                    .map_err(|problem| self.key_error(key, problem))?;
                Ok(())
            }
            Value::Array(items) => (items.iter_mut()).try_for_each(|it| self.interpolate(key, it)),
            Value::Object(fields) => (fields.iter_mut())
                .try_for_each(|(name, field)| self.interpolate(&format!("{key}.{name}"), field)),
            _ => Ok(()),
        }
    }

    fn name_prompt(&self, name: String, mut prompt: Prompt) -> Result<Prompt, ConfigError> {
        let key = format!("prompts.{name}");
        if !is_portable_name(&name) {
            return Err(self.key_error(&key, format!("needs another name: {NAME_RULE}.")));
        }
        if let Some(blank) = prompt.undeclared() {
            let problem = format!("uses {{{{{blank}}}}}. Add [{key}.arguments.{blank}].");
            return Err(self.key_error(&format!("{key}.text"), problem));
        }
        prompt.name = name;
        Ok(prompt)
    }
}

/// Creates a folder, and any above it, that only this user can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Whether the host of an address is this machine, so that what is sent there crosses no network.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback())
}
