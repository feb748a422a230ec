//! Metrics for the node exporter's textfile collector. The names are a public contract.

use std::path::Path;
use std::time::{Duration, SystemTime};

use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::{Status, unix_seconds};
use crate::text::spell_path;

const WAIT_BUCKETS: [f64; 12] =
    [0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0, 3600.0];

pub(super) struct Metrics {
    verdicts: Family<[(&'static str, String); 2], Counter>,
    read_bytes: Counter,
    arrival_to_result: Histogram,
}

impl Metrics {
    pub fn new() -> Self {
        let (verdicts, read_bytes) = Default::default();
        Self { verdicts, read_bytes, arrival_to_result: Histogram::new(WAIT_BUCKETS) }
    }

    pub fn record(&self, problem: &str, failed: bool, bytes_read: u64, waited: Duration) {
        self.verdicts_of(problem, failed).inc();
        self.read_bytes.inc_by(bytes_read);
        self.arrival_to_result.observe(waited.as_secs_f64());
    }

    /// Renders the metrics. Every series has an `outbox` label, which no two daemons share, because
    /// an exporter keeps only one of two equal series.
    pub fn to_text(&self, status: &Status, problems: &[&str], outbox: &Path) -> String {
        // A series starts at zero, so that its first result shows as an increase.
        for problem in problems {
            self.verdicts_of(problem, false);
            self.verdicts_of(problem, true);
        }
        let age = status
            .waiting
            .first()
            .map_or(0, |oldest| unix_seconds(SystemTime::now()).saturating_sub(oldest.since));
        let label = ("outbox".into(), spell_path(outbox).into());
        let mut registry = Registry::with_prefix_and_labels("dropsolve", [label].into_iter());
        let Self { verdicts, read_bytes, arrival_to_result } = self;
        registry.register(
            "verdicts",
            "Results published, by problem and outcome",
            verdicts.clone(),
        );
        registry.register(
            "read_bytes",
            "Bytes of input read for those results",
            read_bytes.clone(),
        );
        registry.register(
            "arrival_to_result_seconds",
            "Time from first sight of an input to its result",
            arrival_to_result.clone(),
        );
        for (name, help, value) in [
            ("waiting_files", "Inputs that are not done with yet", status.waiting_count as i64),
            ("oldest_waiting_age_seconds", "How long the oldest of them has waited", age as i64),
            ("faults", "Environment errors that are active", status.errors.len() as i64),
            ("paused", "1 from `dropsolve pause` until `dropsolve resume`", status.paused.into()),
        ] {
            registry.register(name, help, ConstGauge::new(value));
        }
        let dropped = ConstCounter::new(status.dropped_log_lines);
        registry.register("dropped_log_lines", "Log lines that nothing read", dropped);
        let mut text = String::new();
        encode(&mut text, &registry).expect("writing to a string cannot fail");
        text
    }

    fn verdicts_of(&self, problem: &str, failed: bool) -> Counter {
        let outcome = if failed { "failed" } else { "solved" };
        self.verdicts
            .get_or_create_owned(&[("problem", problem.into()), ("outcome", outcome.into())])
    }
}
