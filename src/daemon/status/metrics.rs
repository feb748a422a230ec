//! Metrics for the node exporter's textfile collector. The names are a public contract.

use std::time::{Duration, SystemTime};

use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::{Status, unix_seconds};

const WAIT_BUCKETS: [f64; 12] =
    [0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0, 3600.0];

pub(super) struct Metrics {
    registry: Registry,
    /// Problem names hold no character that a label would need escaped.
    verdicts: Family<[(&'static str, String); 2], Counter>,
    read_bytes: Counter,
    arrival_to_result: Histogram,
    waiting: Gauge,
    oldest_waiting: Gauge,
    errors: Gauge,
    dropped_log_lines: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("dropsolve"),
            verdicts: Family::default(),
            read_bytes: Counter::default(),
            arrival_to_result: Histogram::new(WAIT_BUCKETS),
            waiting: Gauge::default(),
            oldest_waiting: Gauge::default(),
            errors: Gauge::default(),
            dropped_log_lines: Counter::default(),
        };
        let Self {
            registry,
            verdicts,
            read_bytes,
            arrival_to_result,
            waiting,
            oldest_waiting,
            errors,
            dropped_log_lines,
        } = &mut metrics;
        registry.register(
            "verdicts",
            "Verdicts published, by problem and outcome",
            verdicts.clone(),
        );
        registry.register(
            "read_bytes",
            "Bytes of input read for those verdicts",
            read_bytes.clone(),
        );
        registry.register(
            "arrival_to_result_seconds",
            "Time from first sight of an input to its verdict",
            arrival_to_result.clone(),
        );
        registry.register("waiting_files", "Inputs that are not done with yet", waiting.clone());
        registry.register(
            "oldest_waiting_age_seconds",
            "How long the oldest of them has waited",
            oldest_waiting.clone(),
        );
        registry.register("faults", "Environment errors that are active", errors.clone());
        registry.register(
            "dropped_log_lines",
            "Log lines that nothing read",
            dropped_log_lines.clone(),
        );
        metrics
    }

    pub fn record(&self, problem: &str, failed: bool, bytes_read: u64, waited: Duration) {
        self.verdicts_of(problem, failed).inc();
        self.read_bytes.inc_by(bytes_read);
        self.arrival_to_result.observe(waited.as_secs_f64());
    }

    pub fn to_text(&self, status: &Status, problems: &[&str]) -> String {
        // A series starts at zero, so that its first verdict shows as an increase.
        for problem in problems {
            self.verdicts_of(problem, false);
            self.verdicts_of(problem, true);
        }
        let age = status
            .waiting
            .first()
            .map_or(0, |oldest| unix_seconds(SystemTime::now()).saturating_sub(oldest.since));
        self.waiting.set(status.waiting_count as i64);
        self.oldest_waiting.set(age as i64);
        self.errors.set(status.errors.len() as i64);
        self.dropped_log_lines.inc_by(status.dropped_log_lines - self.dropped_log_lines.get());
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }

    fn verdicts_of(&self, problem: &str, failed: bool) -> Counter {
        let outcome = if failed { "failed" } else { "solved" };
        self.verdicts
            .get_or_create_owned(&[("problem", problem.into()), ("outcome", outcome.into())])
    }
}
