//! Histograms of the training rows, class by class, for new rows to be held against.

use rand::RngExt;
use serde::{Deserialize, Serialize};
use sortal_core::kernels::Packed;
use sortal_core::{Context, Error, Result, Tensor};

use crate::data::concealed::MIN_SUBJECTS;
use crate::data::frame::{Column, Frame};
use crate::data::view::{ColumnView, View};
use crate::features::Space;
use crate::split::Rows;

const SAMPLE_ROWS: usize = 30_000;
const RANGES: usize = 10;
const MAX_CATEGORIES: usize = 30;
/// Pictures and text have no columns to watch, so random directions among their features stand in.
const DIRECTIONS: usize = 24;
const MAX_COUNTS: usize = 1 << 20;

/// Something about a row that falls into bins. The last bin is for a missing value, or for any other category.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Aspect {
    Number { column: usize, edges: Vec<f64> },
    Category { column: usize, names: Vec<String> },
    Direction { index: usize, edges: Vec<f64> },
}

impl Aspect {
    pub fn bins(&self) -> usize {
        match self {
            Self::Number { edges, .. } | Self::Direction { edges, .. } => edges.len() + 2,
            Self::Category { names, .. } => names.len() + 1,
        }
    }

    /// Each row's bin, or `None` if the frame has no such column.
    fn sort(&self, view: &View, projected: &[f32]) -> Option<Vec<usize>> {
        let range = |edges: &[f64], value: f64| {
            if value.is_nan() { edges.len() + 1 } else { edges.partition_point(|&edge| edge < value) }
        };
        match self {
            Self::Direction { index, edges } => {
                let values = projected.iter().skip(*index).step_by(DIRECTIONS);
                (*index < DIRECTIONS).then(|| values.map(|&value| range(edges, value.into())).collect())
            }
            Self::Number { column, edges } => {
                let ColumnView { column: Column::Numbers(numbers), rows } = view.column(*column)? else { return None };
                Some(rows.iter().map(|&row| range(edges, numbers[row])).collect())
            }
            Self::Category { column, names } => {
                let ColumnView { column: Column::Categories(categories), rows } = view.column(*column)? else {
                    return None;
                };
                let bins: Vec<usize> = categories
                    .names()
                    .map(|name| names.iter().position(|known| known == name).unwrap_or(names.len()))
                    .collect();
                Some(rows.iter().map(|&row| bins[categories.code(row)]).collect())
            }
        }
    }
}

