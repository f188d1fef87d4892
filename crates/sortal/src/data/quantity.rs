//! Numbers with a unit, such as `36.7 mm`, and durations.

use jiff::{Span, SpanRelativeTo};

use super::cell::{self, DecimalMark};
use super::date::DAY;

/// The number and the unit of a cell that has both.
pub fn with_unit(cell: &str, mark: DecimalMark) -> Option<(f64, &str)> {
    const MAX_UNIT_BYTES: usize = 12;
    let (number, unit) = cell.split_at(cell.find(|sign: char| sign.is_alphabetic() || "°‰\"/".contains(sign))?);
    let is_unit = unit.len() <= MAX_UNIT_BYTES
        && unit.matches(' ').count() <= 1
        && !unit.contains(',')
        && unit.contains(|sign: char| !sign.is_ascii_digit() && sign != '/');
    Some((cell::number(Some(number.trim_end()).filter(|_| is_unit)?, mark)?, unit))
}

/// The seconds in `0 days 01:04:21`, `26:00:05`, `PT1H4M` or `1h 4m`. Months and years have no fixed length.
pub fn duration(cell: &str) -> Option<f64> {
    const MAX_BYTES: usize = 60;
    if cell.len() > MAX_BYTES || !(cell.contains(':') || cell.ends_with(char::is_alphabetic)) {
        return None;
    }
    // In pandas and Python a minus belongs to the days alone: "-1 days +23:00:00" is an hour ago.
    if let Some((days, clock)) = cell.split_once(" day").filter(|(_, clock)| clock.contains(':')) {
        return Some(
            days.parse::<i32>().map(f64::from).ok()? * DAY + seconds(clock.trim_start_matches(['s', ',', ' ']))?,
        );
    }
    seconds(cell)
}

fn seconds(span: &str) -> Option<f64> {
    Some(span.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs_f64())
}

/// Whether a duration can be nothing else. `5m` may be a length, `30s` an age and `32D` a size.
pub fn is_plainly_duration(cell: &str) -> bool {
    let is_open = |(_, unit): (f64, &str)| unit.len() == 1 && !(cell.contains(' ') && "sh".contains(unit));
    duration(cell).is_some() && !with_unit(cell, DecimalMark::Point).is_some_and(is_open)
}

/// Seconds as pandas writes them, which no reader can take for anything else.
pub fn spelled_duration(seconds: f64) -> String {
    let days = (seconds / DAY).floor();
    format!("{days} days {}", clock(seconds - days * DAY))
}

/// Hours, minutes and seconds, to a thousandth.
pub fn clock(seconds: f64) -> String {
    let millis = (seconds.abs() * 1000.0).round() as u64;
    let sign = if seconds < 0.0 { "-" } else { "" };
    let clock = format!("{sign}{:02}:{:02}:{:02}", millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
    if millis.is_multiple_of(1000) { clock } else { format!("{clock}.{:03}", millis % 1000) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_programs_write_them() {
        for cell in ["1 days 01:04:21.5", "1 day, 1:04:21.500000", "25:04:21.5", "P1DT1H4M21.5S", "1d 1h 4m 21s 500ms"]
        {
            assert_eq!(duration(cell), Some(90_261.5), "{cell}");
        }
        for cell in ["-1 days +23:00:00", "-1 day, 23:00:00", "-01:00:00", "-PT1H"] {
            assert_eq!(duration(cell), Some(-3600.0), "{cell}");
        }
        assert_eq!([duration("3 months"), duration("12"), duration("2024-03-05 10:00:00")], [None; 3]);
        assert_eq!(
            ["1m 5s", "39 days", "5 s", "45 m", "30s"].map(is_plainly_duration),
            [true, true, true, false, false]
        );
        assert_eq!(duration(&spelled_duration(-3600.5)), Some(-3600.5));
    }
}
