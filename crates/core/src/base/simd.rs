//! Vectors of `f64` at a width chosen at run time.
//!
//! Code that is generic over `Simd` must be `#[inline(always)]` all the way up to `Width::run`, and
//! must keep vector arithmetic out of closures, or it is compiled without the vector instructions.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Sub};

pub(crate) use pulp::{Simd, WithSimd};

pub(crate) const MAX_LANES: usize = 8;
/// Vectors in a buffer that stays in the first-level cache between the stages of a loop.
pub(crate) const BATCH: usize = 32;
pub(crate) const LANE_INDICES: [f64; MAX_LANES] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];

#[derive(Debug, Clone, Copy)]
pub enum Width {
    /// AVX-512, AVX2, NEON or scalar instructions.
    Native(pulp::Arch),
    /// Two lanes in portable code, so that any machine can test NEON's width.
    #[cfg(feature = "emulated-widths")]
    Emulated128,
    /// Eight lanes in portable code, so that any machine can test AVX-512's width.
    #[cfg(feature = "emulated-widths")]
    Emulated512,
}

impl Default for Width {
    fn default() -> Self {
        Self::Native(pulp::Arch::new())
    }
}

impl Width {
    /// Every width that this machine can run.
    pub fn all() -> Vec<Self> {
        let mut widths = vec![Self::Native(pulp::Arch::Scalar), Self::default()];
        #[cfg(target_arch = "x86_64")]
        if pulp::x86::V4::is_available() {
            widths.extend(pulp::x86::V3::try_new().map(|avx2| Self::Native(pulp::Arch::V3(avx2))));
        }
        #[cfg(feature = "emulated-widths")]
        widths.extend([Self::Emulated128, Self::Emulated512]);
        widths
    }

    #[inline(always)]
    pub(crate) fn run<Op: WithSimd>(self, op: Op) -> Op::Output {
        match self {
            Self::Native(arch) => arch.dispatch(op),
            #[cfg(feature = "emulated-widths")]
            Self::Emulated128 => pulp::Scalar128b.vectorize(op),
            #[cfg(feature = "emulated-widths")]
            Self::Emulated512 => pulp::Scalar512b.vectorize(op),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd>(S, S::f64s);

#[derive(Clone, Copy)]
pub(crate) struct Mask<S: Simd>(S, S::m64s);

impl<S: Simd> Lanes<S> {
    pub const COUNT: usize = size_of::<S::f64s>() / size_of::<f64>();

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self(simd, simd.splat_f64s(value))
    }

    /// The first values of the slice, with zeros in the lanes that it is too short to fill.
    #[inline(always)]
    pub fn load(simd: S, values: &[f64]) -> Self {
        match values.get(..Self::COUNT) {
            Some(full) => Self(simd, bytemuck::pod_read_unaligned(bytemuck::cast_slice(full))),
            None => Self(simd, simd.partial_load_f64s(values)),
        }
    }

    /// Writes as many lanes as fit.
    #[inline(always)]
    pub fn store(self, values: &mut [f64]) {
        match values.get_mut(..Self::COUNT) {
            Some(full) => full.copy_from_slice(bytemuck::cast_slice(&[self.1])),
            None => self.0.partial_store_f64s(values, self.1),
        }
    }

    #[cfg(test)]
    pub fn to_array(self) -> [f64; MAX_LANES] {
        let mut values = [0.0; MAX_LANES];
        self.store(&mut values);
        values
    }

    /// `self * factor + addend`, fused where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f64s(self.1, factor.1, addend.1))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        // pulp's own goes through a function that is not always inlined.
        Self(self.0, self.0.and_f64s(self.1, self.0.splat_f64s(f64::from_bits(u64::MAX >> 1))))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f64s(self.1, other.1))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(self.0, self.0.min_f64s(self.1, other.1))
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.0.reduce_sum_f64s(self.1)
    }

    /// False in lanes that hold a NaN.
    #[inline(always)]
    pub fn below(self, other: Self) -> Mask<S> {
        Mask(self.0, self.0.less_than_f64s(self.1, other.1))
    }

    #[inline(always)]
    pub fn powi(self, mut exponent: u32) -> Self {
        let (mut power, mut square) = (Self::splat(self.0, 1.0), self);
        while exponent > 0 {
            if exponent % 2 == 1 {
                power = power * square;
            }
            square = square * square;
            exponent /= 2;
        }
        power
    }

    /// `exp` to about two units in the last place, for arguments up to 700.
    ///
    /// Arguments below -500 count as -500, which keeps products clear of slow subnormal numbers.
    #[inline(always)]
    pub fn exp(self) -> Self {
        Self::exp_each([self])[0]
    }

