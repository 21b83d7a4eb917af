//! Published centre-line velocities of the square cavity, and a solution's distance from them.
//!
//! Re 100 and 400: Ghia, Ghia and Shin, J. Comput. Phys. 48 (1982), without its one misprint there.
//! Re 1000: Botella and Peyret, Computers & Fluids 27 (1998), with the lid moving in +x.

use super::Profile;

/// What is said where there is nothing to compare with.
pub const WHERE_KNOWN: &str =
    "published centre lines are at hand only for an empty square at Re 100, 400 and 1000";

/// Points (position, velocity over the lid's) between the walls.
pub struct Reference {
    pub authors: &'static str,
    re: f64,
    pub u: &'static [(f64, f64)],
    pub v: &'static [(f64, f64)],
}

impl Reference {
    pub fn at(re: f64) -> Option<&'static Self> {
        [&RE_100, &RE_400, &RE_1000].into_iter().find(|reference| reference.re == re)
    }

    /// The largest difference at any published point.
    pub fn distance(&self, u: &Profile, v: &Profile) -> f64 {
        let gaps = |points: &[(f64, f64)], line: &Profile| {
            points.iter().map(|&(at, published)| (line.at(at) - published).abs()).fold(0.0, f64::max)
        };
        gaps(self.u, u).max(gaps(self.v, v))
    }
}

#[rustfmt::skip]
const RE_100: Reference = Reference {
    authors: "Ghia, Ghia and Shin",
    re: 100.0,
    u: &[
        (0.0547, -0.03717), (0.0625, -0.04192), (0.0703, -0.04775), (0.1016, -0.06434),
        (0.1719, -0.10150), (0.2813, -0.15662), (0.4531, -0.21090), (0.5000, -0.20581),
        (0.6172, -0.13641), (0.7344, 0.00332), (0.8516, 0.23151), (0.9531, 0.68717),
        (0.9609, 0.73722), (0.9688, 0.78871), (0.9766, 0.84123),
    ],
    v: &[
        (0.0625, 0.09233), (0.0703, 0.10091), (0.0781, 0.10890), (0.0938, 0.12317),
        (0.1563, 0.16077), (0.2266, 0.17507), (0.2344, 0.17527), (0.5000, 0.05454),
        (0.8047, -0.24533), (0.8594, -0.22445), (0.9063, -0.16914), (0.9453, -0.10313),
        (0.9531, -0.08864), (0.9609, -0.07391), (0.9688, -0.05906),
    ],
};

#[rustfmt::skip]
const RE_400: Reference = Reference {
    authors: "Ghia, Ghia and Shin",
    re: 400.0,
    u: &[
        (0.0547, -0.08186), (0.0625, -0.09266), (0.0703, -0.10338), (0.1016, -0.14612),
        (0.1719, -0.24299), (0.2813, -0.32726), (0.4531, -0.17119), (0.5000, -0.11477),
        (0.6172, 0.02135), (0.7344, 0.16256), (0.8516, 0.29093), (0.9531, 0.55892),
        (0.9609, 0.61756), (0.9688, 0.68439), (0.9766, 0.75837),
    ],
    v: &[
        (0.0625, 0.18360), (0.0703, 0.19713), (0.0781, 0.20920), (0.0938, 0.22965),
        (0.1563, 0.28124), (0.2266, 0.30203), (0.2344, 0.30174), (0.5000, 0.05186),
        (0.8047, -0.38598), (0.8594, -0.44993), (0.9453, -0.22847), (0.9531, -0.19254),
        (0.9609, -0.15663), (0.9688, -0.12146),
    ],
};

#[rustfmt::skip]
const RE_1000: Reference = Reference {
    authors: "Botella and Peyret",
    re: 1000.0,
    u: &[
        (0.0547, -0.1812881), (0.0625, -0.2023300), (0.0703, -0.2228955), (0.1016, -0.3004561),
        (0.1719, -0.3885691), (0.2813, -0.2803696), (0.4531, -0.1081999), (0.5000, -0.0620561),
        (0.6172, 0.0570178), (0.7344, 0.1886747), (0.8516, 0.3372212), (0.9531, 0.4723329),
        (0.9609, 0.5169277), (0.9688, 0.5808359), (0.9766, 0.6644227),
    ],
    v: &[
        (0.0625, 0.2807056), (0.0703, 0.2962703), (0.0781, 0.3099097), (0.0938, 0.3330442),
        (0.1563, 0.3769189), (0.2266, 0.3339924), (0.2344, 0.3253592), (0.5000, 0.0257995),
        (0.8047, -0.3202137), (0.8594, -0.4264545), (0.9063, -0.5264392), (0.9453, -0.4103754),
        (0.9531, -0.3553213), (0.9609, -0.2936869), (0.9688, -0.2279225),
    ],
};
