//! `hetdsl::fft` against the definition of the transform, in rustfft and as kernels.

use hetdsl::fft::{Fft, Filter, RealFft};
use hetdsl::{Buffer, Complex, Device, Real, offload, random::Random};
use hetdsl_tests::{opencl, outcome};
use std::f64::consts::TAU;

type Numbers = Vec<Complex<f64>>;

/// The sums that define the forward transform, or with a `sign` of 1 the inverse, one axis at a time.
fn by_definition(mut data: Numbers, shape: &[usize], sign: f64) -> Numbers {
    for (axis, &n) in shape.iter().enumerate() {
        let inner: usize = shape[axis + 1..].iter().product();
        let scale = if sign > 0.0 { 1.0 / n as f64 } else { 1.0 };
        let roots: Numbers =
            (0..n).map(|k| Complex::from_polar(scale, sign * TAU * k as f64 / n as f64)).collect();
        let sum = |at: usize| {
            let (k, start) = (at / inner % n, at - at / inner % n * inner);
            (0..n).map(|j| data[start + j * inner] * roots[j * k % n]).sum()
        };
        data = (0..data.len()).map(sum).collect();
    }
    data
}

fn noise(count: usize) -> Numbers {
    let mut random = Random::new(3, count as u64);
    (0..count).map(|_| Complex::new(random.f32() as f64 - 0.5, random.f32() as f64 - 0.5)).collect()
}

fn rounded<T: Real>(numbers: &[Complex<f64>]) -> Vec<Complex<T>> {
    numbers.iter().map(|z| Complex::new(T::of(z.re), T::of(z.im))).collect()
}

#[track_caller]
fn assert_close<T: Real>(found: impl IntoIterator<Item = Complex<T>>, expected: &[Complex<f64>], what: &str) {
    let widened = |x: T| x.to_f64().unwrap();
    let found: Numbers = found.into_iter().map(|z| Complex::new(widened(z.re), widened(z.im))).collect();
    assert_eq!(found.len(), expected.len());
    let allowed = 100.0 * widened(T::epsilon()) * expected.iter().map(|z| z.norm()).fold(0.0, f64::max);
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        let device = Device::default();
        assert!((found - expected).norm() <= allowed, "{what} on {device}: {found} at {at}, for {expected}");
    }
}

fn check_complex<T: Real>(shape: &[usize]) {
    let cells = noise(shape.iter().product());
    let (mut fft, mut data) = (Fft::<T>::new(shape), rounded(&cells));
    fft.forward(&mut data);
    assert_close(
        data.clone(),
        &by_definition(cells.clone(), shape, -1.0),
        &format!("the spectrum of {shape:?}"),
    );
    fft.inverse(&mut data);
    assert_close(data, &cells, &format!("the inverse of {shape:?}"));
}

fn check_real<T: Real>(shape: &[usize]) {
    let (count, n) = (shape.iter().product(), shape[shape.len() - 1]);
    let cells: Numbers = noise(count).iter().map(|z| z.re.into()).collect();
    let half =
        |whole: Numbers| -> Numbers { whole.chunks(n).flat_map(|row| &row[..=n / 2]).copied().collect() };
    let mut fft = RealFft::<T>::new(shape);
    let mut waves = Buffer::filled(Complex::from(T::nan()), fft.spectrum_len());
    fft.forward(&cells.iter().map(|z| T::of(z.re)).collect::<Vec<_>>(), &mut waves);
    assert_close(waves, &half(by_definition(cells, shape, -1.0)), &format!("the real spectrum of {shape:?}"));

    // Noise is not Hermitian. Each wave that stands for its negative as well counts twice in the real part.
    let weight = |k: usize| {
        if 2 * k > n {
            0.0
        } else if k == 0 || 2 * k == n {
            1.0
        } else {
            2.0
        }
    };
    let whole = noise(count).iter().enumerate().map(|(at, z)| z * weight(at % n)).collect();
    let expected: Numbers = by_definition(whole, shape, 1.0).iter().map(|z| z.re.into()).collect();
    let mut back = vec![T::nan(); count];
    fft.inverse(&rounded(&half(noise(count))), &mut back);
    assert_close(back.into_iter().map(Complex::from), &expected, &format!("the real inverse of {shape:?}"));
}

