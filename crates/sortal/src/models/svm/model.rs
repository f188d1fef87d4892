use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sortal_core::kernels::{Packed, Rows};
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Error, Result, Tensor};

use super::kernel::Kernel;
use super::solver::Solution;
use crate::models::learner::{Names, Scorer, score_blocks};
use crate::models::reduction::{couple, pairs};
use crate::models::reference::StoredRows;
use crate::optim::lbfgs::Convergence;
use crate::words::{count, quoted, rounded};

/// A margin of 1 is worth about this much in log odds, when the duels of many classes are combined.
const LOG_ODDS_PER_MARGIN: f64 = 3.0;

/// A fitted kernel support vector machine.
#[derive(Clone, Serialize, Deserialize)]
pub struct SvmModel {
    kernel: Kernel,
    /// Class by class.
    vectors: StoredRows,
    support: Tensor<u32>,
    per_class: Vec<usize>,
    /// For each support vector, its signed multiplier against each other class.
    multipliers: Tensor<f32>,
    /// For each pair of classes.
    intercepts: Tensor<f64>,
    margin_widths: Tensor<f64>,
    convergence: Option<Convergence>,
    #[serde(skip)]
    packed: OnceLock<Vec<Packed>>,
}

impl SvmModel {
    pub(super) fn new(x: &Matrix, kernel: Kernel, by_class: &[Vec<usize>], solutions: &[Solution]) -> Self {
        let rivals = by_class.len() - 1;
        let mut multipliers: Vec<Dense<f32>> = by_class.iter().map(|rows| Dense::zeros(rows.len(), rivals)).collect();
        for ((first, second), solution) in pairs(by_class.len()).zip(solutions) {
            let (of_first, of_second) = solution.betas.split_at(by_class[first].len());
            for (class, rival, betas) in [(first, second - 1, of_first), (second, first, of_second)] {
                multipliers[class].iter_rows_mut().zip(betas).for_each(|(row, &beta)| row[rival] = beta as f32);
            }
        }
        let mut support = Vec::new();
        let mut per_class = Vec::new();
        let mut kept = Vec::new();
        for (rows, multipliers) in by_class.iter().zip(&multipliers) {
            let mut used: Vec<usize> =
                (0..rows.len()).filter(|&place| multipliers.row(place).iter().any(|&beta| beta != 0.0)).collect();
            used.resize(used.len().max(1), 0);
            support.extend(used.iter().map(|&place| rows[place]));
            kept.extend(multipliers.select(&used).into_values());
            per_class.push(used.len());
        }
        let each = |pick: fn(&Solution) -> f64| solutions.iter().map(pick).collect::<Vec<_>>().into();
        Self {
            kernel,
            vectors: StoredRows::new(x.select(&support)),
            multipliers: Tensor::new(&[support.len(), rivals], kept),
            support: support.iter().map(|&row| row as u32).collect::<Vec<_>>().into(),
            per_class,
            intercepts: each(|solution| solution.intercept),
            margin_widths: each(|solution| 2.0 / solution.squared_length.max(1e-30).sqrt()),
            convergence: Convergence::of_all(solutions.iter().map(|solution| solution.convergence)),
            packed: OnceLock::new(),
        }
    }

    /// The training rows that are support vectors, class by class.
    pub fn support(&self) -> &[u32] {
        &self.support
    }

    pub fn support_vectors(&self) -> Matrix {
        self.vectors.matrix()
    }

    /// In the kernel's space, for the pairs of classes (0, 1), (0, 2), ..., (1, 2), ...
    pub fn margin_widths(&self) -> &[f64] {
        &self.margin_widths
    }

    /// Each class's multipliers.
    fn packed(&self) -> &[Packed] {
        let rivals = self.per_class.len() - 1;
        let pack = |first: &mut usize, &vectors: &usize| {
            let mut packed = Packed::new(vectors, rivals);
            packed.set_rows(&self.multipliers[*first * rivals..], rivals);
            *first += vectors;
            Some(packed)
        };
        self.packed.get_or_init(|| self.per_class.iter().scan(0, pack).collect())
    }
}

impl SvmModel {
    /// How many support vectors each class has.
    pub fn per_class(&self) -> &[usize] {
        &self.per_class
    }

