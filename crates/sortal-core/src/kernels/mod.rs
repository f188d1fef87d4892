//! Inner loops, compiled for several instruction sets and chosen at run time.

/// Runs a generic test with each instruction set that this processor has.
#[cfg(test)]
macro_rules! for_each_instruction_set {
    ($test:ident) => {
        $test(rten_simd::isa::GenericIsa::new());
        #[cfg(target_arch = "x86_64")]
        {
            if let Some(isa) = rten_simd::isa::Avx2Isa::new() {
                $test(isa);
            }
            if let Some(isa) = rten_simd::isa::Avx512Isa::new() {
                $test(isa);
            }
        }
        #[cfg(target_arch = "aarch64")]
        if let Some(isa) = rten_simd::isa::ArmNeonIsa::new() {
            $test(isa);
        }
    };
}

mod exponential;
pub mod gram;
pub mod int8;
mod packed;
mod strassen;
mod tile;
mod vector;

pub use exponential::{logistic, softmax};
pub use packed::{Packed, Rows};
pub use strassen::Strassen;
pub use vector::{
    add_scaled, dot, exp, manhattan, par_add_scaled, par_dot, par_update, squared_distance, transposed, unit_length,
};

use rten_simd::ops::BitOps;
use rten_simd::{Isa, SimdOp};

/// How many f32 the widest vector of this processor holds.
pub fn lanes() -> usize {
    struct Lanes;
    impl SimdOp for Lanes {
        type Output = usize;
        fn eval<I: Isa>(self, isa: I) -> usize {
            isa.f32().len()
        }
    }
    Lanes.dispatch()
}

/// Runs `work` compiled for the widest vectors of this processor. Mark the closure and what it
/// calls `#[inline(always)]`, or they are compiled for the oldest processor instead.
#[inline]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    struct Work<F>(F);
    impl<R, F: FnOnce() -> R> SimdOp for Work<F> {
        type Output = R;
        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> R {
            self.0()
        }
    }
    Work(work).dispatch()
}
