//! Labelled photos, a table or text in; a calibrated, honestly tested classifier out.
//!
//! ```
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("model.sortal");
//! use sortal::{Context, Model, Reader, Trainer};
//!
//! let data = Reader::default().target("species").read("examples/penguins.csv")?;
//! let trained = Trainer::default().train(data)?;
//! println!("{}", trained.evaluation.accuracy);
//! trained.model.save(&path)?;
//!
//! let model = Model::load(&path)?;
//! let new = model.reader().read("examples/penguins.csv")?;
//! assert_eq!(model.predict(&new, &Context::default())?[0].label.as_deref(), Some("Adelie"));
//! # Ok::<(), sortal::Error>(())
//! ```
//!
//! The library never prints and never exits. It works on rayon's current thread pool.

#![forbid(unsafe_code)]

mod calibrate;
mod data;
mod decide;
mod explain;
mod features;
mod file;
mod metrics;
pub mod models;
mod notice;
mod optim;
mod pipeline;
pub mod playground;
mod read;
mod report;
mod select;
mod shift;
mod stats;
mod words;

pub use calibrate::Calibration;
pub use data::Data;
pub use data::augmentation::Augmentation;
pub use data::cell::DecimalMark;
pub use data::date::DateOrder;
pub use decide::{Costs, Decisions, Footing, Goal, Promise};
pub use explain::neighbours::Neighbour;
pub use features::{Components, FeatureChoice, PixelWeights, Projection, Reduce, Separation, usual_cache};
pub use file::{Destination, Output, VectorFormat, discard_unfinished_outputs};
pub use metrics::{Answered, ClassMetrics, Curves, Metrics, Reliability, ReliabilityBin};
pub use notice::Notice;
pub use pipeline::{
    Audit, Baseline, Basis, Change, Cluster, ConceptShift, Confusion, Contribution, CovariateShift, Decider, Delivered,
    Delivery, Embedder, Embedding, Evaluation, Exhibit, Exhibits, Explanation, FORMAT_VERSION, HeatMap, Insight,
    LabelShift, Map, MarkedText, Method, Model, NetworkRun, NotRun, Ordeal, Performance, PolicyChange, Prediction,
    Reason, Robustness, RowCounts, Sets, Shift, Status, Stress, StressTest, Summary, Suspect, Trained, Trainer, Worker,
    audit,
};
pub use read::{Annotations, ArrayBytes, Body, Labels, Memory, PictureFile, Reader, read};
pub use report::{Fact, Figure, MAX_REPORTED};
pub use select::{Learning, LossCurves, Losses, Regularisation, Standing, Tried};
pub use sortal_core::{Context, Device, Error, ErrorKind, Meter, Progress, Result, Unit, matrix, set_threads};
pub use sortal_nn::Norm;
pub use sortal_nn::training::{Epoch, History, Verdict};
pub use stats::Estimate;
pub use words::shell_path;
