//! What decides a program's answers, apart from its input.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use xxhash_rust::xxh3::Xxh3Default;

use super::Program;
use crate::sys::{EntryKind, Stat};

impl Program {
    /// A hash of the settings. It is stored with results, so it must stay the same in every release.
    pub fn settings_hash(&self) -> u64 {
        let mut hash = Xxh3Default::new();
        for text in self.arguments.iter().map(Path::new).chain([&*self.folder]) {
            hash.update(text.as_os_str().as_encoded_bytes());
            hash.update(b"\0");
        }
        hash.update(&self.timeout.as_nanos().to_le_bytes());
        hash.update(&self.max_output.to_le_bytes());
        hash.update(&[self.input as u8, self.output as u8]);
        hash.digest()
    }

    pub fn note_files(&self) {
        self.files_at_load.get_or_init(|| self.files_hash());
    }

    /// A hash of the versions of the files that the command names.
    pub fn files_hash(&self) -> u64 {
        let mut hash = Xxh3Default::new();
        self.files().for_each(|(_, stat)| hash.update(&stat.portable_version().to_le_bytes()));
        hash.digest()
    }

    /// When the config file or a file that the command names last changed. A link on the way to a
    /// file counts too. `None` if the program is not from a config file.
    pub fn last_change(&self) -> Option<SystemTime> {
        let with_links = |(path, file): (PathBuf, Stat)| {
            let steps = path.ancestors().filter_map(|step| Stat::of_entry(step).ok());
            let links = steps.filter(|step| step.kind() == EntryKind::Link);
            links.chain([file]).map(|stat| stat.last_touched()).max()
        };
        self.files().filter_map(with_links).chain([self.configured?]).max()
    }

    /// The arguments that are files, and the program as `PATH` finds it.
    fn files(&self) -> impl Iterator<Item = (PathBuf, Stat)> {
        let if_file =
            |path: PathBuf| Stat::at(&path).ok().filter(Stat::is_file).map(|stat| (path, stat));
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let on_path = std::env::split_paths(&search_path)
            .filter_map(|folder| if_file(self.folder.join(folder).join(self.executable())))
            .find(|(_, stat)| stat.is_executable());
        self.arguments
            .iter()
            .map(|argument| self.folder.join(argument))
            .filter_map(if_file)
            .chain(on_path)
    }
}
