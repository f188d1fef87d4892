use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use sortal::models::Multiclass;
use sortal::{Calibration, Data, Destination, Error, Reader, Reduce, Result, Trained, Trainer, shell_path};

use crate::arguments::{DecisionOptions, Features, Labels, Spelling, by_name, fraction, from_one};
use crate::screen::{self, Screen};
use crate::{Done, Session, TRAINER};

#[derive(Args)]
pub struct Arguments {
    /// A folder with one subfolder per class, a table (CSV, TSV, JSON Lines, Parquet, xlsx, LIBSVM), or a .npy or IDX array
    data: PathBuf,
    /// The model file; the report goes beside it [default: model.sortal]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Test on this data, not on a share of DATA
    #[arg(long, value_name = "DATA")]
    test: Option<PathBuf>,
    /// The labels of a --test array
    #[arg(long, value_name = "FILE", requires = "test")]
    test_labels: Option<PathBuf>,
    /// The sheet of a --test workbook
    #[arg(long, value_name = "NAME", requires = "test")]
    test_sheet: Option<String>,
    /// The share of rows kept aside to test on; 0 trains on all and cross-validates [default: 0.2]
    #[arg(long, value_name = "SHARE", conflicts_with = "test", allow_negative_numbers = true)]
    test_size: Option<f64>,
    /// Keep no names or fingerprints of training rows in the model; explain then names no nearest examples
    #[arg(long)]
    no_examples: bool,
    #[command(flatten)]
    labels: Labels,
    #[command(flatten)]
    spelling: Spelling,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    fitting: Fitting,
    #[command(flatten)]
    decisions: DecisionOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
struct Fitting {
    /// The kind of classifier; auto tries several and may blend them
    #[arg(long, value_name = "NAME", default_value = "auto", value_parser = PossibleValuesParser::new(["auto"].into_iter().chain(sortal::models::names())))]
    model: String,
    /// Fix a hyperparameter, such as C=1; the others are tuned
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    set: Vec<(String, Value)>,
    /// Make every class count the same, however rare
    #[arg(long, value_name = "HOW")]
    class_weight: Option<ClassWeight>,
    /// native, ovr (each class against the rest) or ovo (each pair of classes)
    #[arg(long, value_name = "HOW", default_value = "native", value_parser = by_name::<Multiclass>)]
    multiclass: Multiclass,
    /// For logistic regression and networks: let easy rows count less
    #[arg(long, value_name = "NAME")]
    loss: Option<Loss>,
    /// Reduce the features to this many principal components first
    #[arg(long, value_name = "N", value_parser = from_one)]
    pca: Option<NonZeroUsize>,
    /// Give each principal component the same variance
    #[arg(long, requires = "pca")]
    whiten: bool,
    /// Reduce the features to this many discriminant directions first
    #[arg(long, value_name = "N", conflicts_with = "pca", value_parser = from_one)]
    lda: Option<NonZeroUsize>,
    /// The time for choosing and fitting the model
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Train also on changed pictures: flip, flip-vertical, crop, shift, rotate, brightness, color, noise. Name only
    /// what cannot change a label
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    augment: Vec<String>,
    /// For a network: the most passes over the data
    #[arg(long, value_name = "N", value_parser = from_one)]
    epochs: Option<NonZeroUsize>,
    /// For a network: train against attacks of this size, for pixels of 0 to 1 or in standard deviations
    #[arg(long, value_name = "EPSILON", allow_negative_numbers = true, value_parser = fraction)]
    adversarial: Option<f64>,
    /// For a network: where training keeps its state, to go on after a kill [default: the model's name with .checkpoint]
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// auto, none, temperature, platt, beta, vector, matrix or isotonic
    #[arg(long, value_name = "NAME", default_value = "auto", value_parser = by_name::<Calibration>)]
    calibration: Calibration,
}

#[derive(Clone, Copy, ValueEnum)]
enum ClassWeight {
    Balanced,
}

#[derive(Clone, Copy, ValueEnum)]
enum Loss {
    Focal,
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (1e-3..1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds above 0")
}

/// Values may be spelled as in Python: `True`, `None`, `1e-3`, or a list such as `0.3,0.7`.
fn setting(text: &str) -> std::result::Result<(String, Value), String> {
    fn value(text: &str) -> Value {
        match (text.to_lowercase().as_str(), text.parse::<i64>(), text.parse::<f64>()) {
            ("true", ..) => true.into(),
            ("false", ..) => false.into(),
            ("none", ..) => Value::Null,
            (_, Ok(whole), _) => whole.into(),
            (_, _, Ok(number)) if !number.is_nan() => number.clamp(-1e300, 1e300).into(),
            _ if text.contains(',') || text.starts_with(['[', '(']) => {
                let items = text.trim_matches(['[', ']', '(', ')']).split_terminator(',');
                items.map(|item| value(item.trim().trim_start_matches(['[', '(']))).collect()
            }
            (word, ..) => word.into(),
        }
    }
    let (key, text) = text.split_once('=').ok_or("write it as KEY=VALUE, such as C=1")?;
    Ok((key.trim().into(), value(text.trim())))
}

impl Arguments {
    fn trainer(&self, session: &Session) -> Result<Trainer> {
        let Fitting { model, set, class_weight, multiclass, loss, pca, whiten, lda, time_limit, calibration, .. } =
            &self.fitting;
        let mut trainer = Trainer::default()
            .context(session.context.clone().with_device(self.features.device))
            .model(model)
            .calibration(*calibration)
            .multiclass(*multiclass);
        if loss.is_some() {
            if !["auto", "logistic"].contains(&model.as_str()) && !trainer.trains_network() {
                return Err(Error::input(format!("{model} cannot use the focal loss"))
                    .help("use --model logistic or a network, or leave out --loss"));
            }
            trainer = trainer.set("loss", "focal");
        }
        let pca = pca.map(|components| Reduce::Pca { components: components.get(), whiten: *whiten });
        trainer = pca
            .or(lda.map(|components| Reduce::Lda { components: components.get() }))
            .into_iter()
            .fold(trainer, Trainer::reduce);
        trainer = time_limit.iter().copied().fold(trainer, Trainer::time_limit);
        trainer = self.fitting.epochs.map(NonZeroUsize::get).into_iter().fold(trainer, Trainer::epochs);
        trainer = self.fitting.adversarial.into_iter().fold(trainer, Trainer::adversarial);
        trainer = self
            .fitting
            .augment
            .iter()
            .try_fold(trainer, |trainer, name| name.parse().map(|it| trainer.augment(it)))?;
        trainer = set.iter().fold(trainer, |trainer, (key, value)| trainer.set(key, value.clone()));
        trainer = self.features.choices()?.into_iter().fold(trainer, Trainer::features);
        trainer = self.test_size.into_iter().fold(trainer, Trainer::test_size);
        trainer = trainer.decisions(self.decisions.read()?);
        trainer = if self.no_examples { trainer.without_examples() } else { trainer };
        Ok(if class_weight.is_some() { trainer.balance_classes() } else { trainer })
    }

