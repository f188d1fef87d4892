//! Finds each column's decimal mark and order of dates. In turn these decide: an option, the
//! column's own cells, the other columns, the training table, and custom.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use sortal_core::flags::DATES;
use sortal_core::{Error, Result, parallel};

use super::Expected;
use crate::data::ColumnFormat;
use crate::data::cell::DecimalMark::{Comma, Point};
use crate::data::cell::{self, folded};
use crate::data::date::DateOrder::{DayFirst, MonthFirst, YearFirst};
use crate::data::date::{moment, seconds};
use crate::data::quantity;
use crate::data::table::{Cells, Convention, Table, Values};
use crate::data::values::{mark_help, order_help};
use crate::words::quoted;

/// This many cells that show the convention are enough, as are this many that are something else.
const ENOUGH_CELLS: usize = 500;

/// What the cells of a column say for each of two conventions.
#[derive(Clone, Default)]
struct Votes {
    /// The cells that only the first can read, and those that only the second can.
    only: [usize; 2],
    /// The signs, such as `,` and `/`, in the cells that the two read differently.
    signs: String,
}

impl Votes {
    fn count<'a>(cells: impl Iterator<Item = &'a str>, read: impl Fn(&str) -> [Option<f64>; 2]) -> Self {
        let mut votes = Self::default();
        let mut others = 0isize;
        for text in cells {
            let readings = read(text);
            match readings {
                [None, None] => others += 1,
                [Some(_), None] => votes.only[0] += 1,
                [None, Some(_)] => votes.only[1] += 1,
                [Some(_), Some(_)] => others -= 1,
            }
            if readings[0] != readings[1] {
                let signs = text.trim_start_matches('-').split(':').next().unwrap_or_default().chars();
                for sign in signs.filter(|&sign| ".,/-".contains(sign)) {
                    votes.signs.extend((!votes.signs.contains(sign)).then_some(sign));
                }
            }
            if (votes.only[0] + votes.only[1]).max(others.max(0) as usize) >= ENOUGH_CELLS {
                break;
            }
        }
        votes
    }

    fn add(mut self, other: &Self) -> Self {
        self.only = [0, 1].map(|side| self.only[side] + other.only[side]);
        self
    }

    /// A few cells on the other side are slips of the pen.
    fn winner<T: Copy>(&self, sides: [T; 2]) -> Option<T> {
        (0..2).find(|&side| self.only[side] > 4 * self.only[1 - side]).map(|side| sides[side])
    }

    /// The convention that they show. If they show both, nothing else may decide.
    fn or_else<T: Copy>(&self, sides: [T; 2], other: impl FnOnce() -> Option<T>) -> Option<T> {
        if self.only == [0, 0] { other() } else { self.winner(sides) }
    }

    fn has_signs_of(&self, column_format: &ColumnFormat) -> bool {
        self.signs.chars().all(|sign| sign == '-' || column_format.signs.contains(sign))
    }
}

fn amount(text: &str, mark: cell::DecimalMark) -> Option<f64> {
    cell::number(text, mark).or_else(|| Some(quantity::with_unit(text, mark)?.0))
}

/// Such as 950 and 310 beside 1.200, where fractions would be far smaller than the whole numbers.
fn may_group_thousands(cells: &Cells) -> bool {
    let amounts =
        cells.iter().take(ENOUGH_CELLS).filter_map(|text| Some((text.contains('.'), amount(text, Point)?.abs())));
    let (dotted, whole): (Vec<_>, Vec<_>) = amounts.partition(|&(has_point, _)| has_point);
    // 999 often stands for a missing value.
    let hundreds: HashSet<u32> =
        whole.iter().map(|&(_, size)| size as u32).filter(|size| (100..999).contains(size)).collect();
    hundreds.len() >= 2 && whole.iter().all(|&(_, size)| size < 1000.0) && dotted.iter().any(|&(_, size)| size < 100.0)
}

fn votes(cells: &Cells, convention: Convention) -> [Votes; 2] {
    let numbers = cells.iter().filter(|text| convention.mark.is_none() && text.len() < 40 && text.contains(['.', ',']));
    let dates = cells.iter().filter(|text| !text.is_empty());
    [
        Votes::count(numbers, |text| [Point, Comma].map(|mark| amount(text, mark))),
        Votes::count(dates, |text| match cell::short_decimal(text) {
            Some(_) => [None; 2],
            None => [DayFirst, MonthFirst].map(|order| seconds(text, order)),
        }),
    ]
}

/// If the dates could all be like `24-03-05`, with the year first: how many different years and days they would have.
fn year_first_days(cells: &Cells, dates: &Votes) -> Option<[usize; 2]> {
    let is_open = |text: &&str| seconds(text, DayFirst) != seconds(text, MonthFirst);
    let sample = cells.iter().filter(|_| !dates.signs.is_empty()).filter(is_open).take(ENOUGH_CELLS);
    let moments: Vec<_> = sample.map(|text| seconds(text, YearFirst).map(moment)).collect::<Option<_>>()?;
    let years: HashSet<i16> = moments.iter().map(|moment| moment.year()).collect();
    let days: HashSet<i8> = moments.iter().map(|moment| moment.day()).collect();
    Some([years.len(), days.len()]).filter(|_| !moments.is_empty())
}

