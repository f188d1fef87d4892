//! Feature vectors as `.npy` or Parquet.

#[cfg(feature = "arrow")]
mod parquet;

use std::path::Path;

use npyz::WriterBuilder;
use sortal_core::{Context, Error, Result};

use super::{Destination, Output};
use crate::features::{Embedder, Embedding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorFormat {
    /// A matrix of f32.
    Npy,
    /// A column `id`, and one column of f32 per feature.
    Parquet,
}

impl VectorFormat {
    /// The format that a file's extension names.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "npy" => Ok(Self::Npy),
            Some(extension) if extension == "parquet" => Ok(Self::Parquet),
            _ => Err(Error::input("the name does not say which format to write")
                .at(path.display())
                .help("end it with .npy or .parquet")),
        }
    }
}

impl Embedder<'_> {
    /// Writes all vectors, and returns why any rows were unreadable.
    pub fn save(&self, destination: &Destination, format: VectorFormat, context: &Context) -> Result<Vec<Error>> {
        let mut output = destination.create()?;
        let mut problems = Vec::new();
        let batches = self
            .batches(context)
            .inspect(|batch| problems.extend(batch.iter().flat_map(|batch| batch.problems.clone())));
        let written = match format {
            VectorFormat::Npy => write_npy(&mut output, [self.rows(), self.names().len()], batches),
            #[cfg(feature = "arrow")]
            VectorFormat::Parquet => parquet::write(&mut output, self.names(), batches),
            #[cfg(not(feature = "arrow"))]
            VectorFormat::Parquet => Err(Error::input("this build cannot write Parquet files")
                .help("turn on the cargo feature `arrow` of sortal, or write .npy")),
        };
        written.map_err(|error| error.at(destination.path().display()))?;
        output.finish().map(|()| problems)
    }
}

fn write_npy(output: &mut Output, shape: [usize; 2], batches: impl Iterator<Item = Result<Embedding>>) -> Result<()> {
    let mut writer = npyz::WriteOptions::<f32>::new()
        .default_dtype()
        .shape(&shape.map(|len| len as u64))
        .writer(output)
        .begin_nd()?;
    for batch in batches {
        writer.extend(batch?.vectors.into_values())?;
    }
    Ok(writer.finish()?)
}
