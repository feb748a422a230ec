//! Where the package puts the configs and the folders of the service and its instances.

use std::path::{Path, PathBuf};

use crate::sys::real_path;

pub(crate) const CONFIG: &str = "/etc/dropsolve/config.toml";
const SPOOL: &str = "/var/spool/dropsolve";
/// The folders of the instances' configs and of their data. Each has a subfolder for each instance.
pub(crate) const INSTANCE_CONFIGS: &str = "/etc/dropsolve/instances";
pub(crate) const INSTANCE_SPOOLS: &str = "/var/spool/dropsolve-instances";

/// The folder of the service or instance whose config lies in `config_folder`.
pub(super) fn spool_of(config_folder: &Path) -> Option<PathBuf> {
    if Path::new(CONFIG).parent() == Some(config_folder) {
        return Some(SPOOL.into());
    }
    let instance = config_folder.strip_prefix(INSTANCE_CONFIGS).ok()?.iter().next()?;
    Some(Path::new(INSTANCE_SPOOLS).join(instance))
}

/// The config of the service or instance that has this outbox, if any does.
pub(crate) fn config_with_outbox(outbox: &Path) -> Option<PathBuf> {
    let (outbox, instances) = (real_path(outbox), Path::new(INSTANCE_CONFIGS).read_dir());
    let configs = instances.into_iter().flatten().flatten().map(|it| it.path().join("config.toml"));
    let has_it = |config: &PathBuf| {
        config
            .parent()
            .and_then(spool_of)
            .is_some_and(|spool| real_path(&spool.join("outbox")) == outbox)
    };
    configs.chain([CONFIG.into()]).find(has_it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_configs_of_the_package_have_a_spool() {
        for (folder, spool) in [
            ("/etc/dropsolve", Some("/var/spool/dropsolve")),
            ("/etc/dropsolve/instances/scans", Some("/var/spool/dropsolve-instances/scans")),
            ("/etc/dropsolve/instances", None),
            ("/home/ana/dropsolve", None),
        ] {
            assert_eq!(spool_of(Path::new(folder)), spool.map(PathBuf::from), "{folder}");
        }
    }
}
