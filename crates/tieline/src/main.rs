//! The `tieline` command.

mod approvals;
mod commands;
#[cfg(feature = "demo")]
mod demo;
mod render;

use std::net::SocketAddr;
use std::path::PathBuf;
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

async fn run(cli: Cli) -> Result<ExitCode> {
    #[cfg(feature = "demo")]
    if let Command::Demo { serve } = cli.command {
        return demo::run(serve).await;
    }
    let gateway = load(&cli.config)?;
    let is_serving = matches!(cli.command, Command::Serve { .. });
    let ended = tokio::select! {
        biased;
        signal = interrupted() => signal.map(|()| if is_serving { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
        ended = run_on(&gateway, cli.command) => ended,
    };
    gateway.finish().await;
    ended
}

async fn run_on(gateway: &Arc<Gateway>, command: Command) -> Result<ExitCode> {
    match command {
        Command::Serve { http } => commands::serve(Arc::clone(gateway), http).await,
        Command::Check { offline } => commands::check(gateway, offline).await,
        Command::Tools { json } => commands::tools(gateway, json),
        Command::Call {
            tool,
            arguments,
            json,
        } => commands::call(gateway, &tool, &arguments, json).await,
        Command::Grants { connector, role } => {
            commands::grants(gateway, connector.as_deref(), &role).await
        }
        Command::Approvals { command } => approvals::run(gateway, command).await,
        #[cfg(feature = "demo")]
        Command::Demo { .. } => unreachable!("the demo makes a gateway of its own"),
    }
}

fn load(config: &std::path::Path) -> Result<Arc<Gateway>> {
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
