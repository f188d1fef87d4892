//! Finds a column whose values name subjects with several rows, and tells it from an ordinary category.

use foldhash::{HashMap, HashSet};
use rand::RngExt;
use rand::seq::SliceRandom;
use sortal_core::{Context, Result, parallel};

use super::columns::{Candidate, Values, sample_rows};
use super::probe::{self, PROBE_ROWS, chance_agreement, kappa};
use crate::data::headers::{self, Naming};
use crate::split::{Rows, Training};
use crate::stats::Moments;

/// Only the likeliest columns are probed.
const MAX_PROBED: usize = 3;
/// From this kappa on, a subject's rows have one label but for exceptions.
const FIXED: f64 = 0.7;

pub struct Entity {
    pub column: String,
    /// For each of the rows that were searched, a number for its subject.
    pub(super) groups: Vec<usize>,
    pub(super) fixes_label: bool,
    /// Whether its values may be a measurement that is constant for a subject, and so still a feature.
    pub may_be_measured: bool,
    pub reason: &'static str,
}

/// The rows of each value of a column.
struct Grouping<'a> {
    candidate: &'a Candidate<'a>,
    /// A row without a value is a group of its own.
    members: Vec<Vec<usize>>,
    naming: Naming,
    /// Whether the values are names, not amounts.
    are_codes: bool,
    /// How well the labels within a group agree.
    kappa: f64,
    /// Whether the agreement, in a column like this, is reason enough.
    is_evident: bool,
}

pub fn find(rows: &Rows<Training>, candidates: &[Candidate], context: &Context) -> Result<Option<Entity>> {
    let chance = chance_agreement(&rows.targets().labels);
    let rng = &mut context.rng("subjects");
    let share = sample_rows(rows.count()) as f64 / rows.count() as f64;
    let mut sample: Vec<usize> = (0..rows.count()).filter(|_| rng.random::<f64>() < share).collect();
    sample.shuffle(rng);
    let groupings = parallel::map(candidates, |candidate| Grouping::new(rows, candidate, &sample, chance));
    let mut groupings: Vec<Grouping> = groupings.into_iter().flatten().collect();
    groupings.sort_by(|a, b| b.naming.cmp(&a.naming).then(b.kappa.total_cmp(&a.kappa)));

    let mut best: Option<(f64, &Grouping, bool)> = None;
    for grouping in groupings.iter().take(MAX_PROBED) {
        context.check()?;
        let leak = grouping.leak(rows, context);
        let strength = grouping.kappa + leak.unwrap_or(0.0) + if grouping.naming > Naming::Other { 0.5 } else { 0.0 };
        if (leak.is_some() || grouping.is_evident) && best.is_none_or(|(most, ..)| strength > most) {
            best = Some((strength, grouping, leak.is_some()));
        }
    }
    Ok(best.map(|(_, grouping, are_alike)| {
        let mut groups = vec![0; rows.count()];
        grouping.members.iter().enumerate().for_each(|(group, own)| own.iter().for_each(|&row| groups[row] = group));
        let fixes_label = grouping.kappa >= FIXED;

        Entity {
            column: grouping.candidate.name.clone(),
            groups,
            fixes_label,
            may_be_measured: !grouping.are_codes && !fixes_label,
            reason: if are_alike {
                "rows with the same value are alike and give each other's labels away"
            } else {
                "rows with the same value tend to have the same label"
            },
        }
    }))
}

