//! Rows that add up the others, as spreadsheets and reports have them. A word such as "Total" may be a
//! category, so the numbers must show it too.

use std::sync::Arc;

use super::grid::UNCALCULATED;
use crate::data::table::{Places, RawColumn, Table, Values};
use crate::data::{Data, cell, headers};
use crate::notice::{Notice, NoticeKind};
use crate::words::list;

const SUMS: &str = "total totals subtotal sum all summe gesamt gesamtergebnis ergebnis totale totaal totaux suma \
    razem итого всего 合计 总计 合計 総計";
const MEANS: &str = "average avg mean mittelwert moyenne promedio";
/// The word stands in one of the first columns.
const NAMING_COLUMNS: usize = 3;
/// A row with no word is a total only below this many.
const MIN_ROWS_ABOVE: usize = 10;

pub fn left_out(data: Data) -> Data {
    let Some(table) = data.table().filter(|table| matches!(table.places, Places::Numbered(..))) else { return data };
    let totals = find(table);
    if totals.is_empty() {
        return data;
    }
    let places = list(totals.iter().map(|&row| table.locate(row)), 3);
    let others: Vec<usize> = (0..table.rows()).filter(|row| totals.binary_search(row).is_err()).collect();
    let mut data = data.select(&others);
    data.notices.push(Notice::new(NoticeKind::TotalsRow, format!("Passed over the totals in {places}.")));
    data
}

fn find(table: &Table) -> Vec<usize> {
    let Some(last) = table.rows().checked_sub(1) else { return Vec::new() };
    let mut named: Vec<usize> = table.columns.iter().take(NAMING_COLUMNS).flat_map(named_rows).collect();
    named.sort_unstable();
    named.dedup();
    if !named.is_empty() && 2 * named.len() < table.rows() + table.rows_before && are_totals(table, &named) {
        return named;
    }
    let is_named = named.last() == Some(&last);
    if (is_named && named.len() > 1 && are_totals(table, &[last])) || (!is_named && sums_all_above(table, last)) {
        return vec![last];
    }
    Vec::new()
}

/// Such as "Total", "Grand total:" or "North Total".
fn is_named(text: &str, words: &[&str]) -> bool {
    let words_in = || text.rsplit(|sign: char| !sign.is_alphanumeric()).filter(|word| !word.is_empty());
    let is_word = |word: &str| headers::is_in(&word.to_lowercase(), words);
    text.len() <= 40 && words_in().take(1).chain(words_in().next_back()).any(is_word)
}

fn named_rows(column: &RawColumn) -> Vec<usize> {
    let Values::Text(cells, _) = &column.values else { return Vec::new() };
    // Most cells are numbers, or the same few words again.
    let mut known = foldhash::HashMap::default();
    let mut is_total = |text| {
        if known.len() > 1000 {
            known.clear();
        }
        *known.entry(text).or_insert_with(|| is_named(text, &[SUMS, MEANS]))
    };
    let has_word = |text: &str| text.len() <= 40 && !text.ends_with(|sign: char| sign.is_ascii_digit());
    cells.iter().enumerate().filter(|&(_, text)| has_word(text) && is_total(text)).map(|(row, _)| row).collect()
}

fn is_close(value: f64, expected: f64) -> bool {
    // What is shown may be rounded.
    (value - expected).abs() <= 0.002 * expected.abs()
}

/// Whether each of the rows has no other words, and half its numbers add up the table or the rows since the last such row.
fn are_totals(table: &Table, rows: &[usize]) -> bool {
    let is_mean = |row: usize| table.columns.iter().take(NAMING_COLUMNS).any(|it| is_named(&it.text(row), &[MEANS]));
    // For each row: how many more of its numbers agree than not, and whether any agrees.
    let mut votes = vec![(0, false); rows.len()];
    for column in &table.columns {
        let numbers =
            table.numbers(column).map_or_else(|_| Arc::new(vec![f64::NAN; table.rows()]), |(numbers, _)| numbers);
        let starts = [0].into_iter().chain(rows.iter().map(|row| row + 1));
        let ends = rows.iter().copied().chain([table.rows()]);
        let sum_and_count = |(start, end): (usize, usize)| {
            numbers[start..end]
                .iter()
                .filter(|it| !it.is_nan())
                .fold([0.0; 2], |[sum, count], it| [sum + it, count + 1.0])
        };
        let blocks: Vec<[f64; 2]> = starts.zip(ends).map(sum_and_count).collect();
        let all = [0, 1].map(|part| blocks.iter().map(|block| block[part]).sum::<f64>());
        for ((&row, block), (balance, any)) in rows.iter().zip(blocks).zip(&mut votes) {
            let text = column.text(row);
            let value = numbers[row];
            let adds_up = |[sum, count]: [f64; 2]| {
                count >= 2.0 && sum != 0.0 && (is_close(value, sum) || (is_close(value, sum / count) && is_mean(row)))
            };
            // The rows of earlier batches are gone.
            let may_add_up = table.rows_before > 0 && row + 1 == table.rows() && value.abs() >= all[0].abs();
            if text == UNCALCULATED || adds_up(block) || adds_up(all) || may_add_up {
                (*balance, *any) = (*balance + 1, true);
            } else if !value.is_nan() {
                let is_count = value == (table.rows() + table.rows_before - rows.len()) as f64;
                *balance -= i32::from(!is_count && value != 0.0);
            } else if !cell::is_missing_among_numbers(&text) && !is_named(&text, &[SUMS, MEANS]) {
                return false;
            }
        }
    }
    votes.iter().all(|&(balance, any)| any && balance >= 0)
}

/// Whether every filled cell of the last row is the sum of its column, or counts its words.
fn sums_all_above(table: &Table, last: usize) -> bool {
    let filled: Vec<&RawColumn> = table.columns.iter().filter(|column| !column.text(last).is_empty()).collect();
    let is_sum = |column: &&RawColumn| {
        table.numbers(column).is_ok_and(|(numbers, _)| {
            let terms = numbers[..last].iter().filter(|number| number.abs() > 0.0);
            let counts_words = numbers[last] == last as f64 && numbers[..last].iter().all(|number| number.is_nan());
            counts_words || (terms.clone().count() >= 3 && is_close(numbers[last], terms.sum()))
        })
    };
    let could_be_number = |column: &&RawColumn| column.text(last).contains(|sign: char| sign.is_ascii_digit());
    last >= MIN_ROWS_ABOVE && filled.len() >= 2 && filled.iter().all(could_be_number) && filled.iter().all(is_sum)
}
