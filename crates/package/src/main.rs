//! Builds a binary with only the connectors of a team's configuration, and archives the two.

mod team;

use std::collections::BTreeSet;
use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::team::{Team, fields};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const SCHEMA: &str = include_str!("../../../connectors.schema.json");

/// Builds a binary with only the connectors of a team's configuration, and archives the two.
#[derive(Parser)]
#[command(bin_name = "scripts/package")]
struct Options {
    /// The team's configuration. The archive takes its name
    config: PathBuf,
    /// Where the archive goes
    #[arg(long, default_value = "dist", value_name = "FOLDER")]
    out: PathBuf,
    /// Archive this binary instead of building one, such as yours with private connectors
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

fn main() -> Result<()> {
    let Options {
        config,
        out,
        binary,
    } = Options::parse();
    let named = || config.display().to_string();
    let team =
        Team::parse(&fs::read_to_string(&config).with_context(named)?).with_context(named)?;
    let holds = |schema: &str| {
        let schema: Value = serde_json::from_str(schema)?;
        team.ensure_no_secret(&schema)?;
        Ok::<_, anyhow::Error>(schema)
    };
    let built_in = holds(SCHEMA).with_context(named)?;
    let binary = match binary {
        Some(binary) => binary,
        None => {
            ensure_has(&built_in, &team.types()).with_context(named)?;
            build(&team.types())?
        }
    };
    let schema = holds(&output(Command::new(&binary).arg("schema"))?).with_context(named)?;
    ensure_has(&schema, &team.types()).with_context(named)?;
    validate(&binary, &config)?;
    println!("{}", archive(&binary, &config, &out)?.display());
    Ok(())
}

fn ensure_has(schema: &Value, wanted: &BTreeSet<String>) -> Result<()> {
    ensure!(!wanted.is_empty(), "no connector is enabled");
    let types = fields(schema).filter(|(name, _)| *name == "type");
    let known = BTreeSet::from_iter(types.filter_map(|(_, it)| it["const"].as_str()));
    match wanted.iter().find(|it| !known.contains(it.as_str())) {
        Some(missing) => bail!(
            "there is no connector of the type `{missing}`, only {}. For a private one, pass --binary",
            Vec::from_iter(known).join(", ")
        ),
        None => Ok(()),
    }
}

/// In a folder of its own, so that `target/release` stays the full build.
fn build(features: &BTreeSet<String>) -> Result<PathBuf> {
    let target = Path::new(CHECKOUT).join("target/package");
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .current_dir(CHECKOUT)
        .args([
            "build",
            "--release",
            "--locked",
            "--package",
            "tieline",
            "--no-default-features",
        ])
        .args(features.iter().flat_map(|feature| ["--features", feature]))
        .arg("--target-dir")
        .arg(&target);
    output(&mut cargo)?;
    Ok(target.join("release/tieline"))
}

/// The machine that packages need not hold the team's secrets. Without them, this is left to later.
fn validate(binary: &Path, config: &Path) -> Result<()> {
    let checked = Command::new(binary)
        .args(["check", "--offline", "--config"])
        .arg(config)
        .output()?;
    let said = String::from_utf8_lossy(&checked.stderr);
    let said = said.trim().trim_start_matches("error: ");
    if said.contains("needs the variable") || said.contains("needs the file") {
        eprintln!(
            "The configuration was not validated, so run `tieline check` where it is unpacked: {said}"
        );
    } else {
        ensure!(checked.status.success(), "{said}");
    }
    Ok(())
}

fn archive(binary: &Path, config: &Path, out: &Path) -> Result<PathBuf> {
    let team = config.file_stem().unwrap_or_default().to_string_lossy();
    let version = output(Command::new(binary).arg("--version"))?;
    let version = version.split_whitespace().nth(1).unwrap_or_default();
    let name = format!("tieline-{team}-{version}-{ARCH}-{OS}");

    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join(&name);
    fs::create_dir(&folder)?;
    let mut sums = String::new();
    for (from, to) in [
        (binary, "tieline"),
        (config, "connectors.toml"),
        (&Path::new(CHECKOUT).join("LICENSE-MIT"), "LICENSE-MIT"),
        (
            &Path::new(CHECKOUT).join("LICENSE-APACHE"),
            "LICENSE-APACHE",
        ),
    ] {
        fs::copy(from, folder.join(to))?;
        sums += &checksum(&folder, to)?;
    }
    fs::write(folder.join("SHA256SUMS"), sums)?;

    fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    let file = format!("{name}.tar.gz");
    let archive = std::path::absolute(out.join(&file))?;
    output(
        Command::new("tar")
            .arg("-czf")
            .arg(&archive)
            .arg("-C")
            .arg(scratch.path())
            .arg(&name),
    )?;
    fs::write(
        archive.with_added_extension("sha256"),
        checksum(out, &file)?,
    )?;
    Ok(archive)
}

/// A line that `sha256sum --check` reads.
fn checksum(folder: &Path, file: &str) -> Result<String> {
    Ok(format!(
        "{:x}  {file}\n",
        Sha256::digest(fs::read(folder.join(file))?)
    ))
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let ended = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(ended.status.success(), "{program} failed");
    Ok(String::from_utf8(ended.stdout)?)
}
