//! One value of an array, as it lies in the file.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
    Ascii,
    Utf32,
}

#[derive(Clone, Copy)]
pub struct Element {
    pub kind: Kind,
    /// In bytes: 1 to 8 for a number, and 2, 4 or 8 for a float.
    pub size: usize,
    pub big_endian: bool,
}

impl Element {
    fn bits(self, bytes: &[u8]) -> u64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
    }

    fn signed(self, bytes: &[u8]) -> i64 {
        let unused = 64 - 8 * self.size;
        (self.bits(bytes) << unused) as i64 >> unused
    }

    pub fn number(self, bytes: &[u8]) -> f64 {
        match (self.kind, self.size) {
            (Kind::Signed, _) => self.signed(bytes) as f64,
            (Kind::Float, 2) => half::f16::from_bits(self.bits(bytes) as u16).into(),
            (Kind::Float, 4) => f32::from_bits(self.bits(bytes) as u32).into(),
            (Kind::Float, _) => f64::from_bits(self.bits(bytes)),
            _ => self.bits(bytes) as f64,
        }
    }

    /// The value as a label; NaN is no label.
    pub fn text(self, bytes: &[u8]) -> String {
        match self.kind {
            Kind::Bool => if bytes[0] == 0 { "False" } else { "True" }.into(),
            Kind::Unsigned => self.bits(bytes).to_string(),
            Kind::Signed => self.signed(bytes).to_string(),
            Kind::Float if self.number(bytes).is_nan() => String::new(),
            Kind::Float if self.size < 8 => (self.number(bytes) as f32 + 0.0).to_string(),
            Kind::Float => (self.number(bytes) + 0.0).to_string(),
            Kind::Ascii => String::from_utf8_lossy(bytes).trim_end_matches('\0').into(),
            Kind::Utf32 => {
                let codes = bytes.chunks_exact(4).map(|code| self.bits(code) as u32).take_while(|&code| code != 0);
                codes.map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
            }
        }
    }
}
