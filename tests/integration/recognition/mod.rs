//! Which problem a file poses.

mod locations;
mod misreads;
mod programs;
mod rules;

use crate::harness::{Run, Site};

/// The site's config is named, so that its programs run.
fn solve(site: &Site, name: &str, content: impl AsRef<[u8]>) -> Run {
    site.write(name, content);
    let config = if site.exists("config.toml") { "--config config.toml" } else { "" };
    site.command(&format!("solve {config}")).arg(name).output().unwrap().into()
}
