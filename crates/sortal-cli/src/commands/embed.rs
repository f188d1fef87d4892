use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use sortal::options::{Columns, Features, Format, Hardware, Reading, Target};
use sortal::{Destination, Embedder, Reader, Result, VectorFormat};

use crate::screen::{self, Screen};
use crate::{Done, Session};

#[derive(Args)]
pub struct Arguments {
    /// A picture, a folder or array of pictures, or a table
    data: PathBuf,
    /// A .npy or .parquet file; a folder's rows are in sorted path order
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    hardware: Hardware,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let format = VectorFormat::of(&arguments.output)?;
    let destination = Destination::named(&arguments.output, &[&arguments.data])?;
    let Arguments { target, format: spelling, columns, .. } = arguments;
    let reader = Reader::default().options(Reading { target, format: spelling, columns, ..Reading::default() })?;
    let data = reader.unlabelled(&arguments.data)?;
    let context = session.context.clone().with_device(arguments.hardware.device);
    let embedder = Embedder::with_dtype(&data, &arguments.features.choices(), arguments.features.dtype, &context)?;
    let problems = embedder.save(&destination, format, &context)?;
    screen::notices(embedder.notices());
    problems.iter().for_each(|problem| screen::note(&format!("{problem}; its vector is NaN")));

    let rows = embedder.rows();
    let width = embedder.names().len();
    let path = arguments.output.to_string_lossy();
    if session.json {
        screen::json(
            &json!({"file": path, "rows": rows, "features": width, "unreadable": problems.len(), "notices": embedder.notices()}),
        )?;
    } else {
        let mut screen = Screen::default();
        screen.topic("Saved", &format!("{path}: {rows} × {width} numbers"));
        screen.show()?;
    }
    Ok(if problems.is_empty() { Done::Clean } else { Done::FoundSomething })
}