/// A convention that earlier rows were read by, and whether their own cells showed it.
type Settled<T> = Option<(T, bool)>;

/// Keeps to what is settled. Fails if that was a guess, which these cells now prove wrong.
fn keep<T: Copy + PartialEq>(settled: &mut Settled<T>, votes: &Votes, sides: [T; 2], found: Option<T>) -> Option<()> {
    let shown = votes.winner(sides);
    match *settled {
        Some((guess, false)) if shown.is_some_and(|shown| shown != guess) => return None,
        Some((known, was_shown)) => *settled = Some((known, was_shown || shown.is_some())),
        None if votes.signs.is_empty() => {}
        None => *settled = found.map(|found| (found, shown.is_some())),
    }
    Some(())
}

pub struct Conventions {
    given: Convention,
    favours_points: bool,
    /// By folded name, as is `needed`.
    earlier: HashMap<String, ColumnFormat>,
    needed: HashSet<String>,
    settled: HashMap<String, (Settled<cell::DecimalMark>, Settled<crate::DateOrder>)>,
}

impl Conventions {
    pub fn new(expected: &Expected, favours_points: bool) -> Self {
        Self {
            given: expected.spelling.convention,
            favours_points,
            earlier: expected
                .earlier
                .column_formats
                .iter()
                .map(|(name, column_format)| (folded(name), column_format.clone()))
                .collect(),
            needed: expected.fields.iter().map(|name| folded(name)).collect(),
            settled: HashMap::default(),
        }
    }

    /// Sets the convention of every column, and returns what a model should remember of them.
    pub fn settle(&mut self, table: &mut Table) -> Result<BTreeMap<String, ColumnFormat>> {
        let marks = [Point, Comma];
        let orders = [DayFirst, MonthFirst];
        let of_column = |values: &Values| match values {
            Values::Text(cells, convention) => votes(cells, *convention),
            _ => Default::default(),
        };
        let all: Vec<[Votes; 2]> = parallel::map(table.columns.iter(), |column| of_column(&column.values));
        let overall = [0, 1].map(|kind| all.iter().map(|votes| &votes[kind]).fold(Votes::default(), Votes::add));
        let mut column_formats = BTreeMap::new();
        let place = format!("{}, from {}", table.path, table.line(0));
        for (column, [numbers, dates]) in table.columns.iter_mut().zip(&all) {
            let Values::Text(cells, convention) = &mut column.values else { continue };
            let name = folded(&column.name);
            let earlier =
                |votes: &Votes| self.earlier.get(&name).filter(|column_format| votes.has_signs_of(column_format));
            let is_open = || numbers.signs.contains(',') || (numbers.signs.contains('.') && may_group_thousands(cells));
            let usual_mark = || (self.favours_points && !is_open()).then_some(Point);
            let mark = numbers.or_else(marks, || {
                overall[0]
                    .winner(marks)
                    .or(earlier(numbers).and_then(|column_format| column_format.convention.mark))
                    .or_else(usual_mark)
            });
            // No country writes the month first between points.
            let usual_order = (dates.signs == ".").then_some(DayFirst);
            let order = dates.or_else(orders, || {
                usual_order
                    .or(overall[1].winner(orders))
                    .or(earlier(dates).and_then(|column_format| column_format.convention.order))
            });

            let was_year_first =
                earlier(dates).is_some_and(|column_format| column_format.convention.order == Some(YearFirst));
            let given_order = match (self.given.order.or(convention.order), year_first_days(cells, dates)) {
                (None, Some(_)) if was_year_first => Some(YearFirst),
                (None, Some([years, days]))
                    if days > 2 * years + 5 && (self.needed.is_empty() || self.needed.contains(&name)) =>
                {
                    let message =
                        format!("the dates in column {} may have the year first or last", quoted(&column.name));
                    return Err(Error::input(message)
                        .at(place)
                        .help(format!("name the order: {DATES} year-first, day-first or month-first")));
                }
                (given, _) => given,
            };

            let (settled_mark, settled_order) = self.settled.entry(column.name.clone()).or_default();
            let changes = [
                (
                    self.given.mark.is_none() && keep(settled_mark, numbers, marks, mark).is_none(),
                    mark_help as fn() -> String,
                ),
                (
                    given_order.is_none() && keep(settled_order, dates, orders, order).is_none(),
                    order_help as fn() -> String,
                ),
            ];
            if let Some((_, remedy)) = changes.iter().find(|(changed, _)| *changed && self.needed.contains(&name)) {
                let message =
                    format!("these rows show that column {} was misread in those before", quoted(&column.name));
                return Err(Error::input(message).at(place).help(remedy()));
            }
            *convention = Convention {
                mark: convention.mark.or(self.given.mark).or(settled_mark.map(|(mark, _)| mark)).or(mark),
                order: given_order.or(settled_order.map(|(order, _)| order)).or(order),
            };
            let signs = [&*numbers.signs, &*dates.signs].concat();
            let learned = Convention {
                mark: convention.mark.filter(|_| !numbers.signs.is_empty()),
                order: convention.order.filter(|_| !dates.signs.is_empty()),
            };
            column_formats.extend(
                (!signs.is_empty()).then(|| (column.name.clone(), ColumnFormat { convention: learned, signs })),
            );
        }
        Ok(column_formats)
    }
}
