//! Dates as features: how late they are, and where they fall in the year, month, week and day.

use std::f64::consts::TAU;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Entries;
use super::numbers::Scaler;
use crate::data::date::{DAY, moment};
use crate::split::{Targets, in_order};

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Cycle {
    Year,
    Month,
    Week,
    Day,
}

impl Cycle {
    /// The month, the day of the month, the weekday from 1, or the hour.
    fn place(self, seconds: f64) -> f64 {
        match self {
            Self::Year => moment(seconds).month().into(),
            Self::Month => moment(seconds).day().into(),
            Self::Week => moment(seconds).weekday().to_monday_one_offset().into(),
            Self::Day => seconds.rem_euclid(DAY) / 3600.0,
        }
    }

    /// How many days the training rows must span, so that no place in the cycle is new later.
    fn least_span(self) -> f64 {
        match self {
            Self::Year => 350.0,
            Self::Month => 60.0,
            Self::Week => 6.0,
            Self::Day => 0.0,
        }
    }

    /// Whether the classes favour the same places of the cycle in different periods. Otherwise a place only tells neighbours in time apart.
    fn has_lasting_effect(self, dates: &[f64], rows: &[usize], targets: &Targets) -> bool {
        const PERIODS: usize = 6;
        const SAMPLE_ROWS: usize = 30_000;
        let known: Vec<usize> = in_order(&targets.times).into_iter().filter(|&at| !dates[rows[at]].is_nan()).collect();
        let sample = crate::stats::neighbours::spread(&known, SAMPLE_ROWS);
        // For each place and class: the rows in each period beyond what the period's shares give.
        let mut excess: BTreeMap<(usize, u32), [f64; PERIODS]> = BTreeMap::new();
        for (period, own) in sample.chunks(sample.len().div_ceil(PERIODS).max(1)).enumerate() {
            let mut places: BTreeMap<usize, f64> = BTreeMap::new();
            let mut classes: BTreeMap<u32, f64> = BTreeMap::new();
            for &at in own {
                let (place, label) = (self.place(dates[rows[at]]) as usize, targets.labels[at]);
                *places.entry(place).or_default() += 1.0;
                *classes.entry(label).or_default() += 1.0 / own.len() as f64;
                excess.entry((place, label)).or_default()[period] += 1.0;
            }
            for (&place, size) in &places {
                classes
                    .iter()
                    .for_each(|(&label, share)| excess.entry((place, label)).or_default()[period] -= size * share);
            }
        }
        let products =
            || excess.values().flat_map(|own| (0..PERIODS).flat_map(move |a| (0..a).map(move |b| own[a] * own[b])));
        // Of two classes each product comes twice, so this is 2.5 standard errors.
        products().sum::<f64>() > 3.5 * products().map(|product| product * product).sum::<f64>().sqrt()
    }

    fn names(self, is_scaled: bool) -> Vec<String> {
        let name = ["month", "day of the month", "weekday", "hour"][self as usize];
        match self {
            Self::Year | Self::Day if is_scaled => vec![format!("{name}, sine"), format!("{name}, cosine")],
            Self::Week if is_scaled => WEEKDAYS.map(String::from).into(),
            _ => vec![name.into()],
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Calendar {
    /// The first and last training date. A trend is not carried beyond them.
    range: [f64; 2],
    /// Absent where the features stay as they are, with NaN for a missing value.
    scaler: Option<Scaler>,
    cycles: Vec<Cycle>,
    /// Whether the dates follow the order of the rows in time. None comes again, so only cycles with a lasting effect count.
    #[serde(default)]
    is_clock: bool,
}

impl Calendar {
    pub fn fit(dates: &[f64], rows: &[usize], targets: &Targets, is_scaled: bool) -> Self {
        let is_clock = targets.is_tracked_by(|position| dates[rows[position]]);
        let known = || rows.iter().map(|&row| dates[row]).filter(|date| !date.is_nan());
        let range = [f64::min, f64::max].map(|further| known().reduce(further).unwrap_or(0.0));
        let is_telling = |cycle: &Cycle| {
            let first = cycle.place(range[0]);
            let varies =
                range[1] - range[0] >= cycle.least_span() * DAY && known().any(|date| cycle.place(date) != first);
            varies && (!is_clock || cycle.has_lasting_effect(dates, rows, targets))
        };
        Self {
            range,
            is_clock,
            scaler: is_scaled.then(|| Scaler::fit(dates, rows, &targets.weights)),
            cycles: [Cycle::Year, Cycle::Month, Cycle::Week, Cycle::Day].into_iter().filter(is_telling).collect(),
        }
    }

    pub fn names(&self) -> Vec<String> {
        let time = match &self.scaler {
            _ if self.is_clock => Vec::new(),
            Some(scaler) => ["time", "missing"].into_iter().take(scaler.width()).map(String::from).collect(),
            None => vec![format!("days since {}", moment(self.range[0]).date())],
        };
        time.into_iter().chain(self.cycles.iter().flat_map(|cycle| cycle.names(self.scaler.is_some()))).collect()
    }

    pub fn encode(&self, date: f64, entries: &mut Entries) {
        let held = if date.is_nan() { date } else { date.max(self.range[0]).min(self.range[1]) };
        let Some(scaler) = &self.scaler else {
            let places = self.cycles.iter().map(|cycle| if date.is_nan() { date } else { cycle.place(date) });
            let days = ((held - self.range[0]) / DAY).clamp(-1e9, 1e9);
            return entries.extend(
                (!self.is_clock).then_some(days).into_iter().chain(places).map(|value| value as f32).enumerate(),
            );
        };
        let mut next = 0;
        if !self.is_clock {
            entries.extend(scaler.feature(held));
            next = scaler.width();
        }
        for cycle in self.cycles.iter().filter(|_| !date.is_nan()) {
            let place = cycle.place(date);
            let circle = |length: f64| <[f64; 2]>::from((TAU * place / length).sin_cos()).to_vec();
            let values = match cycle {
                Cycle::Year => circle(12.0),
                Cycle::Day => circle(24.0),
                Cycle::Month => vec![(place - 16.0) / 9.0],
                Cycle::Week => (1..=7).map(|weekday| f64::from(f64::from(weekday) == place)).collect(),
            };
            entries.extend((next..).zip(values.iter().map(|&value| value as f32)));
            next += values.len();
        }
    }
}