    /// For each support vector, its signed multiplier against each other class.
    pub fn multipliers(&self) -> &[f32] {
        &self.multipliers
    }

    /// For each pair of classes.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    /// For each row and pair of classes; positive speaks for the first.
    pub fn margins(&self, x: &Matrix) -> Dense<f64> {
        self.map_margins(x, self.intercepts.len(), |margins, out| out.copy_from_slice(margins))
    }

    /// `convert` turns each row's margins into `width` numbers.
    fn map_margins(&self, x: &Matrix, width: usize, convert: impl Fn(&[f64], &mut [f64]) + Sync) -> Dense<f64> {
        let classes = self.per_class.len();
        let reference = self.vectors.reference();
        let packed = self.packed();
        let rivals = classes - 1;
        let stride = reference.rows();
        score_blocks(x, width, |rows, out| {
            let mut kernel = Vec::new();
            let mut sums = vec![0.0; rows.len() * classes * rivals];
            let mut first = 0;
            self.kernel.rows(reference, x, &rows.clone().collect::<Vec<_>>(), &mut kernel);
            for (class, packed) in packed.iter().enumerate() {
                packed.multiply(
                    Rows { values: &kernel[first..], count: rows.len(), stride },
                    None,
                    &mut sums[class * rivals..],
                    classes * rivals,
                );
                first += self.per_class[class];
            }
            for (sums, out) in sums.chunks_exact(classes * rivals).zip(out.chunks_exact_mut(width)) {
                let margin = |((a, b), intercept): ((usize, usize), &f64)| {
                    f64::from(sums[a * rivals + b - 1]) + f64::from(sums[b * rivals + a]) + intercept
                };
                convert(&pairs(classes).zip(self.intercepts.iter()).map(margin).collect::<Vec<_>>(), out);
            }
        })
    }
}

impl Scorer for SvmModel {
    fn scores(&self, x: &Matrix) -> Dense<f64> {
        self.map_margins(x, self.per_class.len(), |margins, scores| match margins {
            [margin] => scores[1] = -margin,
            _ => couple(margins.iter().map(|margin| margin * LOG_ODDS_PER_MARGIN), scores),
        })
    }

    fn check(&self, features: usize, classes: usize) -> Result<()> {
        let vectors = self.vectors.rows();
        let duels = classes * (classes - 1) / 2;
        let counts_fit =
            self.per_class.len() == classes && self.per_class.iter().all(|count| (1..=vectors).contains(count));
        let shapes_fit = self.multipliers.shape() == [vectors, classes - 1]
            && [self.intercepts.len(), self.margin_widths.len()] == [duels; 2];
        Error::unless_sound(
            self.vectors.fits(features) && counts_fit && shapes_fit && self.per_class.iter().sum::<usize>() == vectors,
            "the support vectors",
        )
    }

    fn convergence(&self) -> Option<Convergence> {
        self.convergence
    }

    fn holds(&self) -> Option<String> {
        Some(format!("the features of {} (support vectors)", count(self.vectors.rows(), "training row")))
    }

    fn details(&self, names: &Names) -> Value {
        const MAX_LISTED_VALUES: usize = 100_000;
        let duels = || {
            pairs(self.per_class.len())
                .map(|(a, b)| [&names.classes[a], &names.classes[b]])
                .zip(self.margin_widths.iter())
        };
        let narrowest = duels().min_by(|a, b| a.1.total_cmp(b.1));
        let narrowest = narrowest.map(|([a, b], &width)| {
            format!("the narrowest margin, between {} and {}, is {} wide", quoted(a), quoted(b), rounded(width))
        });
        let vectors = (self.vectors.rows() * names.features.len() <= MAX_LISTED_VALUES)
            .then(|| self.support_vectors().dense_rows(0..self.vectors.rows()));
        json!({
            "kernel": self.kernel,
            "n_support": self.per_class,
            "support": &self.support[..],
            "support_vectors": vectors.as_ref().map(|vectors| vectors.iter_rows().collect::<Vec<_>>()),
            "margins": duels().map(|(classes, width)| json!({"classes": classes, "margin_width": width})).collect::<Value>(),
            "text": [count(self.vectors.rows(), "support vector"), narrowest.unwrap_or_default()],
        })
    }
}
