//! Progress on standard error: bars on a terminal, and now and then a line in a log.

use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use sortal::{Meter, Progress, Unit};

use crate::screen::printable;

const LOG_EVERY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Bars(MultiProgress);

struct Bar {
    bar: ProgressBar,
    unit: Unit,
    /// When a line was last logged, if standard error is not a terminal.
    logged: Option<Mutex<Instant>>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are constant").progress_chars("=> ")
}

impl Progress for Bars {
    fn begin(&self, stage: &str, unit: Unit) -> Box<dyn Meter> {
        let bar =
            ProgressBar::no_length().with_style(style("{msg} {spinner} {elapsed}")).with_message(printable(stage));
        let bar = self.0.add(bar.with_finish(ProgressFinish::AndClear));
        let is_terminal = std::io::stderr().is_terminal();
        if is_terminal {
            bar.enable_steady_tick(Duration::from_millis(150));
        }
        Box::new(Bar { bar, unit, logged: (!is_terminal).then(|| Mutex::new(Instant::now())) })
    }
}

impl Meter for Bar {
    fn set_total(&self, total: u64) {
        if total > 0 && self.bar.length() != Some(total) {
            let amount = if self.unit == Unit::Bytes { "{bytes}/{total_bytes}" } else { "{human_pos}/{human_len}" };
            self.bar.set_length(total);
            self.bar.set_style(style(&format!("{{msg}} [{{bar:28}}] {amount}, {{eta}} left{{prefix}}")));
        }
    }

    fn remark(&self, text: &str) {
        self.bar.set_prefix(format!("; {text}"));
    }

    fn advance(&self, amount: u64) {
        self.bar.inc(amount);
        let Some(Ok(mut logged)) = self.logged.as_ref().map(Mutex::try_lock) else { return };
        if let Some(total) = self.bar.length().filter(|_| logged.elapsed() >= LOG_EVERY) {
            *logged = Instant::now();
            let done = 100 * self.bar.position() / total;
            let left = HumanDuration(self.bar.eta());
            drop(writeln!(
                std::io::stderr(),
                "{}: {done}%, about {left} left{}",
                self.bar.message(),
                self.bar.prefix()
            ));
        }
    }
}
