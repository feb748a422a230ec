//! The progress bar, shown on a terminal only.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressState, ProgressStyle};

use crate::error::Fatal;
use crate::threads::spawn;

pub(in crate::cli) struct Progress(pub(super) ProgressBar);

impl Progress {
    pub(super) fn start(bars: &MultiProgress) -> Self {
        if bars.is_hidden() {
            return Self(ProgressBar::hidden());
        }
        let style = style("{pos} files, {rate}, counting the rest");
        let bar = bars.add(ProgressBar::no_length().with_style(style));
        bar.enable_steady_tick(Duration::from_millis(100));
        Self(bar)
    }

    /// Counts the total on another thread. That takes a walk of its own, since the pass holds only
    /// a window of the tree.
    pub fn count(&self, walk: impl FnOnce() -> usize + Send + 'static) -> Result<(), Fatal> {
        let bar = self.0.clone();
        if !bar.is_hidden() {
            spawn("counter", move || {
                bar.set_length(walk() as u64);
                bar.set_style(style("{wide_bar} {pos}/{len} files, {rate}, {eta} left"));
            })?;
        }
        Ok(())
    }
}

fn style(template: &str) -> ProgressStyle {
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let rate = state.per_sec();
        _ = write!(out, "{rate:.*}/s", usize::from(rate < 10.0));
    };
    ProgressStyle::with_template(template).expect("the templates are valid").with_key("rate", rate)
}
