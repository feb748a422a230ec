//! The results, as a Markdown table.

use std::time::Duration;

pub fn heading() {
    println!("| Work | dropsolve | Baseline | Ratio | Target |\n|---|---|---|---|---|");
}

/// dropsolve's time against a baseline's, with the highest ratio that meets the target.
pub fn compare(
    work: &str,
    ours: Duration,
    (baseline, theirs): (&str, Duration),
    target: Option<f64>,
) {
    let ratio = ours.div_duration_f64(theirs);
    let target = target.map(|target| judge(ratio, target, "×")).unwrap_or_default();
    println!("| {work} | {} | {baseline}: {} | {ratio:.2}× | {target} |", show(ours), show(theirs));
}

pub fn amount(work: &str, amount: f64, unit: &str, target: f64) {
    println!("| {work} | {amount:.1}{unit} | | | {} |", judge(amount, target, unit));
}

pub fn skipped(work: &str, why: &str) {
    println!("| {work} | skipped: {why} | | | |");
}

fn judge(value: f64, target: f64, unit: &str) -> String {
    format!("≤ {target}{unit}, {}", if value <= target { "met" } else { "**missed**" })
}

fn show(time: Duration) -> String {
    match time.as_secs_f64() * 1e3 {
        milliseconds @ ..10.0 => format!("{milliseconds:.2} ms"),
        milliseconds => format!("{milliseconds:.0} ms"),
    }
}
