//! `hetdsl::random`: its published vectors, its bits on each device, and its distributions.

use hetdsl::offload;
use hetdsl::random::{Random, philox};
use hetdsl_tests::{agree, agree_within, panics_alike};
use rand::{Rng, RngExt, SeedableRng};

#[offload]
fn blocks(counters: &[[u32; 4]], keys: &[[u32; 2]]) -> Vec<[u32; 4]> {
    let mut blocks = vec![[0u32; 4]; keys.len()];
    for i in 0..keys.len() {
        blocks[i] = philox(counters[i], keys[i]);
    }
    blocks
}

/// The known answers that Random123 publishes for ten rounds.
#[test]
fn blocks_are_the_published_ones() {
    let counters = [[0; 4], [u32::MAX; 4], [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344]];
    let keys = [[0; 2], [u32::MAX; 2], [0xa4093822, 0x299f31d0]];
    let published = [
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
        [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ];
    assert_eq!(agree(|| blocks(&counters, &keys)), published);
}

#[test]
fn a_stream_is_the_blocks_of_its_seed_and_index() {
    let mut random = Random::new(2 << 32 | 1, 4 << 32 | 3);
    for block in 0..3 {
        assert_eq!([(); 4].map(|()| random.u32()), philox([block, 0, 3, 4], [1, 2]));
    }
}

#[offload]
fn draw(streams: &mut [Random], count: usize) -> Vec<(u32, u64, usize, f32, f64)> {
    let mut drawn = vec![(0u32, 0u64, 0usize, 0f32, 0f64); streams.len()];
    for i in 0..streams.len() {
        let random = &mut streams[i];
        drawn[i] = (random.u32(), random.u64(), random.below(count), random.f32(), random.f64());
    }
    drawn
}

fn streams(count: u64) -> Vec<Random> {
    (0..count).map(|index| Random::new(u64::MAX - 5, index)).collect()
}

#[test]
fn integers_and_uniform_floats_have_the_same_bits_everywhere() {
    agree(|| {
        let mut streams = streams(300);
        (draw(&mut streams, 10), draw(&mut streams, (1 << 63) + 1), streams)
    });
}

/// Whether each of `bins` equal bins gets its share of `values`, from [0, 1), within five standard deviations.
fn is_uniform(values: impl Iterator<Item = f64>, bins: usize) -> bool {
    let mut counts = vec![0.0f64; bins];
    values.for_each(|value| counts[(value * bins as f64) as usize] += 1.0);
    let share = counts.iter().sum::<f64>() / bins as f64;
    counts.iter().all(|count| (count - share).abs() < 5.0 * share.sqrt())
}

#[test]
fn draws_are_uniform_even_below_a_count_that_does_not_divide_the_words() {
    // A bare remainder would make the lowest third twice as likely.
    let count = 3 << 62;
    let drawn = draw(&mut streams(30_000), count);
    assert!(is_uniform(drawn.iter().map(|drawn| drawn.2 as f64 / count as f64), 12));
    assert!(is_uniform(drawn.iter().map(|drawn| drawn.3.into()), 12));
    assert!(is_uniform(drawn.iter().map(|drawn| drawn.4), 12));
}

#[test]
fn nothing_is_below_zero() {
    assert_eq!(panics_alike(|| draw(&mut streams(3), 0)), "there is no random number below 0");
}

#[offload]
fn normals(count: usize, is_single: bool) -> Vec<f64> {
    let mut deviates = vec![0.0f64; count];
    for i in 0..count {
        let mut random = Random::new(1, i as u64);
        deviates[i] = if is_single { random.normal_f32() as f64 } else { random.normal_f64() };
    }
    deviates
}

#[test]
fn normal_deviates_have_the_normal_moments() {
    for (is_single, tolerance) in [(true, 1e-5), (false, 1e-13)] {
        let deviates = agree_within(tolerance, || normals(100_000, is_single));
        for (power, moment, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)] {
            let found = deviates.iter().map(|x| x.powi(power)).sum::<f64>() / 1e5;
            assert!((found - moment).abs() < 5.0 * f64::sqrt(variance / 1e5), "moment {power} is {found}");
        }
    }
}

#[test]
fn rand_draws_the_same_stream() {
    let (mut theirs, mut ours) = (Random::seed_from_u64(9), Random::new(9, 0));
    assert_eq!(Random::from_seed([9, 0, 0, 0, 0, 0, 0, 0]), ours);
    assert_eq!((theirs.next_u32(), theirs.next_u64()), (ours.u32(), ours.u64()));
    let mut bytes = [0; 6];
    theirs.fill_bytes(&mut bytes);
    assert_eq!(bytes, ours.u64().to_le_bytes()[..6]);
    assert!((1..=6).contains(&theirs.random_range(1..=6)));
}

/// The macro cannot see that another crate's method takes `&mut self`.
#[test]
fn generators_in_an_array_move_on() {
    #[offload]
    fn draw(streams: &mut [Random], drawn: &mut [u32]) {
        for i in 0..streams.len() {
            streams[i].u32();
        }
        for i in 0..streams.len() {
            drawn[i] = streams[i].u32();
        }
    }
    let drawn = agree(|| {
        let mut drawn = [0; 3];
        draw(&mut [0, 1, 2].map(|index| Random::new(5, index)), &mut drawn);
        drawn
    });
    let mut last = Random::new(5, 2);
    assert_eq!([last.u32(), last.u32()][1], drawn[2]);
}
