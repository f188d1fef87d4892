//! Pixels that can be changed, for augmentation and for stress tests.

use image::codecs::jpeg::JpegEncoder;
use image::{ExtendedColorType, ImageFormat};
use sortal_core::kernels::add_scaled;
use sortal_core::{Error, Result, Rng, normal};
use sortal_nn::Shape;

use super::picture::{Picture, Samples, brightness, to_bytes};

/// Grey or RGB values in 0..1, row by row.
#[derive(Clone)]
pub struct Raster {
    pub shape: Shape,
    pub values: Vec<f32>,
}

impl Raster {
    pub fn new(picture: &Picture, shape: Shape) -> Self {
        let rgb = picture.resized(shape.width, shape.height);
        Self { shape, values: if shape.channels == 1 { brightness(&rgb) } else { rgb } }
    }

    pub fn into_picture(self) -> Picture {
        let Self { shape: Shape { width, height, channels }, values } = self;
        let rgb = if channels == 1 { values.iter().flat_map(|&grey| [grey; 3]).collect() } else { values };
        Picture { width, height, samples: Samples::Fine(rgb) }
    }

    pub fn shorter_side(&self) -> f32 {
        self.shape.width.min(self.shape.height) as f32
    }

    /// `change` gets each value and its channel.
    pub fn mapped(mut self, mut change: impl FnMut(f32, usize) -> f32) -> Self {
        let channels = (0..self.shape.channels).cycle();
        self.values
            .iter_mut()
            .zip(channels)
            .for_each(|(value, channel)| *value = change(*value, channel).clamp(0.0, 1.0));
        self
    }

    fn mean(&self) -> f32 {
        (self.values.iter().copied().map(f64::from).sum::<f64>() / self.values.len() as f64) as f32
    }

    pub fn with_noise(self, deviation: f32, rng: &mut Rng) -> Self {
        self.mapped(|value, _| value + deviation * normal(rng))
    }

    pub fn with_contrast(self, factor: f32) -> Self {
        let mean = self.mean();
        self.mapped(|value, _| mean + factor * (value - mean))
    }

    /// Each pixel takes the colour at `source` of its place, both measured from the centre in
    /// pixels. Beyond the edge, the edge goes on.
    pub fn warped(&self, source: impl Fn([f32; 2]) -> [f32; 2]) -> Self {
        let Shape { width, height, channels } = self.shape;
        let [middle_x, middle_y] = [width, height].map(|len| (len - 1) as f32 / 2.0);
        let taps = |at: f32, len: usize| {
            let at = at.clamp(0.0, (len - 1) as f32);
            let low = at as usize;
            let share = at - (at as usize) as f32;
            [(low, 1.0 - share), ((low + 1).min(len - 1), share)]
        };
        let mut values = vec![0.0; self.values.len()];
        for (y, row) in values.chunks_exact_mut(width * channels).enumerate() {
            for (x, out) in row.chunks_exact_mut(channels).enumerate() {
                let [x, y] = source([x as f32 - middle_x, y as f32 - middle_y]);
                for (row, down) in taps(y + middle_y, height) {
                    for (col, across) in taps(x + middle_x, width) {
                        add_scaled(out, down * across, &self.values[(row * width + col) * channels..]);
                    }
                }
            }
        }
        Self { values, ..*self }
    }

    /// A Gaussian blur, whose `deviation` is in pixels.
    pub fn blurred(mut self, deviation: f32) -> Self {
        let Shape { width, height, channels } = self.shape;
        let reach = (3.0 * deviation).ceil() as isize;
        let bell = |offset: isize| (-0.5 * (offset as f32 / deviation).powi(2)).exp();
        let total: f32 = (-reach..=reach).map(bell).sum();
        // Along each row, and then among whole rows.
        for (len, unit) in [(width, channels), (height, width * channels)] {
            let mut values = vec![0.0; self.values.len()];
            for (offset, weight) in (-reach..=reach).map(|offset| (offset, bell(offset) / total)) {
                for (out, line) in values.chunks_exact_mut(len * unit).zip(self.values.chunks_exact(len * unit)) {
                    for (at, out) in out.chunks_exact_mut(unit).enumerate() {
                        add_scaled(out, weight, &line[at.saturating_add_signed(offset).min(len - 1) * unit..]);
                    }
                }
            }
            self.values = values;
        }
        self
    }

    /// A rectangle of this `share` of the area takes the mean value. `corner` says where, in 0..1.
    pub fn occluded(mut self, share: f32, corner: [f32; 2]) -> Self {
        let Shape { width, height, channels } = self.shape;
        let mean = self.mean();
        let [cols, rows] = [(width, corner[0]), (height, corner[1])].map(|(len, at)| {
            let covered = (len as f32 * share.sqrt()).round() as usize;
            let start = ((len - covered) as f32 * at).round() as usize;
            start..start + covered
        });
        rows.for_each(|row| self.values[(row * width + cols.start) * channels..][..cols.len() * channels].fill(mean));
        self
    }

    /// After being saved as a JPEG.
    pub fn compressed(self, quality: u8) -> Result<Self> {
        let Shape { width, height, channels } = self.shape;
        let mut jpeg = Vec::new();
        let colours = if channels == 1 { ExtendedColorType::L8 } else { ExtendedColorType::Rgb8 };
        let decoded = JpegEncoder::new_with_quality(&mut jpeg, quality)
            .encode(&to_bytes(&self.values), width as u32, height as u32, colours)
            .and_then(|()| image::load_from_memory_with_format(jpeg.as_slice(), ImageFormat::Jpeg))
            .map_err(Error::input)?;
        Ok(Self { values: decoded.as_bytes().iter().map(|&byte| f32::from(byte) / 255.0).collect(), ..self })
    }
}

/// Turns a point about the origin.
pub fn turned([x, y]: [f32; 2], degrees: f32) -> [f32; 2] {
    let (sin, cos) = degrees.to_radians().sin_cos();
    [x * cos - y * sin, x * sin + y * cos]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grey(side: usize, values: Vec<f32>) -> Raster {
        Raster { shape: Shape { height: side, width: side, channels: 1 }, values }
    }

    #[test]
    fn a_quarter_turn_and_a_flip_move_whole_pixels() {
        let raster = grey(2, vec![0.1, 0.2, 0.3, 0.4]);
        assert_eq!(raster.warped(|[x, y]| [-x, y]).values, [0.2, 0.1, 0.4, 0.3]);
        let turned = raster.warped(|point| turned(point, 90.0)).values;
        assert!(turned.iter().zip([0.2, 0.4, 0.1, 0.3]).all(|(a, b)| (a - b).abs() < 1e-6));
    }

    #[test]
    fn a_blurred_point_is_the_bell_curve() {
        let mut point = vec![0.0; 21 * 21];
        point[10 * 21 + 10] = 1.0;
        for (place, value) in grey(21, point).blurred(1.5).values.into_iter().enumerate() {
            let square = [place / 21, place % 21].map(|at| (at as f32 - 10.0).powi(2)).iter().sum::<f32>();
            assert!((value - (-square / 4.5).exp() / (4.5 * std::f32::consts::PI)).abs() < 1e-4);
        }
    }

    #[test]
    fn an_occlusion_covers_its_share() {
        let stripes = grey(20, (0..400).map(|place| (place % 2) as f32).collect());
        assert_eq!(stripes.occluded(0.25, [1.0, 0.3]).values.iter().filter(|&&value| value == 0.5).count(), 100);
    }
}
