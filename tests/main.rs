//! The real binary against real servers. One test binary, so that it links once.

mod ci;
mod cli;
mod clients;
mod config;
mod database;
mod email;
mod http;
mod orders;
mod protocol;

use std::path::{Path, PathBuf};

const REVISIONS: [&str; 3] = ["2025-06-18", "2025-11-25", "2026-07-28"];

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}
