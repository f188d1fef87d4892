//! Sums of four products of bytes in each lane of a vector, for each instruction set that has them.

use super::{Product, QUAD};

/// Its functions may be called only where the processor has its instructions.
pub(super) trait Dot {
    /// `LANES` sums, or as many quads of bytes. Any bits are a value of it.
    type Vector: Copy;
    const LANES: usize;
    /// What [`Self::repeat`] takes off each byte.
    const OFFSET: i32 = 0;

    #[inline(always)]
    unsafe fn zero() -> Self::Vector {
        // SAFETY: any bits are a vector.
        unsafe { std::mem::zeroed() }
    }

    /// `weights` must begin a whole vector.
    #[inline(always)]
    unsafe fn load(weights: *const Self::Vector) -> Self::Vector {
        // SAFETY: as for this function.
        unsafe { weights.read_unaligned() }
    }

    unsafe fn repeat(bytes: [u8; QUAD]) -> Self::Vector;

    unsafe fn add_products(sums: Self::Vector, bytes: Self::Vector, weights: Self::Vector) -> Self::Vector;
}

type Run = fn(Product);

/// A way to work out a product, compiled with the `$feature`s, if this processor `$has` them.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! tiled {
    ($dot:ty, $rows:literal x $vectors:literal, $has:ident, $($feature:tt),*) => {{
        $(#[target_feature(enable = $feature)])*
        fn run(product: Product) {
            // SAFETY: these features are those of its instructions.
            unsafe { product.run::<$dot, $rows, $vectors>() }
        }
        // SAFETY: it is handed out only where the processor has them.
        let run: Run = |product| unsafe { run(product) };
        ($(std::arch::$has!($feature))&&*).then_some(run)
    }};
}

/// Those of this processor, the fastest first.
pub(super) fn instruction_sets() -> impl Iterator<Item = Run> {
    // SAFETY: it needs no special instructions.
    let plain: Run = |product| unsafe { product.run::<Plain, 4, 4>() };
    [
        #[cfg(target_arch = "x86_64")]
        tiled!(x86::Vnni512, 6 x 4, is_x86_feature_detected, "avx512vnni", "avx512bw", "avx512vl"),
        #[cfg(target_arch = "x86_64")]
        tiled!(x86::Vnni256, 6 x 2, is_x86_feature_detected, "avxvnni", "avx2"),
        #[cfg(target_arch = "x86_64")]
        tiled!(x86::Avx2, 4 x 2, is_x86_feature_detected, "avx2"),
        #[cfg(target_arch = "aarch64")]
        tiled!(arm::Neon, 6 x 4, is_aarch64_feature_detected, "dotprod"),
        Some(plain),
    ]
    .into_iter()
    .flatten()
}

struct Plain;

impl Dot for Plain {
    type Vector = i32;
    const LANES: usize = 1;

    unsafe fn repeat(bytes: [u8; QUAD]) -> i32 {
        i32::from_ne_bytes(bytes)
    }

    unsafe fn add_products(sums: i32, bytes: i32, weights: i32) -> i32 {
        let pairs = bytes.to_ne_bytes().into_iter().zip(weights.to_ne_bytes());
        sums + pairs.map(|(byte, weight)| i32::from(byte) * i32::from(weight as i8)).sum::<i32>()
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Dot, QUAD};

    /// AVX-512 VNNI.
    pub struct Vnni512;

    impl Dot for Vnni512 {
        type Vector = __m512i;
        const LANES: usize = 16;

        #[inline(always)]
        unsafe fn repeat(bytes: [u8; QUAD]) -> __m512i {
            // SAFETY: as for the trait.
            unsafe { _mm512_set1_epi32(i32::from_ne_bytes(bytes)) }
        }

        #[inline(always)]
        unsafe fn add_products(sums: __m512i, bytes: __m512i, weights: __m512i) -> __m512i {
            // SAFETY: as for the trait.
            unsafe { _mm512_dpbusd_epi32(sums, bytes, weights) }
        }
    }

    /// AVX-VNNI.
    pub struct Vnni256;

    impl Dot for Vnni256 {
        type Vector = __m256i;
        const LANES: usize = 8;

        #[inline(always)]
        unsafe fn repeat(bytes: [u8; QUAD]) -> __m256i {
            // SAFETY: as for the trait.
            unsafe { _mm256_set1_epi32(i32::from_ne_bytes(bytes)) }
        }

        #[inline(always)]
        unsafe fn add_products(sums: __m256i, bytes: __m256i, weights: __m256i) -> __m256i {
            // SAFETY: as for the trait.
            unsafe { _mm256_dpbusd_avx_epi32(sums, bytes, weights) }
        }
    }

    /// It sums pairs of products in sixteen bits first.
    pub struct Avx2;

    impl Dot for Avx2 {
        type Vector = __m256i;
        const LANES: usize = 8;

        #[inline(always)]
        unsafe fn repeat(bytes: [u8; QUAD]) -> __m256i {
            // SAFETY: as for the trait.
            unsafe { _mm256_set1_epi32(i32::from_ne_bytes(bytes)) }
        }

        #[inline(always)]
        unsafe fn add_products(sums: __m256i, bytes: __m256i, weights: __m256i) -> __m256i {
            // SAFETY: as for the trait.
            unsafe {
                _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_maddubs_epi16(bytes, weights), _mm256_set1_epi16(1)))
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::{int32x4_t, vdupq_n_s32};

    use super::{Dot, QUAD};

    /// Its dot product wants both sides signed.
    pub struct Neon;

    /// Rust has no stable name for this instruction.
    #[inline]
    #[target_feature(enable = "dotprod")]
    fn sdot(mut sums: int32x4_t, bytes: int32x4_t, weights: int32x4_t) -> int32x4_t {
        // SAFETY: it only reads and writes these registers.
        unsafe {
            std::arch::asm!(
                "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
                inout(vreg) sums, in(vreg) bytes, in(vreg) weights,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sums
    }

    impl Dot for Neon {
        type Vector = int32x4_t;
        const LANES: usize = 4;
        const OFFSET: i32 = 128;

        #[inline(always)]
        unsafe fn repeat(bytes: [u8; QUAD]) -> int32x4_t {
            // SAFETY: as for the trait.
            unsafe { vdupq_n_s32((u32::from_ne_bytes(bytes) ^ 0x8080_8080) as i32) }
        }

        #[inline(always)]
        unsafe fn add_products(sums: int32x4_t, bytes: int32x4_t, weights: int32x4_t) -> int32x4_t {
            // SAFETY: as for the trait.
            unsafe { sdot(sums, bytes, weights) }
        }
    }
}