/// Edges that part the values into ranges of about equal size; a very common value gets its own.
fn edges(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sorted: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let mut edges: Vec<f64> =
        (1..RANGES).filter_map(|part| sorted.get(part * sorted.len() / RANGES)).copied().collect();
    let below = |edge: &f64| sorted[..sorted.partition_point(|value| value < edge)].last().copied();
    edges.extend(edges.clone().windows(2).filter(|pair| pair[0] == pair[1]).filter_map(|pair| below(&pair[0])));
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    edges
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Profile {
    pub aspects: Vec<Aspect>,
    /// One per row; none for a table without text.
    directions: Tensor<f32>,
    /// The rows of each class; one number for all if a row may have several labels.
    pub sizes: Vec<usize>,
    /// One row per class, with the bins of all aspects end to end.
    counts: Tensor<u32>,
}

impl Profile {
    pub fn fit<Role>(training: &Rows<Role>, space: &Space, context: &Context) -> Self {
        let rng = &mut context.rng("profile");
        let has_directions = training
            .view()
            .columns()
            .any(|it| !matches!(it.column, Column::Numbers(_) | Column::Categories(_) | Column::Dates(_)));
        let sample = training.sample(if has_directions { SAMPLE_ROWS / 4 } else { SAMPLE_ROWS }, rng);
        let view = &sample.view();
        let classes = if training.is_multi_label() { 1 } else { training.classes() };
        let directions: Vec<f32> = (0..DIRECTIONS * space.width() * usize::from(has_directions))
            .map(|_| rng.random_range(-1.0..1.0))
            .collect();
        let mut profile = Self {
            aspects: Vec::new(),
            directions: directions.into(),
            sizes: vec![0; classes],
            counts: Vec::new().into(),
        };
        let projected = profile.project(space, view);

        let along = |index: usize| Aspect::Direction {
            index,
            edges: edges(projected.iter().skip(index).step_by(DIRECTIONS).map(|&value| value.into())),
        };
        let of_column = |(column, ColumnView { column: values, rows }): (usize, ColumnView)| match values {
            Column::Numbers(numbers) => {
                Some(Aspect::Number { column, edges: edges(rows.iter().map(|&row| numbers[row])) })
            }
            Column::Categories(categories) => {
                // A category that few subjects have is no sign of how common it is, and may be their secret.
                let subjects = categories.subjects(rows, &sample.targets().groups);
                let counted = categories.counts(rows.iter().copied()).into_iter().zip(categories.names()).enumerate();
                let mut seen: Vec<(usize, &str)> =
                    counted.filter(|&(code, _)| subjects.of(code) >= MIN_SUBJECTS).map(|(_, it)| it).collect();
                seen.sort_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(b.1)));

                Some(Aspect::Category {
                    column,
                    names: seen.iter().take(MAX_CATEGORIES).map(|&(_, name)| name.into()).collect(),
                })
            }
            _ => None,
        };
        let mut room = MAX_COUNTS / classes;
        let all = (0..DIRECTIONS)
            .filter(|_| has_directions)
            .map(along)
            .chain(view.columns().enumerate().filter_map(of_column));
        profile.aspects =
            all.take_while(|aspect| room.checked_sub(aspect.bins()).inspect(|&left| room = left).is_some()).collect();

        let class_of = |index: usize| if classes == 1 { 0 } else { sample.targets().labels[index] as usize };
        (0..view.count()).for_each(|index| profile.sizes[class_of(index)] += 1);
        let width = profile.bins();
        let mut counts = vec![0; classes * width];
        let mut start = 0;
        for aspect in &profile.aspects {
            aspect
                .sort(view, &projected)
                .into_iter()
                .flatten()
                .enumerate()
                .for_each(|(index, bin)| counts[class_of(index) * width + start + bin] += 1);
            start += aspect.bins();
        }
        Self { counts: Tensor::new(&[classes, width], counts), ..profile }
    }

    fn bins(&self) -> usize {
        self.aspects.iter().map(Aspect::bins).sum()
    }

    fn project(&self, space: &Space, view: &View) -> Vec<f32> {
        if self.directions.is_empty() {
            return Vec::new();
        }
        let packed = Packed::from_columns(&self.directions, space.width());
        view.chunks(8192).flat_map(|block| packed.product(space.points(&block).values())).collect()
    }

    pub fn check(&self, space: &Space, frame: &Frame, classes: usize) -> Result<()> {
        let aspects_fit = self.aspects.iter().all(|aspect| aspect.sort(&frame.all(), &[]).is_some());
        let counts_fit = self.sizes.len() == classes && self.counts.shape() == [classes, self.bins()];
        Error::unless_sound(
            aspects_fit && counts_fit && [0, DIRECTIONS * space.width()].contains(&self.directions.len()),
            "the histograms and the columns",
        )
    }

    /// For each aspect: the share of the rows in each bin, and the share that these class `shares` would give.
    pub fn compare(&self, space: &Space, view: &View, shares: &[f64]) -> Vec<[Vec<f64>; 2]> {
        let projected = self.project(space, view);
        let width = self.bins();
        let mut expected = (0..width).map(|bin| {
            let of_class = |class: usize| {
                shares[class] * f64::from(self.counts[class * width + bin]) / self.sizes[class].max(1) as f64
            };
            (0..shares.len()).map(of_class).sum::<f64>()
        });
        let compare = |aspect: &Aspect| {
            let mut seen = vec![0.0; aspect.bins()];
            aspect
                .sort(view, &projected)
                .into_iter()
                .flatten()
                .for_each(|bin| seen[bin] += (view.count() as f64).recip());
            [seen, expected.by_ref().take(aspect.bins()).collect()]
        };
        self.aspects.iter().map(compare).collect()
    }
}
