//! Which featurisers each input has, and where their columns lie in a frame.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sortal_core::{Context, Error, Result};

use super::pictures::PictureMaps;
use super::tokens::Analyzer;
use super::{FeatureChoice, Featuriser, Modality, TextMap};
use crate::data::frame::Frame;
use crate::data::schema::{self, Field, Kind};
use crate::data::table::Table;
use crate::data::{Data, Inputs, Layout};
use crate::notice::Notice;
use crate::read::{Files, Reader};

#[derive(Clone, Serialize, Deserialize)]
pub struct Extractor {
    /// Of a table. With none, the rows are pictures, and the one featuriser is theirs.
    columns: Vec<InputColumn>,
    /// Columns share these, so that a network is held once.
    pub(super) featurisers: Vec<Featuriser>,
}

#[derive(Clone, Serialize, Deserialize)]
struct InputColumn {
    field: Field,
    /// Places in the extractor's list.
    featurisers: Vec<usize>,
}

/// One column of a table as an extractor reads it.
pub struct Input<'a> {
    pub field: &'a Field,
    pub featurisers: Vec<&'a Featuriser>,
    /// The columns of the frame that it gives.
    pub columns: Range<usize>,
}

impl Extractor {
    /// The extractor for `data`, with the features in `choices` and the usual ones for all else.
    pub fn choose(
        data: &Data,
        choices: &[FeatureChoice],
        context: &Context,
        notices: &mut Vec<Notice>,
    ) -> Result<Self> {
        choices.iter().try_for_each(FeatureChoice::check)?;
        let extractor = match &data.inputs {
            Inputs::Table(table) => {
                let choices = choices.iter().map(|choice| choice.resolved(context)).collect::<Result<Vec<_>>>()?;
                Self::for_table(table, &choices, context, notices).map_err(|error| error.at(&data.path))?
            }
            Inputs::Pictures(source) => {
                let is_for_cells =
                    |choice: &&FeatureChoice| choice.modality().is_some_and(|it| it != Modality::Pictures);
                if let Some(choice) = choices.iter().find(is_for_cells) {
                    return Err(choice.unsuitable().at(&data.path));
                }
                Self::of_pictures(PictureMaps::choose(
                    &**source,
                    &FeatureChoice::of(choices, Modality::Pictures),
                    context,
                )?)
            }
        };
        Ok(extractor)
    }

    fn for_table(
        table: &Table,
        choices: &[FeatureChoice],
        context: &Context,
        notices: &mut Vec<Notice>,
    ) -> Result<Self> {
        let mut fields = schema::infer(table, notices)?;
        let is_category = |field: &Field| Featuriser::Categories.takes(field.kind);
        // Someone who asks for text features knows better than the guess that nothing is text.
        if !FeatureChoice::of(choices, Modality::Text).is_empty() && fields.iter().all(|field| field.kind != Kind::Text)
        {
            fields.iter_mut().filter(|field| is_category(field)).for_each(|field| field.kind = Kind::Text);
        }
        let pictures = fields.iter().find(|field| field.kind == Kind::Picture);
        let has_input = |modality: Modality| match modality {
            Modality::Pictures => pictures.is_some(),
            Modality::Text => fields.iter().any(|field| field.kind == Kind::Text),
            Modality::Categories => fields.iter().any(is_category),
        };
        if let Some(choice) = choices.iter().find(|choice| choice.modality().is_some_and(|it| !has_input(it))) {
            return Err(choice.unsuitable());
        }
        let mut featurisers = Featuriser::for_cells(choices);
        for source in FeatureChoice::of(choices, Modality::Text).iter().filter_map(FeatureChoice::source) {
            featurisers.push(Featuriser::Encoder(TextMap::load(source, context)?));
        }
        if let Some(field) = pictures {
            let files = Files::listed(table, table.find(&field.name)?);
            let maps = PictureMaps::choose(&files, &FeatureChoice::of(choices, Modality::Pictures), context)?;
            featurisers.push(Featuriser::Pictures(maps));
        }
        Ok(Self::of_fields(fields, featurisers))
    }