impl<'a> Grouping<'a> {
    /// None unless the column could name subjects.
    fn new(rows: &Rows<Training>, candidate: &'a Candidate, sample: &[usize], chance: f64) -> Option<Self> {
        let origin = rows.origin();
        let numbers = origin.rows().1;
        let labels = &rows.targets().labels;
        let key = |position: usize| match &candidate.values {
            Values::Names(names) => {
                (!names.name(numbers[position]).is_empty()).then(|| names.code(numbers[position]) as i64)
            }
            Values::Numbers(values) => {
                Some(values[numbers[position]]).filter(|it| it.fract() == 0.0).map(|it| it as i64)
            }
            Values::Dates(_) => None,
        };
        let mut keyed: Vec<(i64, usize)> =
            sample.iter().filter_map(|&position| Some((key(position)?, position))).collect();
        let pairs = sample.iter().filter(|&&position| position > 0).take(500);
        let runs =
            pairs.clone().filter(|&&position| key(position).is_some() && key(position) == key(position - 1)).count();
        keyed.sort_by_key(|&(key, _)| key);
        let values = keyed.chunk_by(|a, b| a.0 == b.0).count();
        let naming = headers::naming(&candidate.name);
        // The file may have the rows of each value side by side.
        let is_blocked = 3 * runs > pairs.count();
        let least = if naming == Naming::Subject {
            5
        } else if naming == Naming::Id || is_blocked {
            10
        } else {
            20
        };
        if 2 * keyed.len() < sample.len() || values < least || values == keyed.len() {
            return None;
        }
        let is_number = matches!(candidate.values, Values::Numbers(_));
        let [equal, near] = agreements(&keyed, labels);
        // Neighbouring amounts agree in their labels as well as equal ones do.
        let are_nominal = equal - near >= (0.1 * (1.0 - chance)).max(0.5 / (values as f64).sqrt());
        let are_codes = !is_number || naming > Naming::Other || are_nominal;
        // Codes may also have been given out class by class.
        let may_be_codes = are_codes || kappa(equal, chance) >= 0.9;
        let may_be_many = 4 * values * values >= rows.count();
        if !(is_blocked || naming > Naming::Other || (may_be_codes && may_be_many)) {
            return None;
        }

        let mut places = HashMap::default();
        let mut members: Vec<Vec<usize>> = Vec::new();
        for position in 0..rows.count() {
            let place = key(position).map_or(members.len(), |key| *places.entry(key).or_insert(members.len()));
            members.resize(members.len().max(place + 1), Vec::new());
            members[place].push(position);
        }
        let (count, total) = (places.len(), rows.count());
        let with_others: usize = members.iter().map(Vec::len).filter(|&size| size > 1).sum();
        let largest = members.iter().map(Vec::len).max()?;
        if 5 * with_others < total || 3 * largest > total || !classes_span_groups(&members, labels) {
            return None;
        }
        let kappa = kappa(agreement(&members, labels), chance);
        let is_sure = kappa >= 0.1 && kappa * ((total - members.len()) as f64).sqrt() >= 4.0;
        // A category has few values, each with many rows.
        let are_many = count * count >= 3 * total && total <= 50 * count;
        let is_evident = is_sure
            && match naming {
                // A few values may be school subjects, or kinds of device.
                Naming::Subject => count >= 20 || (is_blocked && kappa >= FIXED),
                Naming::Id => are_many || (is_blocked && kappa >= FIXED),
                Naming::Other => {
                    are_many && kappa >= FIXED && (!is_number || equal - near >= 2.0 / (values as f64).sqrt())
                }
            };
        Some(Self { candidate, members, naming, are_codes, kappa, is_evident })
    }

    fn leak(&self, rows: &Rows<Training>, context: &Context) -> Option<f64> {
        let rng = &mut context.rng("probed subjects");
        let each = (PROBE_ROWS / self.members.len()).max(10);
        let mut groups = Vec::from_iter(&self.members);
        groups.shuffle(rng);
        let mut positions = Vec::new();
        let mut related = Vec::new();
        for group in groups {
            let start = positions.len();
            positions.extend(crate::stats::neighbours::spread(group, each));
            related.resize(positions.len(), start..positions.len());
            if positions.len() >= PROBE_ROWS {
                break;
            }
        }
        probe::leak(&rows.select(&positions), &related, &Vec::from_iter(self.candidate.features.clone()), context)
    }
}

/// How often the labels agree for equal values, and for neighbouring ones.
fn agreements(sorted: &[(i64, usize)], labels: &[u32]) -> [f64; 2] {
    let ties: Vec<&[(i64, usize)]> = sorted.chunk_by(|a, b| a.0 == b.0).collect();
    let agreement = |pairs: &mut dyn Iterator<Item = (&(i64, usize), &(i64, usize))>| {
        pairs.map(|(a, b)| (f64::from(labels[a.1] == labels[b.1]), 1.0)).collect::<Moments>().mean()
    };
    let equal = agreement(&mut ties.iter().flat_map(|tie| tie.iter().zip(&tie[1..])));
    let near = agreement(&mut ties.windows(2).flat_map(|pair| pair[0].iter().zip(pair[1])));
    [equal, near]
}

/// A column in which a class has only a value or two is the label under another name.
fn classes_span_groups(members: &[Vec<usize>], labels: &[u32]) -> bool {
    let mut groups_of: HashMap<u32, usize> = HashMap::default();
    for own in members {
        own.iter()
            .map(|&row| labels[row])
            .collect::<HashSet<_>>()
            .into_iter()
            .for_each(|label| *groups_of.entry(label).or_default() += 1);
    }
    10 * labels.iter().filter(|label| groups_of[label] < 3).count() < labels.len()
}

/// The chance that a row has the label of another in its group.
fn agreement(members: &[Vec<usize>], labels: &[u32]) -> f64 {
    let [mut agreeing, mut rows] = [0.0; 2];
    for group in members.iter().filter(|group| group.len() > 1) {
        let mut own: Vec<u32> = group.iter().map(|&row| labels[row]).collect();
        own.sort_unstable();
        let pairs: usize = own.chunk_by(|a, b| a == b).map(|run| run.len() * (run.len() - 1)).sum();
        agreeing += pairs as f64 / (group.len() - 1) as f64;
        rows += group.len() as f64;
    }
    agreeing / rows
}