    /// Several exponentials step by step together, so that none waits for its own last result.
    #[inline(always)]
    pub fn exp_each<const N: usize>(arguments: [Self; N]) -> [Self; N] {
        const LN2_HIGH: f64 = f64::from_bits(0x3FE6_2E42_FEE0_0000);
        const LN2_LOW: f64 = 1.908_214_929_270_587_7e-10;
        const ROUNDER: f64 = (3u64 << 51) as f64;
        let simd = arguments[0].0;
        let (mut rests, mut scales) = (arguments, arguments);
        for i in 0..N {
            let x = arguments[i].max(Self::splat(simd, -500.0));
            let shifted =
                x.mul_add(Self::splat(simd, std::f64::consts::LOG2_E), Self::splat(simd, ROUNDER));
            let twos = shifted - Self::splat(simd, ROUNDER);
            let rest = twos.mul_add(Self::splat(simd, -LN2_HIGH), x);
            rests[i] = twos.mul_add(Self::splat(simd, -LN2_LOW), rest);
            scales[i] = twos.exp2_of_whole();
        }
        // The even and odd terms are two chains of half the length.
        let (mut squares, mut values) = (rests, rests);
        let mut even = [Self::splat(simd, INVERSE_FACTORIALS[12]); N];
        let mut odd = [Self::splat(simd, INVERSE_FACTORIALS[11]); N];
        for i in 0..N {
            squares[i] = rests[i] * rests[i];
        }
        for half in (1..6).rev() {
            for i in 0..N {
                even[i] =
                    even[i].mul_add(squares[i], Self::splat(simd, INVERSE_FACTORIALS[2 * half]));
                odd[i] =
                    odd[i].mul_add(squares[i], Self::splat(simd, INVERSE_FACTORIALS[2 * half - 1]));
            }
        }
        for i in 0..N {
            let above_one = even[i].mul_add(rests[i], odd[i]) * rests[i];
            values[i] = above_one.mul_add(scales[i], scales[i]);
        }
        values
    }

    #[inline(always)]
    fn exp2_of_whole(self) -> Self {
        // Adding 2^20 puts the biased exponent in the low bits of the upper 32-bit word, where
        // the one shift that pulp has at every width can move it into the exponent field.
        let Self(simd, biased) = self + Self::splat(self.0, f64::from((1 << 20) + 1023));
        if Self::COUNT == 1 {
            return Self(simd, bytemuck::cast(bytemuck::cast::<_, u64>(biased) << 20));
        }
        Self(
            simd,
            bytemuck::cast(simd.wrapping_dyn_shl_u32s(bytemuck::cast(biased), simd.splat_u32s(20))),
        )
    }
}

/// Replaces the first `count` arguments, and perhaps a few more, by their exponentials.
#[inline(always)]
pub(crate) fn exp_in_place<S: Simd>(arguments: &mut [Lanes<S>; BATCH], count: usize) {
    const TOGETHER: usize = 4;
    for group in arguments.as_chunks_mut::<TOGETHER>().0.iter_mut().take(count.div_ceil(TOGETHER)) {
        *group = Lanes::exp_each(*group);
    }
}

#[inline(always)]
pub(crate) fn exp_all<S: Simd>(arguments: &mut [Lanes<S>]) {
    let (groups, rest) = arguments.as_chunks_mut::<4>();
    for group in groups {
        *group = Lanes::exp_each(*group);
    }
    for argument in rest {
        *argument = argument.exp();
    }
}

pub(crate) const INVERSE_FACTORIALS: [f64; 32] = {
    let mut table = [1.0; 32];
    let (mut n, mut factorial) = (1, 1.0);
    while n < table.len() {
        factorial *= n as f64;
        table[n] = 1.0 / factorial;
        n += 1;
    }
    table
};

impl<S: Simd> Mask<S> {
    /// True in the first `count` lanes.
    #[inline(always)]
    pub fn first(simd: S, count: usize) -> Self {
        Lanes::load(simd, &LANE_INDICES).below(Lanes::splat(simd, count as f64))
    }

    #[inline(always)]
    pub fn select(self, if_true: Lanes<S>, if_false: Lanes<S>) -> Lanes<S> {
        Lanes(self.0, self.0.select_f64s(self.1, if_true.1, if_false.1))
    }

    /// `values` where true, and zero elsewhere.
    #[inline(always)]
    pub fn keep(self, values: Lanes<S>) -> Lanes<S> {
        self.select(values, Lanes::splat(self.0, 0.0))
    }
}

macro_rules! operators {
    ($($type:ident: $trait:ident $method:ident $instruction:ident;)*) => {$(
        impl<S: Simd> $trait for $type<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$instruction(self.1, other.1))
            }
        }
    )*};
}

operators! {
    Lanes: Add add add_f64s;
    Lanes: Sub sub sub_f64s;
    Lanes: Mul mul mul_f64s;
    Lanes: Div div div_f64s;
    Mask: BitAnd bitand and_m64s;
    Mask: BitOr bitor or_m64s;
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Exp(f64);

    impl WithSimd for Exp {
        type Output = f64;

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> f64 {
            Lanes::splat(simd, self.0).exp().to_array()[Lanes::<S>::COUNT - 1]
        }
    }

    #[test]
    fn exp_matches_the_standard_library_at_every_width() {
        for width in Width::all() {
            assert_eq!(width.run(Exp(0.0)), 1.0);
            assert!(width.run(Exp(f64::NEG_INFINITY)) < 1e-200);
            for step in 0..50_000 {
                let x = 1.0 - 0.010_013 * f64::from(step);
                let error = width.run(Exp(x)) / x.exp() - 1.0;
                assert!(error.abs() < 5e-16, "{width:?} at {x}: {error:e}");
            }
        }
    }
}
