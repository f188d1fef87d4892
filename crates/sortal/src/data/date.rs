//! Dates and times of day as people write them, as seconds since 1970.

use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, civil};
use serde::{Deserialize, Serialize};

pub const DAY: f64 = 86_400.0;
const EPOCH: DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);
const MAX_BYTES: usize = 60;
const SEPARATORS: &str = " -/.,'\u{a0}年月日";
const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const FILLERS: [&str; 6] = ["st", "nd", "rd", "th", "of", "at"];

/// How to read a date such as `01/02/03`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    YearFirst,
}

#[derive(Clone, Copy)]
enum Token {
    /// Its value, and how many digits it has.
    Number(i32, usize),
    Month(i32),
}

/// A time with an offset is moved to UTC. A time without a date lies on the first day of 1970. A
/// number of twelve or thirteen digits counts milliseconds, as pandas writes dates in JSON.
pub fn seconds(cell: &str, order: DateOrder) -> Option<f64> {
    if cell.len() > MAX_BYTES {
        return None;
    }
    if let Some(usual) = in_usual_form(cell) {
        return seconds(&usual, order);
    }
    if let Some(millis) =
        cell.parse::<i64>().ok().filter(|millis| (1e11..1e13).contains(&(millis.unsigned_abs() as f64)))
    {
        return Some(millis as f64 / 1000.0);
    }
    let (date, time) = match cell.split_once(':') {
        None => (calendar_date(cell, order)?, 0.0),
        Some((before, _)) => {
            let (date, time) = cell.split_at(before.trim_end_matches(|c: char| c.is_ascii_digit()).len());
            let date = date.strip_suffix('T').unwrap_or(date);
            (if date.is_empty() { EPOCH.date() } else { calendar_date(date, order)? }, time_of_day(time)?)
        }
    };
    Some(date.duration_since(EPOCH.date()).as_secs() as f64 + time)
}

/// Respells the forms of EXIF (`2024:03:05 14:30:00`), of ISO 8601 without separators
/// (`20240305T143000`) and of C (`Tue Mar 5 14:30:00 2024`).
fn in_usual_form(cell: &str) -> Option<String> {
    match cell.as_bytes() {
        _ if !cell.is_ascii() => None,
        [b'1' | b'2', _, _, _, b':', _, _, b':', _, _, b' ', ..] => Some(cell.replacen(':', "-", 2)),
        [b'1' | b'2', _, _, _, _, _, _, _, b'T', time @ ..]
            if time.len() >= 6 && time[..6].iter().all(u8::is_ascii_digit) =>
        {
            Some(format!("{}:{}:{}", &cell[..11], &cell[11..13], &cell[13..]))
        }
        [b'A'..=b'Z', .., b':', _, _, b' ', b'1' | b'2', _, _, _] => {
            let ((date, time), year) =
                cell.rsplit_once(' ').and_then(|(rest, year)| Some((rest.rsplit_once(' ')?, year)))?;
            Some(format!("{date} {year} {time}")).filter(|_| time.contains(':') && !year.contains(':'))
        }
        _ => None,
    }
}

/// The date and time of some [`seconds`].
pub fn moment(seconds: f64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_millis((seconds * 1000.0).round() as i64))
}

fn tokens(text: &str) -> Option<Vec<Token>> {
    if !text.chars().all(|c| c.is_ascii_alphanumeric() || SEPARATORS.contains(c)) {
        return None;
    }
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    let mut tokens = Vec::with_capacity(3);
    for run in text.as_bytes().chunk_by(|a, b| kind(a) == kind(b)).filter(|run| run[0].is_ascii_alphanumeric()) {
        let word = str::from_utf8(run).ok()?;
        let among = |names: &str| {
            let begins = |name: &str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
            names.split(' ').position(begins).filter(|_| word.len() >= 3)
        };
        if run[0].is_ascii_digit() {
            tokens.push(Token::Number(word.parse().ok()?, word.len()));
        } else if let Some(month) = among(MONTHS) {
            tokens.push(Token::Month(month as i32 + 1));
        } else if among(WEEKDAYS).is_none() && !FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(word)) {
            return None;
        }
    }
    Some(tokens)
}

fn calendar_date(text: &str, order: DateOrder) -> Option<Date> {
    use Token::{Month, Number};
    let whole = |year: i32, digits: usize| if digits == 2 { year + if year < 50 { 2000 } else { 1900 } } else { year };
    let has_points = text.contains('.');
    let (year, month, day) = match tokens(text)?[..] {
        [Number(year, 4), Number(month, 1..=2) | Month(month), Number(day, 1..=2)] => (year, month, day),
        [Number(year, 2), Number(month, 1..=2) | Month(month), Number(day, 1..=2)] if order == DateOrder::YearFirst => {
            (whole(year, 2), month, day)
        }
        [Number(day, 1..=2), Month(month), Number(year, digits @ (2 | 4))]
        | [Month(month), Number(day, 1..=2), Number(year, digits @ (2 | 4))] => (whole(year, digits), month, day),
        // 1.2.10 is rather a version.
        [Number(_, 1), _, Number(_, 2)] | [_, Number(_, 1), Number(_, 2)] if has_points => return None,
        [Number(first, 1..=2), Number(second, 1..=2), Number(year, digits @ (2 | 4))] => match order {
            DateOrder::DayFirst => (whole(year, digits), second, first),
            DateOrder::MonthFirst => (whole(year, digits), first, second),
            DateOrder::YearFirst => return None,
        },
        [Month(month), Number(year, 4)] | [Number(year, 4), Month(month)] => (year, month, 1),
        [Number(year @ 1900..=2100, 4), Number(month, 1..=2)]
        | [Number(month, 1..=2), Number(year @ 1900..=2100, 4)]
            if text.contains(['-', '/', '年']) =>
        {
            (year, month, 1)
        }
        [Number(all @ 19000101..=21001231, 8)] if !text.starts_with('-') => (all / 10_000, all / 100 % 100, all % 100),
        _ => return None,
    };
    Date::new(year as i16, month as i8, day as i8).ok()
}

