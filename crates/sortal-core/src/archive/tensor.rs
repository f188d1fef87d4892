use std::ops::Deref;
use std::sync::Arc;

use bytemuck::Pod;
use safetensors::Dtype;

/// A number that a [`Tensor`] can hold.
pub trait Element: Pod + Send + Sync {
    const DTYPE: Dtype;
    fn is_sound(self) -> bool;
}

macro_rules! elements {
    ($($number:ty => $dtype:ident, $sound:expr;)*) => {$(
        impl Element for $number {
            const DTYPE: Dtype = Dtype::$dtype;
            fn is_sound(self) -> bool {
                $sound(self)
            }
        }
    )*};
}

elements! {
    half::f16 => F16, half::f16::is_finite;
    f32 => F32, f32::is_finite;
    f64 => F64, f64::is_finite;
    i8 => I8, |_| true;
    u8 => U8, |_| true;
    u32 => U32, |_| true;
    u64 => U64, |_| true;
}

/// A row-major array, cheap to clone, that is stored outside the JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor<T> {
    pub(super) shape: Vec<usize>,
    pub(super) values: Arc<Vec<T>>,
}

impl<T> Tensor<T> {
    pub fn new(shape: &[usize], values: Vec<T>) -> Self {
        assert_eq!(shape.iter().product::<usize>(), values.len());
        Self { shape: shape.to_vec(), values: Arc::new(values) }
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }
}

impl<T: Clone> Tensor<T> {
    /// Copies the values first if another tensor shares them.
    pub fn values_mut(&mut self) -> &mut [T] {
        Arc::make_mut(&mut self.values).as_mut_slice()
    }
}

impl<T> From<Vec<T>> for Tensor<T> {
    fn from(values: Vec<T>) -> Self {
        Self::new(&[values.len()], values)
    }
}

impl<T> Deref for Tensor<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.values
    }
}
