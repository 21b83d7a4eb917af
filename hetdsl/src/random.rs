//! Random numbers for kernels and for the host.
//!
//! The generator is Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3"
//! (SC 2011). Its numbers are a function of a seed, an index and a position, so each iteration of a loop makes a
//! generator of its own, and the result depends neither on the device nor on the order of the iterations. It is not
//! for cryptography.
//!
//! ```
//! use hetdsl::{offload, random::Random};
//!
//! #[offload]
//! fn kick(velocity: &mut [f32], seed: u64) {
//!     for i in 0..velocity.len() {
//!         velocity[i] += 0.1 * Random::new(seed, i as u64).normal_f32();
//!     }
//! }
//!
//! let mut velocity = vec![0.0; 1000];
//! kick(&mut velocity, 7);
//! assert!((velocity[5] - 0.1 * Random::new(7, 5).normal_f32()).abs() < 1e-6);
//! ```

use hetdsl_macros::offload;

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
/// What is added to the key between rounds: the golden ratio and √3 − 1, in 32 bits.
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// The block of Philox4x32-10 for a counter and a key.
#[offload(routine)]
pub fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let (a, b) = (MULTIPLIERS[0] * counter[0] as u64, MULTIPLIERS[1] * counter[2] as u64);
        counter = [
            (b >> 32) as u32 ^ counter[1] ^ key[0],
            b as u32,
            (a >> 32) as u32 ^ counter[3] ^ key[1],
            a as u32,
        ];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    counter
}

/// One stream of random numbers. A copy repeats the original's numbers.
///
/// With the feature `rand`, it implements the traits `Rng` and `SeedableRng` of rand 0.10, for use on the host.
#[offload]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Random {
    seed: u64,
    index: u64,
    /// How many words have been drawn.
    position: u64,
    /// What is left of the current block, from the front. Words are shifted out rather than indexed, so that they
    /// stay in registers.
    words: [u32; 4],
}

#[offload]
impl Random {
    /// The stream with this `index` among those of a `seed`. No two streams overlap, and making one costs nothing.
    pub fn new(seed: u64, index: u64) -> Random {
        Random { seed, index, position: 0, words: [0; 4] }
    }

    /// The stream's next word. Block `b` of its words is [`philox()`] of the counter `[b, index]` and the key `seed`,
    /// with the low half of each number first.
    pub fn u32(&mut self) -> u32 {
        if self.position.is_multiple_of(4) {
            let block = self.position / 4;
            let counter = [block as u32, (block >> 32) as u32, self.index as u32, (self.index >> 32) as u32];
            self.words = philox(counter, [self.seed as u32, (self.seed >> 32) as u32]);
        }
        let [word, b, c, d] = self.words;
        self.words = [b, c, d, 0];
        self.position = self.position.wrapping_add(1);
        word
    }

    /// The next two words, the first as the low half.
    pub fn u64(&mut self) -> u64 {
        let low = self.u32() as u64;
        low | (self.u32() as u64) << 32
    }

    /// A number in `0..count`, each exactly as likely.
    ///
    /// # Panics
    /// If `count` is 0.
    pub fn below(&mut self, count: usize) -> usize {
        assert!(count > 0, "there is no random number below 0");
        let count = count as u64;
        // Draws from the last, incomplete run of `count` values are rejected.
        let mut bits = self.u64();
        while bits - bits % count > count.wrapping_neg() {
            bits = self.u64();
        }
        (bits % count) as usize
    }

    /// A uniform number in [0, 1): a multiple of 2⁻²⁴.
    pub fn f32(&mut self) -> f32 {
        (self.u32() >> 8) as f32 * (0.5 * f32::EPSILON)
    }

    /// A uniform number in [0, 1): a multiple of 2⁻⁵³.
    pub fn f64(&mut self) -> f64 {
        (self.u64() >> 11) as f64 * (0.5 * f64::EPSILON)
    }

    /// A normal deviate with mean 0 and variance 1, by the Box–Muller transform. Its tails reach 6.7. Its last bits
    /// depend on the device's `ln` and `cos`.
    pub fn normal_f32(&mut self) -> f32 {
        let above_zero = (self.u32() as f32 + 0.5) * (1.0 / 4_294_967_296.0);
        (-2.0 * above_zero.ln()).sqrt() * (std::f32::consts::TAU * self.f32()).cos()
    }

    /// Like [`normal_f32`](Random::normal_f32), with tails that reach 8.5.
    pub fn normal_f64(&mut self) -> f64 {
        let above_zero = 1.0 - self.f64();
        (-2.0 * above_zero.ln()).sqrt() * (std::f64::consts::TAU * self.f64()).cos()
    }
}

#[cfg(feature = "rand")]
mod with_rand {
    use super::Random;
    use rand_core::{Infallible, SeedableRng, TryRng, utils};

    impl TryRng for Random {
        type Error = Infallible;

        fn try_next_u32(&mut self) -> Result<u32, Infallible> {
            Ok(self.u32())
        }

        fn try_next_u64(&mut self) -> Result<u64, Infallible> {
            Ok(self.u64())
        }

        fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
            utils::fill_bytes_via_next_word(bytes, || self.try_next_u32())
        }
    }

    /// Both give the stream of index 0.
    impl SeedableRng for Random {
        type Seed = [u8; 8];

        fn from_seed(seed: [u8; 8]) -> Random {
            Random::seed_from_u64(u64::from_le_bytes(seed))
        }

        fn seed_from_u64(seed: u64) -> Random {
            Random::new(seed, 0)
        }
    }
}
