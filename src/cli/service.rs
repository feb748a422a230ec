//! Where the package puts the service and its instances, and what the commands can tell from that.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::User;

pub(super) use crate::config::service::CONFIG;
use crate::config::service::{INSTANCE_CONFIGS, INSTANCE_SPOOLS};
use crate::error::Fatal;
use crate::sys::{group_name, user_name};
use crate::text::escape;

const INBOX: &str = "/var/spool/dropsolve/inbox";

/// The config of `dropsolve@NAME`.
pub(super) fn instance_config(name: &str) -> Result<PathBuf, Fatal> {
    let folders = Path::new(INSTANCE_CONFIGS).read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> =
        folders.map(|folder| escape(folder.file_name().as_encoded_bytes())).collect();
    names.sort();
    if !names.iter().any(|known| known == name) {
        let known = match names.is_empty() {
            true => "`systemctl enable --now dropsolve@NAME` sets one up".into(),
            false => format!("the instances are {}", names.join(", ")),
        };
        let name = escape(name.as_bytes());
        return Err(Fatal::Refused(format!("there is no instance `{name}`; {known}")));
    }
    let config = Path::new(INSTANCE_CONFIGS).join(name).join("config.toml");
    match config.try_exists() {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            Err(Fatal::Refused(format!(
                "cannot read the config of `{name}`: {error}; ask as root, or as a member of the group dropsolve-{name}"
            )))
        }
        _ => Ok(config),
    }
}

/// Logs a note if the service's config exists but is not in use. Someone who has just edited it may
/// assume that every command reads it.
pub(super) fn note_if_unused(source: Option<&Path>) {
    let Ok(service) = Path::new(CONFIG).canonicalize() else { return };
    let is_a_services = |source: &Path| {
        source.starts_with(INSTANCE_CONFIGS)
            || source.canonicalize().is_ok_and(|real| real == service)
    };
    if !source.is_some_and(is_a_services) {
        log::info!("the service's config is not in use here; to use it, add --config {CONFIG}");
    }
}

/// An environment error, if this is a service's inbox and its members cannot drop files. The daemon
/// itself goes on working, so it does not notice.
pub(super) fn lockout(inbox: &str) -> Option<String> {
    let instance =
        || inbox.strip_prefix(INSTANCE_SPOOLS)?.strip_prefix('/')?.strip_suffix("/inbox");
    let (unit, account) = match inbox {
        INBOX => ("dropsolve".into(), "dropsolve".into()),
        _ => instance().map(|name| (format!("dropsolve@{name}"), format!("dropsolve-{name}")))?,
    };
    let (found, user) = (Path::new(inbox).metadata().ok()?, User::from_name(&account).ok()??);
    // An administrator may have given the service's folder another group on purpose.
    let is_the_services = found.uid() == user.uid.as_raw() || found.gid() == user.gid.as_raw();
    let mode = found.mode() & 0o7777;
    let is_open = (is_the_services && mode & 0o030 == 0o030) || mode & 0o003 == 0o003;
    (!is_open).then(|| {
        let (owner, group) = (user_name(found.uid()), group_name(found.gid()));
        format!(
            "{inbox}: members cannot drop files: the inbox is now {owner}:{group} {mode:o}, as after \
             `rsync -a dir/ inbox/` by root; `systemctl restart {unit}` repairs it"
        )
    })
}