/// A smoothed and shifted gradient along the `axes` from the `first` on, or with none of them just the smoothing.
fn check_filter<T: Real>(shape: &[usize], first: usize) {
    let gain = |[x, y, z]: [f64; 3]| 1.0 / (1.0 + 0.01 * x * x + 0.02 * y * y + 0.03 * z * z);
    let factor = |axis: usize, k: f64| Complex::new(1.0 + axis as f64, 0.1 * k);
    let smoothing = Filter::<T>::new(shape, gain);
    let filter = if first < shape.len() { smoothing.along(first..shape.len(), factor) } else { smoothing };
    let cells: Numbers = noise(shape.iter().product()).iter().map(|z| z.re.into()).collect();
    let mut found = vec![T::nan(); filter.results() * cells.len()];
    RealFft::new(shape).filter(&cells.iter().map(|z| T::of(z.re)).collect::<Vec<_>>(), &filter, &mut found);

    let spectrum = by_definition(cells, shape, -1.0);
    let result = |axis: usize| {
        let multiplied = |(at, z): (usize, &Complex<f64>)| {
            let k = [0, 1, 2].map(|axis| {
                let Some(&n) = shape.get(axis) else { return 0.0 };
                let k = at / shape[axis + 1..].iter().product::<usize>() % n;
                k as f64 - if 2 * k > n { n as f64 } else { 0.0 }
            });
            z * gain(k) * if first < shape.len() { factor(axis, k[axis]) } else { Complex::ONE }
        };
        by_definition(spectrum.iter().enumerate().map(multiplied).collect(), shape, 1.0)
    };
    let expected: Numbers = (first..first + filter.results()).flat_map(result).map(|z| z.re.into()).collect();
    assert_close(
        found.into_iter().map(Complex::from),
        &expected,
        &format!("the filter of {shape:?} from {first}"),
    );
}

#[test]
fn every_kind_of_shape_is_right_on_the_cpu() {
    let lines: Vec<_> = (1..=20).map(|n| vec![n]).collect();
    let grids = [&[1, 1][..], &[9, 1], &[1, 10], &[34, 19], &[6, 23, 7], &[4, 1, 6], &[20, 16, 18]];
    "cpu".parse::<Device>().unwrap().run(|| {
        for shape in lines.iter().map(Vec::as_slice).chain(grids) {
            check_complex::<f64>(shape);
            check_real::<f64>(shape);
            (0..=shape.len()).for_each(|first| check_filter::<f64>(shape, first));
        }
        check_complex::<f32>(&[12, 17]);
        check_real::<f32>(&[12, 17]);
    });
}

/// Each shape compiles its own kernels, so these are few. The crate's own tests run the same kernels as plain Rust,
/// on many.
#[test]
fn kernels_are_right_on_opencl() {
    let Some(device) = opencl() else { return };
    device.run(|| {
        check_complex::<f32>(&[3, 512]);
        check_real::<f64>(&[6, 17, 4]);
        check_real::<f32>(&[300]);
        check_filter::<f32>(&[4, 288], 0);
    });
}

#[offload]
fn square_and_smooth(fft: &mut RealFft<f32>, filter: &Filter<f32>, field: &mut [f32], steps: usize) {
    let mut squares = vec![0.0f32; field.len()];
    for _ in 0..steps {
        for i in 0..field.len() {
            squares[i] = field[i] * field[i];
        }
        fft.filter(&squares, filter, field);
    }
}

#[test]
fn one_plan_serves_each_device_in_turn_from_within_an_offloaded_function() {
    let (mut fft, mean) = (RealFft::new(&[4, 4]), Filter::new(&[4, 4], |k| (k == [0.0; 3]).into()));
    let group = opencl().map(|device| format!("cpu,{device}").parse().unwrap());
    for device in hetdsl_tests::devices().into_iter().chain(group) {
        let mut field: Vec<_> = (0..16).map(|i| (i % 2 * 2) as f32).collect();
        device.run(|| square_and_smooth(&mut fft, &mean, &mut field, 2));
        assert_eq!(field, [4.0; 16], "on {device}");
    }
}

#[test]
fn mistakes_are_named() {
    let message = |call: &dyn Fn()| outcome(call).unwrap_err();
    for shape in [&[][..], &[4, 0], &[2; 4], &[usize::MAX, 2]] {
        assert!(message(&|| drop(Fft::<f32>::new(shape))).contains("one, two or three lengths from 1 up"));
    }
    assert_eq!(
        message(&|| RealFft::new(&[2, 4]).forward(&[0.0; 8], &mut [Complex::ZERO; 8])),
        "the waves must be 6 numbers, of shape [2, 3], and there are 8"
    );
    let filter = Filter::new(&[4, 2], |_| 1.0);
    assert_eq!(
        message(&|| RealFft::new(&[2, 4]).filter(&[0.0; 8], &filter, &mut [0.0; 8])),
        "the filter is for [4, 2], and the transform for [2, 4]"
    );
    assert!(message(&|| drop(filter.along(1..3, |_, _| Complex::ONE))).contains("a grid's 2 axes"));
}
