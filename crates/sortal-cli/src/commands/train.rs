use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use sortal::options::{Columns, Hardware, Order, Reading, Training};
use sortal::{Data, Destination, Error, Reader, Result, Trained, Trainer, shell_path};

use crate::arguments::{DecisionOptions, Labelled};
use crate::screen::{self, Screen};
use crate::{Done, Session, TRAINER};

#[derive(Args)]
pub struct Arguments {
    /// A folder with one subfolder per class, a table (CSV, JSON, Parquet, a workbook and more) or several with the same columns, or a .npy or IDX array
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The model file; the report goes beside it [default: model.sortal]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Test on this data, not on a share of DATA
    #[arg(long, value_name = "DATA")]
    test: Option<PathBuf>,
    /// The labels of the --test data
    #[arg(long, value_name = "FILE", requires = "test")]
    test_labels: Option<PathBuf>,
    /// The sheet of a --test workbook
    #[arg(long, value_name = "NAME", requires = "test")]
    test_sheet: Option<String>,
    /// For a network: where training keeps its state, to go on after a kill [default: the model's name with .checkpoint]
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    reading: Labelled,
    #[command(flatten)]
    order: Order,
    #[command(flatten)]
    training: Training,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    hardware: Hardware,
    #[command(flatten)]
    decisions: DecisionOptions,
}

impl Arguments {
    fn trainer(&self, session: &Session) -> Result<Trainer> {
        let context = session.context.clone().with_device(self.hardware.device);
        Ok(Trainer::default().options(self.training.clone()).decisions(self.decisions.read()?).context(context))
    }

    fn read(&self) -> Result<Data> {
        let others = Reading { order: self.order.clone(), columns: self.columns.clone(), ..Reading::default() };
        let reader = self.reading.apply(Reader::default(), others)?;
        let data = reader.read_all(&self.data)?;
        let Some(path) = &self.test else { return Ok(data) };
        let mut reader = reader.for_test_of(&data);
        if let Some(sheet) = &self.test_sheet {
            reader = reader.sheet(sheet);
        }
        if let Some(labels) = &self.test_labels {
            reader = reader.labels(labels);
        }
        Ok(data.with_test(reader.read(path)?))
    }

    /// The files of any folder of weights.
    fn weight_files(&self) -> Vec<PathBuf> {
        let folders = self.training.features.features.iter().filter_map(|choice| choice.folder()?.read_dir().ok());
        let paths = folders.flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|kind| kind == "json" || kind == "safetensors")).collect()
    }

    /// None if the model goes to a device and no checkpoint is named.
    fn checkpoint(&self, model: &Destination, report: Option<&Destination>) -> Result<Option<Destination>> {
        let file = match &self.checkpoint {
            Some(path) => Destination::checkpoint(path)?,
            None if model.is_stream() => return Ok(None),
            None => Destination::checkpoint(model.path().with_added_extension("checkpoint"))?,
        };
        if [Some(model), report].into_iter().flatten().any(|output| output.is_same(&file)) {
            return Err(
                Error::input("the checkpoint would replace the model or its report").help("name another --checkpoint")
            );
        }
        Ok(Some(file))
    }

    /// The model file, and the report beside it unless the model goes to a device.
    fn destinations(&self) -> Result<(Destination, Option<Destination>)> {
        let optional =
            [&self.test, &self.test_labels, &self.reading.labels, &self.decisions.costs].into_iter().flatten();
        let weights = self.weight_files();
        let inputs: Vec<&Path> = optional.chain(&self.data).chain(&weights).map(PathBuf::as_path).collect();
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
    if (trainer.trains_network() || arguments.checkpoint.is_some())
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
        document["split"] = json!(model.summary().split);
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