/// Seconds since midnight. A zone that is only named, such as CET, moves nothing.
fn time_of_day(text: &str) -> Option<f64> {
    let (clock, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(text.len()));
    let (clock, digits) = clock.split_once(['.', ',']).unwrap_or((clock, ""));
    let fraction: f64 = if digits.is_empty() { 0.0 } else { format!("0.{digits}").parse().ok()? };
    let parts: Vec<&str> = clock.split(':').collect();
    let [hour, minute, second] = match parts[..] {
        // A stopwatch writes 1:23.45.
        [minute, second] if second.len() == 2 && !digits.is_empty() => ["0", minute, second],
        [hour, minute] if minute.len() == 2 => [hour, minute, "0"],
        [hour, minute, second] if minute.len() == 2 => [hour, minute, second],
        _ => return None,
    }
    .map(|part| part.parse::<i8>().ok());
    let rest = rest.to_ascii_uppercase().replace(['.', ':', ' ', '\u{202f}'], "");
    let (hour, zone) = match rest.split_at_checked(2) {
        Some((half @ ("AM" | "PM"), zone)) => {
            (hour.filter(|&hour| hour <= 12)? % 12 + 12 * i8::from(half == "PM"), zone)
        }
        _ => (hour?, &*rest),
    };
    let offset = zone.trim_start_matches(|c: char| c.is_ascii_uppercase());
    let minutes_east = match (offset.len(), offset.parse::<i32>()) {
        _ if zone.len() - offset.len() > 4 => return None,
        (0, _) => 0,
        (2 | 3, Ok(hours)) if offset.starts_with(['+', '-']) => 60 * hours,
        (5, Ok(both)) if offset.starts_with(['+', '-']) => both / 100 * 60 + both % 100,
        _ => return None,
    };
    let time = Time::new(hour, minute?, second?, 0).ok()?;
    Some((time.duration_since(Time::midnight()).as_secs() - 60 * i64::from(minutes_east)) as f64 + fraction)
}

#[cfg(test)]
mod tests {
    use super::DateOrder::{DayFirst, MonthFirst, YearFirst};
    use super::*;

    /// `date --utc --date 2024-03-05 +%s`
    const MARCH_FIFTH: f64 = 1_709_596_800.0;

    #[test]
    fn spellings_that_need_no_order() {
        let days =
            "2024-03-05|2024/3/5|2024.03.05|20240305|5 March 2024|05-Mar-24|05MAR2024|Mar. 5th, 2024|2024年3月5日";
        for cell in days.split('|').chain(["Tuesday, March 5, 2024", "2024-03-05 12:00 AM", "2024-03-05T01:30+01:30"]) {
            assert_eq!([DayFirst, MonthFirst].map(|order| seconds(cell, order)), [Some(MARCH_FIFTH); 2], "{cell}");
        }
        for time in ["T14:30:00Z", " 14:30", " 2:30:00 p.m.", " 14:30:00.000 UTC", " 09:30:00-0500", " at 16:30 +02"] {
            assert_eq!(seconds(&format!("2024-03-05{time}"), DayFirst), Some(MARCH_FIFTH + 52_200.0), "{time}");
        }
        for cell in ["2024:03:05 14:30:00", "20240305T143000Z", "Tue Mar  5 14:30:00 2024", "1709649000000"] {
            assert_eq!(seconds(cell, DayFirst), Some(MARCH_FIFTH + 52_200.0), "{cell}");
        }
        assert_eq!(seconds("March 2024", DayFirst), Some(MARCH_FIFTH - 4.0 * DAY));
        assert_eq!(seconds("14:30", DayFirst), Some(52_200.0));
        assert_eq!(["0:01:23,25", "1:23.25"].map(|cell| seconds(cell, DayFirst)), [Some(83.25); 2]);
        assert_eq!(moment(MARCH_FIFTH + 61.0).to_string(), "2024-03-05T00:01:01");
    }

    #[test]
    fn the_order_settles_the_rest() {
        for (cell, order) in [("05.03.2024", DayFirst), ("3/5/24", MonthFirst), ("24-03-05", YearFirst)] {
            assert_eq!(seconds(cell, order), Some(MARCH_FIFTH), "{cell}");
        }
        assert_eq!(seconds("13/01/2024", MonthFirst), None);
    }

    #[test]
    fn other_things_are_no_dates() {
        for cell in
            ["", "2024", "may", "1.2.10", "2023-02-29", "3:1", "25:00", "10.2024", "12:30 tomorrow", "555-12-34"]
        {
            assert_eq!(seconds(cell, DayFirst), None, "{cell}");
        }
    }
}