    /// Each field gets all the featurisers that take its kind.
    fn of_fields(fields: Vec<Field>, mut featurisers: Vec<Featuriser>) -> Self {
        featurisers.retain(|featuriser| fields.iter().any(|field| featuriser.takes(field.kind)));
        let column = |field: Field| InputColumn {
            featurisers: (0..featurisers.len()).filter(|&place| featurisers[place].takes(field.kind)).collect(),
            field,
        };
        Self { columns: fields.into_iter().map(column).collect(), featurisers }
    }

    /// Leaves the named columns out, of itself and of its `frames`, unless they are all that it has. Returns whether it did.
    pub fn leave_out<'a>(&mut self, names: &[String], frames: impl Iterator<Item = &'a mut Frame>) -> bool {
        let fields: Vec<Field> = self.fields().filter(|field| !names.contains(&field.name)).cloned().collect();
        if fields.is_empty() {
            return false;
        }
        let columns = self.column_names();
        for frame in frames {
            let mut is_kept = columns.iter().map(|name| !names.contains(name));
            frame.columns.retain(|_| is_kept.next().unwrap_or(true));
        }
        *self = Self::of_fields(fields, std::mem::take(&mut self.featurisers));
        true
    }

    /// Reads the same rows, and spends nothing on the features of pictures. Its frames have the same row hashes.
    pub fn for_hashing(&self) -> Self {
        let plain = |featuriser: &Featuriser| match featuriser {
            Featuriser::Pictures(maps) => Featuriser::Pictures(maps.without_maps()),
            other => other.clone(),
        };
        Self { columns: self.columns.clone(), featurisers: self.featurisers.iter().map(plain).collect() }
    }

    fn of_pictures(maps: PictureMaps) -> Self {
        Self { columns: Vec::new(), featurisers: vec![Featuriser::Pictures(maps)] }
    }

    /// Designed features to set against a backbone, if the pictures are tiny.
    pub fn for_tiny_pictures(data: &Data) -> Option<Self> {
        let Inputs::Pictures(source) = &data.inputs else { return None };
        PictureMaps::for_tiny(&**source).map(Self::of_pictures)
    }

    /// Counts words where it would have made TF-IDF. It must have the usual featurisers.
    pub fn count_words(&mut self) {
        if !self.takes_pictures() {
            let mut featurisers = Featuriser::for_cells(&[FeatureChoice::Counts]);
            featurisers.extend(self.picture_maps().cloned().map(Featuriser::Pictures));
            *self = Self::of_fields(self.fields().cloned().collect(), featurisers);
        }
    }

    /// Whether its rows are pictures, not those of a table.
    pub fn takes_pictures(&self) -> bool {
        self.columns.is_empty()
    }

    /// Whether it reads pictures, alone or beside other columns.
    pub fn reads_pictures(&self) -> bool {
        self.picture_maps().is_some()
    }

    /// The table columns that it reads.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = &Field> + Clone {
        self.columns.iter().map(|column| &column.field)
    }

    /// The same, with what is made of each.
    pub fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        let widths: Vec<usize> = self.featurisers.iter().map(|featuriser| featuriser.names().len()).collect();
        let mut end = 0;
        self.columns.iter().map(move |InputColumn { field, featurisers }| {
            let start = end;
            end += featurisers.iter().map(|&place| widths[place]).sum::<usize>();
            Input {
                field,
                featurisers: featurisers.iter().map(|&place| &self.featurisers[place]).collect(),
                columns: start..end,
            }
        })
    }

    /// The featurisers in the order of the columns that they give, once for each input that has them.
    fn in_order(&self) -> Vec<&Featuriser> {
        if self.takes_pictures() {
            return self.featurisers.iter().collect();
        }
        self.columns.iter().flat_map(|column| &column.featurisers).map(|&place| &self.featurisers[place]).collect()
    }

    /// A reader for more data like that of this `layout`.
    pub fn reader(&self, layout: &Layout, classes: &[String]) -> Reader {
        let named = |is_meant: fn(Kind) -> bool| {
            self.fields().filter(|field| is_meant(field.kind)).map(|field| field.name.clone()).collect()
        };
        Reader::remembering(layout.clone(), named(|_| true), named(|kind| kind == Kind::Picture), classes.into())
    }

    pub fn picture_maps(&self) -> Option<&PictureMaps> {
        self.featurisers.iter().find_map(|it| if let Featuriser::Pictures(maps) = it { Some(maps) } else { None })
    }

    /// The same with a text encoder beside its other features of text, or `alone` in their place.
    pub fn with_text_encoder(&self, map: TextMap, alone: bool) -> Self {
        let kept = self.featurisers.iter().filter(|featuriser| !(alone && featuriser.takes(Kind::Text))).cloned();
        Self::of_fields(self.fields().cloned().collect(), kept.chain([Featuriser::Encoder(map)]).collect())
    }

    pub fn text_maps(&self) -> impl Iterator<Item = &TextMap> {
        self.featurisers.iter().filter_map(|it| if let Featuriser::Encoder(map) = it { Some(map) } else { None })
    }

    pub fn picture_maps_mut(&mut self) -> Option<&mut PictureMaps> {
        self.featurisers.iter_mut().find_map(|it| if let Featuriser::Pictures(maps) = it { Some(maps) } else { None })
    }

    /// For each column of its frames, whether it holds the words of a text.
    pub fn word_columns(&self) -> Vec<bool> {
        let of = |featuriser: &Featuriser| {
            let are_words = matches!(featuriser, Featuriser::Terms(tokenizer) if tokenizer.analyzer == Analyzer::Words);
            vec![are_words; featuriser.names().len()]
        };
        self.in_order().into_iter().flat_map(of).collect()
    }

    /// The names of the features for text or pictures, as the option takes them.
    pub fn maps_for(&self, kind: Kind) -> Vec<String> {
        let mut names: Vec<String> =
            self.featurisers.iter().filter(|it| it.takes(kind)).flat_map(Featuriser::names).collect();
        names.dedup();
        names
    }

    pub fn map_names(&self) -> Vec<String> {
        [self.maps_for(Kind::Picture), self.maps_for(Kind::Text)].concat()
    }

    /// The name of each column of its frames.
    pub fn column_names(&self) -> Vec<String> {
        if self.takes_pictures() {
            return self.column_maps();
        }
        self.inputs().flat_map(|input| vec![input.field.name.clone(); input.columns.len()]).collect()
    }

    /// The kind of features in each column of its frames.
    pub fn column_maps(&self) -> Vec<String> {
        self.in_order().into_iter().flat_map(Featuriser::names).collect()
    }

    /// A frame of no rows, against which a stored model is checked. Fails unless the extractor is sound.
    pub fn empty_frame(&self) -> Result<Frame> {
        let is_served = |InputColumn { field, featurisers }: &InputColumn| {
            let takes_it = |&place: &usize| self.featurisers.get(place).is_some_and(|it| it.takes(field.kind));
            // Only text can be described in several ways.
            (featurisers.len() == 1 || (featurisers.len() > 1 && field.kind == Kind::Text))
                && featurisers.iter().all(takes_it)
        };
        let of_pictures = self.featurisers.iter().filter(|it| it.takes(Kind::Picture)).count();
        let is_sound = if self.takes_pictures() {
            of_pictures == 1 && self.featurisers.len() == 1
        } else {
            self.columns.iter().all(is_served)
                && of_pictures == usize::from(self.fields().any(|it| it.kind == Kind::Picture))
        };
        Error::unless_sound(is_sound, "the columns and their featurisers")?;
        let mut frame = Frame::without_columns(0);
        for featuriser in self.in_order() {
            frame.columns.extend(featuriser.empty_columns()?);
        }
        Ok(frame)
    }
}
