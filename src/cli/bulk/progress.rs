//! The progress bar, shown on a terminal only.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressState, ProgressStyle};

use crate::batch::Selection;
use crate::error::{Fatal, spawn};

pub(super) fn start(bars: &MultiProgress, selection: &Selection) -> Result<ProgressBar, Fatal> {
    if bars.is_hidden() {
        return Ok(ProgressBar::hidden());
    }
    let bar = bars
        .add(ProgressBar::no_length().with_style(style("{pos} files, {rate}, counting the rest")));
    bar.enable_steady_tick(Duration::from_millis(100));
    // The pass holds only a window of the tree, so the total takes a walk of its own.
    spawn("counter", {
        let (bar, selection) = (bar.clone(), selection.clone());
        move || {
            bar.set_length(selection.walk().count() as u64);
            bar.set_style(style("{wide_bar} {pos}/{len} files, {rate}, {eta} left"));
        }
    })?;
    Ok(bar)
}

fn style(template: &str) -> ProgressStyle {
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let rate = state.per_sec();
        _ = write!(out, "{rate:.*}/s", usize::from(rate < 10.0));
    };
    ProgressStyle::with_template(template).expect("the templates are valid").with_key("rate", rate)
}
