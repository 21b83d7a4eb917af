//! Seeded inputs for the generated programs, rich in the values at which arithmetic goes wrong.

use super::{Kind, Mixed, Pair, Point};
use fastrand::Rng;
use hetdsl::Complex;
use ndarray::{Array2, Axis, ShapeBuilder};

pub struct Input {
    pub n: usize,
    pub m: usize,
    random: Rng,
}

impl Input {
    /// A small input, a degenerate one, and one large enough to be shared among threads.
    pub const ROUNDS: u64 = 3;

    pub fn new(seed: u64, round: u64) -> Self {
        let mut random = Rng::with_seed(seed * Self::ROUNDS + round);
        let (n, m) = match round {
            0 => (random.usize(5..40), random.usize(2..9)),
            1 => (random.usize(0..4), random.usize(1..4)),
            _ => (random.usize(40..80), random.usize(33..70)),
        };
        Self { n, m, random }
    }

    pub fn value<T: Sample>(&mut self) -> T {
        T::sample(&mut self.random)
    }

    /// Long enough for `n` rows of `m`, with some to spare.
    pub fn array<T: Sample>(&mut self) -> Vec<T> {
        (0..(self.n + 3) * (self.m + 3) + 4).map(|_| self.value()).collect()
    }

    /// Bins that start small, so that plain Rust does not overflow in adding to them.
    pub fn bins<T: From<u8>>(&mut self) -> Vec<T> {
        (0..self.random.usize(1..20)).map(|_| self.random.u8(1..9).into()).collect()
    }

    /// `n` by `m`, in any memory order.
    pub fn grid<T: Sample>(&mut self) -> Array2<T> {
        let shape = (self.n, self.m).set_f(self.random.bool());
        let mut grid = Array2::from_shape_simple_fn(shape, || self.value());
        (0..2).filter(|_| self.random.u8(..4) == 0).for_each(|axis| grid.invert_axis(Axis(axis)));
        grid
    }
}

pub trait Sample {
    fn sample(random: &mut Rng) -> Self;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Sample for $ty {
            fn sample(random: &mut Rng) -> Self {
                match random.u8(..16) {
                    0 => Self::MIN,
                    1 => Self::MAX,
                    2 => 1 << random.u32(..Self::BITS),
                    3..8 => random.u64(..) as Self,
                    8 => random.i8(-9..0) as Self,
                    _ => random.u8(..20) as Self,
                }
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

macro_rules! floats {
    ($($ty:ty)*) => {$(
        impl Sample for $ty {
            fn sample(random: &mut Rng) -> Self {
                let tiny = Self::MIN_POSITIVE / 8.0;
                let special = [0.0, -0.0, Self::NAN, Self::INFINITY, Self::NEG_INFINITY, Self::MAX, tiny];
                match random.u8(..16) {
                    0 => special[random.usize(..special.len())],
                    1..3 => (random.i64(..) >> random.u8(..64)) as Self,
                    3..8 => Self::from(random.i8(..)) / 2.0,
                    _ => (random.f64() * 20.0 - 10.0) as Self,
                }
            }
        }
    )*};
}
floats!(f32 f64);

impl Sample for bool {
    fn sample(random: &mut Rng) -> Self {
        random.bool()
    }
}

impl<A: Sample, B: Sample> Sample for (A, B) {
    fn sample(random: &mut Rng) -> Self {
        (A::sample(random), B::sample(random))
    }
}

impl<T: Sample, const N: usize> Sample for [T; N] {
    fn sample(random: &mut Rng) -> Self {
        std::array::from_fn(|_| T::sample(random))
    }
}

impl<T: Sample> Sample for Option<T> {
    fn sample(random: &mut Rng) -> Self {
        (random.u8(..4) > 0).then(|| T::sample(random))
    }
}

impl<T: Sample> Sample for Complex<T> {
    fn sample(random: &mut Rng) -> Self {
        Complex::new(T::sample(random), T::sample(random))
    }
}

impl<T: Sample> Sample for Pair<T> {
    fn sample(random: &mut Rng) -> Self {
        Pair { left: T::sample(random), right: T::sample(random) }
    }
}

impl Sample for Point {
    fn sample(random: &mut Rng) -> Self {
        Point(f32::sample(random), f32::sample(random))
    }
}

impl Sample for Mixed {
    fn sample(random: &mut Rng) -> Self {
        let ((flag, wide), (small, kind)) = Sample::sample(random);
        Mixed { flag, wide, small, kind }
    }
}

impl Sample for Kind {
    fn sample(random: &mut Rng) -> Self {
        [Kind::Low, Kind::Middle, Kind::High][random.usize(..3)]
    }
}
