//! Numbers with a unit, such as `36.7 mm`, and durations.

use jiff::{Span, SpanRelativeTo};

use super::cell::{self, DecimalMark};
use super::date::DAY;

/// The number and the unit of a cell that has both.
pub fn with_unit(cell: &str, mark: DecimalMark) -> Option<(f64, &str)> {
    const MAX_UNIT_BYTES: usize = 12;
    let (number, unit) = cell.split_at(cell.find(|sign: char| sign.is_alphabetic() || "°‰\"/".contains(sign))?);
    let is_unit = unit.len() <= MAX_UNIT_BYTES && unit.matches(' ').count() <= 1 && !unit.contains(',');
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

/// Whether a column's first cells are durations. One like `5 m` shows nothing, since it may be a length.
pub fn are_durations<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    const SAMPLE: usize = 20;
    let first: Vec<&str> = cells.filter(|cell| !cell::is_missing_among_numbers(cell)).take(SAMPLE).collect();
    let durations: Vec<&str> = first.iter().copied().filter(|cell| duration(cell).is_some()).collect();
    let has_one_unit = |cell: &&str| {
        with_unit(cell, DecimalMark::Point).is_some_and(|(_, unit)| !unit.contains(|sign: char| sign.is_ascii_digit()))
    };
    5 * durations.len() >= 4 * first.len() && !durations.iter().all(has_one_unit)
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
        assert!(are_durations(["45s", "1m 5s"].into_iter()) && !are_durations(["45 m", "3 m"].into_iter()));
    }
}