    fn read(&self) -> Result<Data> {
        let reader = self.features.apply(self.labels.apply(self.spelling.apply(Reader::default())?));
        let data = reader.read(&self.data)?;
        let Some(path) = &self.test else { return Ok(data) };
        let reader = self.test_sheet.iter().fold(reader.for_test_of(&data), Reader::sheet);
        let test = self.test_labels.iter().fold(reader, Reader::labels).read(path)?;
        Ok(data.with_test(test))
    }

    /// None if the model goes to a device and no checkpoint is named.
    fn checkpoint(&self, model: &Destination, report: Option<&Destination>) -> Result<Option<Destination>> {
        let file = match &self.fitting.checkpoint {
            Some(path) => Destination::checkpoint(path)?,
            None if model.is_stream() => return Ok(None),
            None => Destination::checkpoint(model.path().with_added_extension("checkpoint"))?,
        };
        match [Some(model), report].into_iter().flatten().any(|output| output.is_same(&file)) {
            true => {
                Err(Error::input("the checkpoint would replace the model or its report")
                    .help("name another --checkpoint"))
            }
            false => Ok(Some(file)),
        }
    }

    /// The model file, and the report beside it unless the model goes to a device.
    fn destinations(&self) -> Result<(Destination, Option<Destination>)> {
        let optional =
            [&self.test, &self.test_labels, &self.labels.labels, &self.decisions.costs].into_iter().flatten();
        let weights = self.features.files();
        let inputs: Vec<&Path> = optional.chain([&self.data]).chain(&weights).map(PathBuf::as_path).collect();
        let model = match &self.output {
            Some(path) => Destination::named(path, &inputs)?,
            None => Destination::implied("model.sortal", &inputs)?,
        };
        if model.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("html")) {
            return Err(Error::input("the report would replace the model")
                .at(model.path().display())
                .help("end the name with .sortal"));
        }
        let report = (!model.is_stream()).then(|| Destination::implied(model.path().with_extension("html"), &inputs));
        Ok((model, report.transpose()?))
    }
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let (model_file, report_file) = arguments.destinations()?;
    let mut trainer = arguments.trainer(session)?;
    if (trainer.trains_network() || arguments.fitting.checkpoint.is_some())
        && let Some(file) = arguments.checkpoint(&model_file, report_file.as_ref())?
    {
        trainer = trainer.checkpoint(file);
        TRAINER.get_or_init(|| trainer.clone());
    }
    let Trained { model, evaluation, .. } = trainer.train(arguments.read()?)?;
    let report = report_file
        .as_ref()
        .map(|file| file.stage(model.report_as(&evaluation, &screen::file_name(model_file.path()))?.as_bytes()))
        .transpose()?;
    model_file.replace_with(&model.to_bytes()?)?;
    report.map(sortal::Output::finish).transpose()?;
    trainer.discard_checkpoint();

    let report_path = report_file.as_ref().map(Destination::path);
    if session.json {
        screen::notices(&evaluation.notices);
        let mut document = json!(evaluation);
        document["model"] = model.describe(false);
        document["files"] =
            json!({"model": model_file.path().to_string_lossy(), "report": report_path.map(Path::to_string_lossy)});
        return screen::json(&document).map(|()| Done::Clean);
    }
    let mut screen = Screen::default();
    screen.model(&model);
    screen.gap();
    screen.result(&evaluation, false);
    screen.show_with(&evaluation.notices)?;
    screen.gap();
    let report =
        report_path.map(|path| format!(", and a report to open in a browser: {}", path.display())).unwrap_or_default();
    screen.topic("Saved", &format!("{}{report}", model_file.path().display()));
    screen.line(
        "Next",
        &format!("sortal predict {} {}", shell_path(&model_file.path().to_string_lossy()), model.example_input()),
    );
    screen.show().map(|()| Done::Clean)
}
