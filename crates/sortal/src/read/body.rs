//! The body of a request. Nothing in it is ever taken for a path.

use std::io::Read;

use sortal_core::{Error, Result};

use super::source::{Form, GZIP_MAGIC, Source};
use super::table::{TableFile, json};
use super::{Batches, Memory, PictureFile, Reader};
use crate::data::{Data, Inputs};

const NAME: &str = "request";

/// What a body says that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Body {
    Picture,
    Csv,
    Json,
    /// One text, for a model of one column.
    Text,
}

impl Reader {
    /// Reads rows to predict, a bounded number at a time. A column of pictures holds the pictures
    /// themselves, in base64.
    pub fn read_body(&self, kind: Body, bytes: Vec<u8>) -> Result<impl Iterator<Item = Result<Data>>> {
        let refuse = |what: &str, remedy: &str| Err(Error::input(what).at(NAME).help(remedy));
        let one = |rows: Memory| -> Batches { Box::new([self.open_memory(NAME, rows)].into_iter()) };
        let batches = if bytes.trim_ascii().is_empty() {
            return refuse("the body is empty", "send a picture, CSV, or a JSON array of objects");
        } else if kind == Body::Picture {
            one(Memory::Pictures(vec![PictureFile::Bytes(bytes)]))
        } else {
            // Unpacking would get round the limit on the body's size.
            let is_packed = bytes.starts_with(GZIP_MAGIC);
            let source = Source::from_bytes(NAME, bytes)?;
            if is_packed || source.form()? != Form::Text {
                return refuse("the body is not plain text", "send it unpacked, with the Content-Type that fits it");
            }
            let text = source.into_text(self.spelling().encoding)?;
            match kind {
                Body::Text => {
                    let mut contents = String::new();
                    text.into_reader()
                        .read_to_string(&mut contents)
                        .map_err(|_| super::source::not_utf8("text").at(NAME))?;
                    one(Memory::Texts(vec![contents]))
                }
                Body::Json if !json::recognises(&text.head) => {
                    return refuse("the body is not a JSON array of objects", "write [{\"column\": value, ...}, ...]");
                }
                _ => Box::new(TableFile::open_text(text, &self.expected())?),
            }
        };
        // An empty array names no columns, so none is missed.
        let is_empty_array =
            move |data: &Result<Data>| kind == Body::Json && data.as_ref().is_ok_and(|data| data.rows() == 0);
        Ok(batches.filter(move |data| !is_empty_array(data)).map(|data| {
            let mut data = data?;
            if let Inputs::Table(table) = &mut data.inputs {
                table.holds_pictures = true;
            }
            self.assign_inputs(&mut data).map(|()| data)
        }))
    }
}
