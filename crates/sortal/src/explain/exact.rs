//! The score of a linear model or of naive Bayes is a sum over its features, and each feature belongs to some part.

use std::ops::Range;

use foldhash::HashMap;

use super::{Attribution, Question, Shares};
use crate::data::frame::Column;
use crate::features::{Content, Encoder, Featuriser, Instance, Piece, Tokenizer};
use crate::models::Fitted;
use crate::select::Pipeline;
use crate::stats::Contrast;

/// `None` for a model whose score is no such sum.
pub fn exact(
    pipeline: &Pipeline,
    instance: &Instance,
    Question { head, class, rival }: Question,
) -> Option<Attribution> {
    let encoder = &pipeline.encoder;
    let offsets = &pipeline.log_class_weights[head];
    let (model, pair) =
        pipeline.heads.classifiers[head].among_present([class, rival]).filter(|_| pipeline.heads.hidden.is_none())?;
    // An encoder's vector is of the whole text, and no part of it belongs to one word.
    if instance.view.columns().zip(0..).any(|(it, column)| it.column.embeds_texts() && encoder.uses(column)) {
        return None;
    }
    let features = || encoder.unprojected(&instance.view).dense_rows(0..1).into_values();
    let (base, terms, weights, errors) = match model {
        Fitted::Linear(linear) => {
            let Contrast { weights, intercept, errors } = encoder.pulled_back(linear.contrast(pair));
            let features = features();
            let times = |factors: &[f64]| {
                factors.iter().zip(&features).map(|(factor, &value)| factor * f64::from(value)).collect::<Vec<_>>()
            };
            (intercept, times(&weights), Some(weights), errors.as_deref().map(times))
        }
        Fitted::Bayes(bayes) if !encoder.is_projected() => {
            let (base, terms) = bayes.evidence(&features(), pair);
            (base, terms, None, None)
        }
        _ => return None,
    };
    let spans = encoder.spans();
    let shares = |Piece { columns, content, .. }: &Piece| {
        let own = spans[columns.start].start..spans[columns.end - 1].end;
        let total = terms[own.clone()].iter().sum::<f64>();
        let mut grid = [0; 2];
        let mut error = None;
        let parts = match content {
            Content::Cell(_) => {
                error = errors.as_ref().map(|errors| errors[own].iter().map(|error| error.abs()).sum());
                vec![total]
            }
            Content::Sparse(entries) => {
                let share = |&(index, _): &(usize, f64)| {
                    encoder.place(columns.start, index as u64).map_or(0.0, |place| terms[own.start + place])
                };
                entries.iter().map(share).collect()
            }
            Content::Text(text, words, featurisers) => {
                let mut parts = vec![0.0; words.len()];
                for (column, featuriser) in columns.clone().zip(featurisers) {
                    let &&Featuriser::Terms(tokenizer) = featuriser else { continue };
                    share_among_words(
                        text,
                        words,
                        tokenizer,
                        (encoder, column),
                        &terms[spans[column].clone()],
                        &mut parts,
                    );
                }
                parts
            }
            Content::Picture(picture, _, maps) => {
                let weights = weights.as_ref().and_then(|weights| {
                    let Column::Vectors(vectors) = instance.view.whole_column(columns.start) else { return None };
                    let len = vectors.middle + vectors.width();
                    encoder.on_vectors(columns.start, &weights[spans[columns.start].clone()], len)
                });
                match maps.placed(picture, &terms[own], weights.as_ref()) {
                    Some((size, parts)) => {
                        grid = size;
                        parts
                    }
                    None => Vec::new(),
                }
            }
        };
        Shares { rest: total - parts.iter().sum::<f64>(), parts, error, grid }
    };
    Some(Attribution {
        base: base - offsets[class] + offsets[rival],
        pieces: instance.pieces.iter().map(shares).collect(),
    })
}

/// Adds each term's share to the words that it occurs in, evenly; a pair of words counts for both.
fn share_among_words(
    text: &str,
    words: &[Range<usize>],
    tokenizer: Tokenizer,
    (encoder, column): (&Encoder, usize),
    terms: &[f64],
    parts: &mut [f64],
) {
    let hashes =
        |span: Range<usize>| tokenizer.cut(&text[span]).spans.into_iter().map(|(hash, _)| hash).collect::<Vec<_>>();
    let singles: Vec<Vec<u64>> = words.iter().cloned().map(hashes).collect();
    let mut holders: HashMap<u64, Vec<usize>> = HashMap::default();
    let mut previous: Option<usize> = None;
    for (word, own) in singles.iter().enumerate().filter(|(_, own)| !own.is_empty()) {
        own.iter().for_each(|&hash| holders.entry(hash).or_default().push(word));
        if let Some(previous) = previous.replace(word) {
            let is_new =
                |hash: &u64| own.binary_search(hash).is_err() && singles[previous].binary_search(hash).is_err();
            let joint = hashes(words[previous].start..words[word].end).into_iter().filter(is_new);
            joint.for_each(|hash| holders.entry(hash).or_default().extend([previous, word]));
        }
    }
    // In the order of the whole text's terms, so that the sums are the same in every run.
    let mut present = hashes(0..text.len());
    present.dedup();
    for hash in present {
        if let Some((place, holders)) = encoder.place(column, hash).zip(holders.get(&hash)) {
            holders.iter().for_each(|&word| parts[word] += terms[place] / holders.len() as f64);
        }
    }
}
