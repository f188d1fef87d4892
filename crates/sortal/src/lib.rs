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
mod copies;
mod data;
mod decide;
mod dependence;
mod evaluate;
mod exhibit;
mod explain;
mod features;
mod file;
mod metrics;
mod model;
pub mod models;
mod monitor;
mod notice;
mod novelty;
mod optim;
pub mod options;
mod parsers;
pub mod playground;
mod predict;
mod read;
mod report;
mod robustness;
mod select;
mod split;
mod stats;
mod train;
mod words;

pub use calibrate::Calibration;
pub use data::augmentation::Augmentation;
pub use data::cell::DecimalMark;
pub use data::date::DateOrder;
pub use data::options::Splitting;
pub use data::{Data, LabelType};
pub use decide::{Costs, Decisions, Footing, Goal, Promise};
pub use evaluate::{
    Audit, Baseline, Basis, Confusion, Delivered, Delivery, Evaluation, Exhibits, Robustness, Sets, UnknownClasses,
    audit,
};
pub use exhibit::Exhibit;
pub use explain::neighbours::Neighbour;
pub use explain::{Contribution, Explanation, HeatMap, MarkedText, Method, Reason};
pub use features::{Components, FeatureChoice, PixelWeights, Projection, Reduce, Separation, usual_cache};
pub use features::{Dtype, Embedder, Embedding};
pub use file::{Destination, Output, VectorFormat, discard_unfinished_outputs};
pub use metrics::{Answered, ClassMetrics, Curves, Metrics, Reliability, ReliabilityBin};
pub use model::{FORMAT_VERSION, Insight, Map, Model, PolicyChange, Summary, Suspect};
pub use models::network::NetworkRun;
pub use monitor::{Change, ConceptShift, CovariateShift, LabelShift, Shift};
pub use notice::{Notice, NoticeKind};
pub use predict::{Decider, Prediction, Reasons, Status};
pub use read::{Annotations, ArrayBytes, Body, Labels, Memory, PictureFile, Reader, read};
pub use report::{Fact, Figure, MAX_REPORTED};
pub use robustness::{NotRun, Ordeal, Performance, Stress, StressTest};
pub use select::{Learning, LossCurves, Losses, Regularisation, Standing, Tried};
pub use sortal_core::flags::{self, Flag};
pub use sortal_core::{Context, Device, Error, ErrorKind, Meter, Progress, Result, Unit, matrix, memory, set_threads};
pub use sortal_nn::Norm;
pub use sortal_nn::training::{Epoch, History, Verdict};
pub use split::{RowCounts, SplitKind, SplitSummary};
pub use stats::Estimate;
pub use train::{Cluster, Trained, Trainer, Worker};
pub use words::shell_path;
