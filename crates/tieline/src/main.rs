//! The `tieline` command.

mod approvals;
mod commands;
#[cfg(feature = "demo")]
mod demo;
mod render;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tieline_core::config::Config;
use tieline_core::{Gateway, Kind};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The connectors in this binary.
const KINDS: &[Kind] = &[
    #[cfg(feature = "database")]
    tieline_database::KIND,
    #[cfg(feature = "email")]
    tieline_email::KIND,
    #[cfg(feature = "orders")]
    tieline_orders::KIND,
    #[cfg(feature = "ci")]
    tieline_ci::KIND,
];

/// One MCP server that gives AI assistants governed access to a company's own systems.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The configuration file
    #[arg(
        long,
        global = true,
        env = "TIELINE_CONFIG",
        default_value = "connectors.toml",
        value_name = "PATH"
    )]
    config: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP on standard input and output, or over HTTP
    Serve {
        /// Serve Streamable HTTP at /mcp, on ADDR or else on `server.listen`
        #[arg(long, value_name = "ADDR")]
        http: Option<Option<SocketAddr>>,
    },
    /// Validate the configuration, then reach each backend
    Check {
        /// Reach no backend
        #[arg(long)]
        offline: bool,
    },
    /// List the tools
    Tools {
        /// Print them as JSON, with their schemas
        #[arg(long)]
        json: bool,
    },
    /// Run a tool, with no model involved
    Call {
        tool: String,
        /// A JSON object, or - to read one from standard input
        #[arg(default_value = "{}")]
        arguments: String,
        /// Print the result as one line of JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the SQL for a least-privilege role that matches the policy
    Grants {
        /// Needed if there is more than one database connector
        connector: Option<String>,
        /// The role's name
        #[arg(long, default_value = "tieline")]
        role: String,
    },
    /// Decide on held actions, such as mail that needs approval
    Approvals {
        #[command(subcommand)]
        command: Option<approvals::Command>,
    },
    /// Print the lines of a build log that explain its failure. Needs no configuration
    #[cfg(feature = "ci")]
    ExplainLog {
        /// The log, or - for standard input
        file: PathBuf,
        /// The size of the excerpt
        #[arg(long, value_name = "N", default_value_t = tieline_ci::DEFAULT_EXCERPT_BYTES)]
        max_bytes: usize,
    },
    /// Take a tour on a private Postgres that holds a sample shop
    #[cfg(feature = "demo")]
    Demo {
        /// Keep serving after the tour, as on a terminal
        #[arg(long)]
        serve: bool,
    },
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging();
    let ended = tokio::runtime::Runtime::new()
        .map_err(Into::into)
        .and_then(|runtime| {
            let ended = runtime.block_on(run(cli));
            // Drops the calls that are still running, which stops their work and writes their audit
            // lines. It does not wait for the thread that reads standard input.
            runtime.shutdown_timeout(Duration::from_millis(200));
            ended
        });
    ended.unwrap_or_else(|error| {
        let is_closed_pipe = |it: &std::io::Error| it.kind() == std::io::ErrorKind::BrokenPipe;
        if !error.downcast_ref().is_some_and(is_closed_pipe) {
            eprintln!("error: {error:#}");
        }
        ExitCode::FAILURE
    })
}

async fn run(Cli { config, command }: Cli) -> Result<ExitCode> {
    match command {
        Command::Serve { http } => {
            on_gateway(&config, ExitCode::SUCCESS, async |it| {
                commands::serve(Arc::clone(it), http).await
            })
            .await
        }
        Command::Check { offline } => {
            briefly(&config, async |it| commands::check(it, offline).await).await
        }
        Command::Tools { json } => commands::tools(&*load(&config)?, json),
        Command::Call {
            tool,
            arguments,
            json,
        } => {
            briefly(&config, async |it| {
                commands::call(it, &tool, &arguments, json).await
            })
            .await
        }
        Command::Grants { connector, role } => {
            briefly(&config, async |it| {
                commands::grants(it, connector.as_deref(), &role).await
            })
            .await
        }
        Command::Approvals { command } => {
            briefly(&config, async |it| approvals::run(it, command).await).await
        }
        #[cfg(feature = "ci")]
        Command::ExplainLog { file, max_bytes } => commands::explain_log(&file, max_bytes),
        #[cfg(feature = "demo")]
        Command::Demo { serve } => demo::run(serve).await,
    }
}

/// For a command that ends by itself, so that a signal is a failure.
async fn briefly(
    config: &Path,
    work: impl AsyncFnOnce(&Arc<Gateway>) -> Result<ExitCode>,
) -> Result<ExitCode> {
    on_gateway(config, ExitCode::FAILURE, work).await
}

/// Runs `work` until it ends or a signal comes, and then waits for what must not be cut short.
async fn on_gateway(
    config: &Path,
    on_signal: ExitCode,
    work: impl AsyncFnOnce(&Arc<Gateway>) -> Result<ExitCode>,
) -> Result<ExitCode> {
    let gateway = load(config)?;
    let ended = tokio::select! {
        biased;
        signal = interrupted() => signal.map(|()| on_signal),
        ended = work(&gateway) => ended,
    };
    gateway.finish().await;
    ended
}

fn load(config: &Path) -> Result<Arc<Gateway>> {
    Ok(Arc::new(Gateway::new(Config::load(config)?, KINDS)?))
}

/// Ends at Ctrl-C or SIGTERM.
async fn interrupted() -> Result<()> {
    let mut terminated = signal(SignalKind::terminate())?;
    tokio::select! {
        _ = terminated.recv() => Ok(()),
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
    }
}

/// To standard error, since standard output may be the protocol's. Libraries stay silent: their
/// messages can hold queries, rows and addresses.
fn start_logging() {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false);
    let ours = Targets::new().with_target("tieline", tracing::Level::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
}
