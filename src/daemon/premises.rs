//! The folders of one config, made and locked. All that can go wrong in a reload goes wrong here,
//! while the old settings still run.

use std::sync::{Arc, Mutex, PoisonError};

use crate::config::Config;
use crate::error::Fatal;
use crate::outbox::{Holder, Lock, Run};
use crate::sys::{Links, Tree, make_last_part};

pub(super) struct Premises {
    pub config: Config,
    pub outbox: Tree,
    pub lock: Arc<Mutex<Lock>>,
    pub run: Run,
}

impl Premises {
    /// `held` is the lock of the settings in force, which carries over if the outbox is the same.
    pub fn open(config: Config, held: Option<&Arc<Mutex<Lock>>>) -> Result<Self, Fatal> {
        make_last_part(&config.inbox).map_err(Fatal::at("make the inbox", &config.inbox))?;
        make_last_part(&config.outbox).map_err(Fatal::at("make the outbox", &config.outbox))?;
        let outbox = Tree::new(&config.outbox, Links::Refuse).pinned_to_device();
        let outbox = outbox.map_err(Fatal::at("open the outbox", &config.outbox))?;
        let still_guards = |lock: &&Arc<Mutex<Lock>>| {
            lock.lock().unwrap_or_else(PoisonError::into_inner).guards(&outbox).unwrap_or(false)
        };
        let lock = match held.filter(still_guards) {
            Some(lock) => Arc::clone(lock),
            None => Arc::new(Mutex::new(Lock::take(&outbox, Holder::Daemon)?)),
        };
        let run =
            Run::start(&config.outbox).map_err(Fatal::at("write to the outbox", &config.outbox))?;
        Ok(Self { config, outbox, lock, run })
    }
}
