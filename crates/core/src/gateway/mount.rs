//! Builds a gateway from a configuration.

use std::sync::Arc;

use indexmap::IndexMap;
use tokio_util::task::TaskTracker;

use super::limits::Limits;
use super::{Gateway, Mounted};
use crate::audit::AuditLog;
use crate::call::Shared;
use crate::config::{Config, ConfigError, NAME_RULE, Setup};
use crate::tool::is_portable_name;
use crate::{Kind, suggest};

impl Gateway {
    /// Builds each enabled connector from the `kinds` that this binary holds. Reaches no backend.
    pub fn new(config: Config, kinds: &[Kind]) -> Result<Self, ConfigError> {
        let mut gateway = Self {
            limits: Limits::new(&config.server),
            shared: Arc::new(Shared {
                max_result_bytes: config.server.max_result_bytes,
                audit: AuditLog::new(&config.server),
                unstoppable: TaskTracker::new(),
            }),
            settings: config.server,
            connectors: Vec::new(),
            tools: IndexMap::new(),
            prompts: IndexMap::new(),
        };
        let mut setups = Vec::new();
        for (name, section) in config.connectors {
            if let Some(setup) = Setup::new(&config.source, &config.state, &name, section)? {
                setups.push((kind_of(&setup, kinds)?, setup));
            }
        }
        setups.sort_by_key(|(kind, _)| kind.uses_others);
        for (kind, mut setup) in setups {
            let built = gateway.connectors.iter();
            setup.others = built
                .map(|it| (it.name.clone(), Arc::clone(&it.connector)))
                .collect();
            gateway.mount(&mut setup, kind)?;
        }
        // The operator's prompt replaces a connector's of the same name.
        let prompts = config.prompts.into_iter();
        (gateway.prompts).extend(prompts.map(|prompt| (prompt.name.clone(), prompt)));
        Ok(gateway)
    }

    fn mount(&mut self, setup: &mut Setup, kind: Kind) -> Result<(), ConfigError> {
        let connector = (kind.build)(setup)?;
        let mounted = Arc::new(Mounted {
            name: setup.name().to_owned(),
            timeout: setup.timeout(),
            resources: Arc::clone(&connector).resources(),
            connector,
        });
        for mut tool in Arc::clone(&mounted.connector).tools() {
            let name = setup.tool_name(&tool.name);
            if !is_portable_name(&name) {
                return Err(setup.error(
                    "",
                    format!("would offer the tool `{name}`, but {NAME_RULE}."),
                ));
            }
            if let Some((other, _)) = self.tools.get(&name) {
                let mend = match Arc::ptr_eq(other, &mounted) {
                    true => "twice. Rename one of them.".to_owned(),
                    false => format!("as `{}` does. Give one of them a `prefix`.", other.name),
                };
                return Err(setup.error("", format!("offers the tool `{name}` {mend}")));
            }
            tool.name.clone_from(&name);
            self.tools.insert(name, (Arc::clone(&mounted), tool));
        }
        for mut prompt in mounted.connector.prompts() {
            prompt.name = setup.tool_name(&prompt.name);
            self.prompts.insert(prompt.name.clone(), prompt);
        }
        self.connectors.push(mounted);
        Ok(())
    }
}

fn kind_of(setup: &Setup, kinds: &[Kind]) -> Result<Kind, ConfigError> {
    let wanted = setup.kind();
    let kind = kinds.iter().find(|it| it.name.eq_ignore_ascii_case(wanted));
    kind.copied().ok_or_else(|| {
        let names: Vec<&str> = kinds.iter().map(Kind::name).collect();
        let mend = suggest::did_you_mean(wanted, names.iter().copied());
        let mend = mend.unwrap_or("Use a binary that has it, or set `enabled = false`.".into());
        let held = if names.is_empty() {
            "none".into()
        } else {
            names.join(", ")
        };
        setup.error(
            "type",
            format!("is `{wanted}`, which this binary lacks (it has: {held}). {mend}"),
        )
    })
}
