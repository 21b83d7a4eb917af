//! The instruction sets that there are emitters for, and what the other passes need to know of them.

/// Of a cache line.
pub const LINE_BYTES: usize = 64;

/// What a schedule needs to know of how a processor reaches memory.
#[derive(Clone, Copy)]
pub struct Memory {
    /// In the last level of cache that one core sees.
    pub cache_bytes: u64,
    /// A loop that stores past the caches runs several rows together only if that makes at most this many runs.
    pub streams: usize,
    /// The cycles for each lane of a gather, and of a scatter.
    pub lane_cycles: [f64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// With its BW, DQ and VL extensions.
    Avx512,
    /// With FMA, BMI1, BMI2, LZCNT and POPCNT.
    Avx2,
    /// That of every AArch64 processor.
    Neon,
}

impl Isa {
    /// Those that this processor runs, the widest first.
    pub fn available() -> Vec<Isa> {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! detected {
                ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
            }
            let avx2 = detected!("avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
            let avx512 = avx2 && detected!("avx512f", "avx512bw", "avx512dq", "avx512vl");
            [avx512.then_some(Isa::Avx512), avx2.then_some(Isa::Avx2)].into_iter().flatten().collect()
        }
        #[cfg(not(target_arch = "x86_64"))]
        Vec::from_iter(cfg!(all(target_arch = "aarch64", target_endian = "little")).then_some(Isa::Neon))
    }

    pub fn vector_bytes(self) -> usize {
        match self {
            Isa::Avx512 => 64,
            Isa::Avx2 => 32,
            Isa::Neon => 16,
        }
    }

    /// The iterations in a *strip*: those whose 32-bit values fill one register, and whose 64-bit values fill two.
    pub fn lanes(self) -> usize {
        self.vector_bytes() / 4
    }

    /// How many vector registers hold values. The emitter keeps the rest for itself.
    pub fn vector_registers(self) -> usize {
        match self {
            Isa::Avx512 => 30,
            Isa::Avx2 => 14,
            Isa::Neon => 29,
        }
    }

    /// Lanes that are up to this many values apart are moved in whole vectors and shuffled.
    pub fn dense_step(self) -> i64 {
        if self == Isa::Avx512 { 8 } else { 4 }
    }

    /// Whether masks have registers of their own, and any operation can take one.
    pub fn has_mask_registers(self) -> bool {
        self == Isa::Avx512
    }
}
