//! Sorts particles into the cells of a grid: a histogram, a scan and a stable scatter, each from a plain loop.

use hetdsl::{offload, random::Random};

const SIDE: usize = 64;

#[offload(routine)]
fn cell_of([x, y]: [f32; 2]) -> usize {
    (y * SIDE as f32) as usize * SIDE + (x * SIDE as f32) as usize
}

/// Gives the particles in the order of their cells, and where each cell's begin.
#[offload]
fn bin(particles: &[[f32; 2]]) -> (Vec<[f32; 2]>, Vec<usize>) {
    let mut counts = vec![0; SIDE * SIDE];
    for &particle in particles {
        counts[cell_of(particle)] += 1;
    }

    let (mut starts, mut total) = (vec![0; SIDE * SIDE], 0);
    for cell in 0..counts.len() {
        starts[cell] = total;
        total += counts[cell];
    }

    let (mut next, mut sorted) = (starts.clone(), vec![[0.0; 2]; total]);
    for &particle in particles {
        let cell = cell_of(particle);
        sorted[next[cell]] = particle;
        next[cell] += 1;
    }
    (sorted, starts)
}

fn main() {
    let mut random = Random::new(7, 0);
    let particles: Vec<[f32; 2]> = (0..1_000_000).map(|_| [random.f32(), random.f32()]).collect();
    let (sorted, starts) = bin(&particles);
    assert!(sorted.is_sorted_by_key(|&particle| cell_of(particle)));
    println!("the first cell holds {} particles, beginning with {:?}", starts[1], sorted[0]);
}
