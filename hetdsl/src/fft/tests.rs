//! The kernels against rustfft. They are plain Rust too, so many shapes can be tried without compiling each for a device.

use super::filter::Filter;
use super::in_kernels::Grid;
use super::{Direction, Fft, RealFft};
use crate::random::Random;
use crate::{Buffer, Device, Real};
use num_complex::Complex;

fn assert_close<T: Real>(found: &[Complex<T>], expected: &[Complex<T>], what: &str, shape: &[usize]) {
    let allowed = T::of(50.0) * T::epsilon() * expected.iter().map(|z| z.norm()).fold(T::zero(), T::max);
    let wrong =
        found.iter().zip(expected).position(|(a, b)| (a - b).norm() > allowed || (a.re + a.im).is_nan());
    assert_eq!(wrong, None, "{what} of {shape:?}");
}

fn check<T: Real>(shape: &[usize]) {
    let (count, mut random) = (shape.iter().product(), Random::new(0, 0));
    let mut noise = |count| -> Buffer<Complex<T>> {
        (0..count).map(|_| Complex::new(T::of(random.normal_f64()), T::of(random.normal_f64()))).collect()
    };
    let complex = |cells: &[T]| cells.iter().map(Complex::from).collect::<Vec<_>>();

    let (mut grid, mut fft) = (Grid::<T>::new(shape, None), Fft::new(shape));
    for direction in [Direction::Forward, Direction::Inverse] {
        let mut found = noise(count);
        let mut expected = found.to_vec();
        grid.transform(found.slice_mut(..), direction);
        if direction == Direction::Forward {
            fft.forward(&mut expected)
        } else {
            fft.inverse(&mut expected)
        }
        assert_close(&found, &expected, "the complex transform", shape);
    }

    let mut fft = RealFft::new(shape);
    let mut grid = Grid::<T>::new(shape, fft.spectrum_shape().pop());
    let cells: Buffer<T> = noise(count).iter().map(|z| z.re).collect();
    let [mut found, mut expected] = [(); 2].map(|()| noise(fft.spectrum_len()));
    grid.forward(cells.slice(..), found.slice_mut(..));
    fft.forward(&cells, &mut expected);
    assert_close(&found, &expected, "the real transform", shape);

    let waves = noise(fft.spectrum_len());
    let [mut found, mut expected] = [(); 2].map(|()| Buffer::filled(T::nan(), count));
    grid.inverse(waves.slice(..), found.slice_mut(..));
    fft.inverse(&waves, &mut expected);
    assert_close(&complex(&found), &complex(&expected), "the real inverse", shape);

    // Neither the gain nor the factors are those of a real result, and both engines must mend that alike.
    let lopsided = Filter::new(shape, |[x, y, z]| (x + 2.0 * y - z).sin());
    let factor = |axis: usize, k: f64| Complex::cis(1.0 + k + axis as f64);
    for filter in [
        lopsided.along(0..shape.len(), factor),
        lopsided.along(shape.len() - 1..shape.len(), factor),
        lopsided,
    ] {
        let [mut found, mut expected] = [(); 2].map(|()| Buffer::filled(T::nan(), filter.results() * count));
        grid.filter(cells.slice(..), &filter, found.slice_mut(..));
        fft.filter(&cells, &filter, &mut expected);
        assert_close(&complex(&found), &complex(&expected), "the filter", shape);
    }
}

#[test]
fn every_kind_of_shape_agrees_with_rustfft() {
    "seq".parse::<Device>().unwrap().run(|| {
        (1..=20).chain([34, 121, 169, 256, 17 * 19, 1009, 8000]).for_each(|n| check::<f64>(&[n]));
        let flat = [
            [1, 1],
            [1, 12],
            [12, 1],
            [256, 3],
            [34, 19],
            [5, 286],
            [3, 1000],
            [2, 4096],
            [2, 4000],
            [300, 6],
        ];
        flat.iter().for_each(|shape| check::<f32>(shape));
        [[6, 23, 7], [17, 2, 9], [4, 1, 6], [1, 5, 4], [6, 4, 1]]
            .iter()
            .for_each(|shape| check::<f32>(shape));
        check::<f64>(&[2, 2048]);
    });
}
