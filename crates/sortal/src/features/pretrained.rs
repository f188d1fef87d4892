//! How an extractor's pretrained networks compute, and where they are read.

use sortal_core::flags::DTYPE;
use sortal_core::{Context, Error, Result};

use super::{Dtype, Extractor, Featuriser};
use crate::data::Data;
use crate::data::schema::Kind;

impl Extractor {
    /// Takes its transformers in int8 where `dtype` asks for that with this data. It must not have middle layers yet.
    pub fn round(&mut self, dtype: Dtype, data: &Data, context: &Context) -> Result<()> {
        let origin = data.all();
        let rounded = self
            .images(&origin)
            .map(|images| images.maps.rounded(dtype, images.count(), |row| images.picture(row), context));
        if let Some((maps, rounded)) = self.picture_maps_mut().zip(rounded) {
            *maps = rounded;
        }
        let text = self.fields().find(|field| field.kind == Kind::Text);
        if let Some(place) = data.table().zip(text).map(|(table, field)| table.find(&field.name)).transpose()? {
            for featuriser in &mut self.featurisers {
                if let Featuriser::Encoder(map) = featuriser {
                    map.round(dtype, data.rows(), |row| origin.cell(row, place), context);
                }
            }
        }
        Ok(())
    }

    /// Fails if int8 was asked for, and its pretrained networks are all of another kind.
    pub fn check_rounded(&self, dtype: Dtype) -> Result<()> {
        if dtype == Dtype::Int8 && self.dtype() == Some(Dtype::F32) {
            return Err(Error::input("only transformers can compute in int8").help(format!("leave out {DTYPE}")));
        }
        Ok(())
    }

    /// `None` if it has no pretrained network; int8 if any computes so.
    pub fn dtype(&self) -> Option<Dtype> {
        let of_pictures = self.picture_maps().into_iter().flat_map(|maps| maps.backbones()).map(|it| it.is_quantised());
        let is_rounded = of_pictures.chain(self.text_maps().map(|map| map.encoder.is_quantised())).max()?;
        Some(if is_rounded { Dtype::Int8 } else { Dtype::F32 })
    }

    /// With transformers that give their middle layers too, which costs no other pass.
    pub fn with_middle_layers(&self) -> Self {
        let mut layered = self.clone();
        for featuriser in &mut layered.featurisers {
            match featuriser {
                Featuriser::Pictures(maps) => maps.read_middle_layers(),
                Featuriser::Encoder(map) => map.encoder = map.encoder.with_middle_layers(),
                _ => {}
            }
        }
        layered
    }
}
