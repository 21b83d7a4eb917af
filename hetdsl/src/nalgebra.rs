//! nalgebra's points, quaternions, and vectors and matrices of fixed sizes, for kernels. Each formula rounds where
//! nalgebra's does, so results have its bits.
//!
//! The bodies call only what nalgebra gives to any number. Its `norm` and the like need traits that `Real` lacks.

use crate::probe::{Builtin, DeviceType, Registration, family, submit};
use crate::{Real, offload};
use ::nalgebra::{ArrayStorage, Point, Quaternion, SMatrix, SVector, Scalar, Unit, UnitQuaternion};
use ::nalgebra::{Matrix2, Matrix3, Point2, Point3, Vector2, Vector3, Vector4};
use num_traits::Zero;
use std::mem::transmute_copy;

#[offload(unsafe(foreign = ArrayStorage<T, R, C>))]
#[repr(C)]
pub struct Columns<T: DeviceType, const R: usize, const C: usize>([[T; R]; C]);

#[offload(
    unsafe(foreign = SMatrix<T, R, C>),
    x = data.0[0][0], y = data.0[0][1], z = data.0[0][2], w = data.0[0][3], a = data.0[0][4], b = data.0[0][5],
    m11 = data.0[0][0], m21 = data.0[0][1], m31 = data.0[0][2], m41 = data.0[0][3],
    m12 = data.0[1][0], m22 = data.0[1][1], m32 = data.0[1][2], m42 = data.0[1][3],
    m13 = data.0[2][0], m23 = data.0[2][1], m33 = data.0[2][2], m43 = data.0[2][3],
    m14 = data.0[3][0], m24 = data.0[3][1], m34 = data.0[3][2], m44 = data.0[3][3],
)]
#[repr(C)]
pub struct MatrixFields<T: DeviceType, const R: usize, const C: usize> {
    data: ArrayStorage<T, R, C>,
}

#[offload(unsafe(foreign = Point<T, D>), x = coords.x, y = coords.y, z = coords.z, w = coords.w)]
#[repr(C)]
pub struct PointFields<T: DeviceType + Scalar, const D: usize> {
    coords: SVector<T, D>,
}

#[offload(unsafe(foreign = Quaternion<T>), i = coords.x, j = coords.y, k = coords.z, w = coords.w)]
#[repr(C)]
pub struct QuaternionFields<T: DeviceType> {
    coords: Vector4<T>,
}

#[offload(unsafe(foreign = Unit<SVector<T, D>>), data = value.data, x = value.x, y = value.y, z = value.z)]
#[repr(C)]
pub struct UnitVectorFields<T: DeviceType, const D: usize> {
    value: SVector<T, D>,
}

#[offload(unsafe(foreign = UnitQuaternion<T>), coords = value.coords, i = value.i, j = value.j, k = value.k, w = value.w)]
#[repr(C)]
pub struct UnitQuaternionFields<T: DeviceType> {
    value: Quaternion<T>,
}

impl<T: Real, const R: usize, const C: usize> Builtin<family::Clone, Self> for SMatrix<T, R, C> {}
impl<T: Real, const D: usize> Builtin<family::Clone, Self> for Point<T, D> {}
impl<T: Real> Builtin<family::Clone, Self> for UnitQuaternion<T> {}

// Inside a tuple, an array or an `Option` a type is found only at run time, and so only in these sizes.
submit!(Registration(|known| {
    macro_rules! sizes {
        ($($real:ty),*) => {$(
            known.foreign::<Vector2<$real>, _>();
            known.foreign::<Vector3<$real>, _>();
            known.foreign::<Vector4<$real>, _>();
            known.foreign::<Matrix2<$real>, _>();
            known.foreign::<Matrix3<$real>, _>();
            known.foreign::<Point2<$real>, _>();
            known.foreign::<Point3<$real>, _>();
        )*};
    }
    sizes!(f32, f64);
}));

/// A matrix from each element's row and column.
#[offload(routine)]
fn table<T: Real, const R: usize, const C: usize>(element: impl Fn(usize, usize) -> T) -> SMatrix<T, R, C> {
    let mut matrix = <SMatrix<T, R, C> as Zero>::zero();
    for c in 0..C {
        for r in 0..R {
            matrix.data.0[c][r] = element(r, c);
        }
    }
    matrix
}

/// Adds the products of two columns to `total`, in eight lanes while there are enough.
#[offload(routine)]
fn add_products<T: Real, const R: usize>(mut total: T, a: &[T; R], b: &[T; R]) -> T {
    let (mut lanes, whole) = ([T::zero(); 8], R / 8 * 8);
    for r in 0..whole {
        lanes[r % 8] += a[r] * b[r];
    }
    for lane in 0..4 {
        total += lanes[lane] + lanes[lane + 4];
    }
    (whole..R).fold(total, |total, r| total + a[r] * b[r])
}

#[offload(routine)]
fn column_dot<T: Real, const R: usize>(a: &[T; R], b: &[T; R]) -> T {
    let term = |r: usize| a[r] * b[r];
    match R {
        2 => term(0) + term(1),
        3 => term(0) + term(1) + term(2),
        4 => (term(0) + term(2)) + (term(1) + term(3)),
        _ => add_products(T::zero(), a, b),
    }
}

#[offload(routine)]
fn squared<T: Real, const R: usize, const C: usize>(matrix: &SMatrix<T, R, C>) -> T {
    matrix.data.0.iter().fold(T::zero(), |total, column| total + column_dot(column, column))
}

#[offload(foreign)]
impl<T: Real, const R: usize, const C: usize> SMatrix<T, R, C> {
    fn zeros() -> Self {
        Self::repeat(T::zero())
    }

    fn repeat(value: T) -> Self {
        table(|_, _| value)
    }

    fn from_element(value: T) -> Self {
        Self::repeat(value)
    }

    fn identity() -> Self {
        table(|r, c| if r == c { T::one() } else { T::zero() })
    }

    fn fill(&mut self, value: T) {
        *self = Self::repeat(value);
    }

    fn transpose(&self) -> SMatrix<T, C, R> {
        table(|r, c| self.data.0[r][c])
    }

    fn abs(&self) -> Self {
        table(|r, c| self.data.0[c][r].abs())
    }

    fn add_scalar(&self, value: T) -> Self {
        table(|r, c| self.data.0[c][r] + value)
    }

    fn component_mul(&self, other: &Self) -> Self {
        table(|r, c| self.data.0[c][r] * other.data.0[c][r])
    }

    fn component_div(&self, other: &Self) -> Self {
        table(|r, c| self.data.0[c][r] / other.data.0[c][r])
    }

    fn scale(&self, factor: T) -> Self {
        *self * factor
    }

    fn unscale(&self, divisor: T) -> Self {
        *self / divisor
    }

    fn sum(&self) -> T {
        self.data.0.iter().flatten().fold(T::zero(), |total, &element| total + element)
    }

    fn trace(&self) -> T {
        assert!(R == C, "Cannot compute the trace of non-square matrix.");
        (0..R).fold(T::zero(), |total, n| total + self.data.0[n][n])
    }

    fn dot(&self, other: &Self) -> T {
        let (a, b) = (&self.data.0, &other.data.0);
        if C == 1 {
            column_dot(&a[0], &b[0])
        } else {
            (0..C).fold(T::zero(), |total, c| add_products(total, &a[c], &b[c]))
        }
    }

    fn norm_squared(&self) -> T {
        squared(self)
    }

    fn magnitude_squared(&self) -> T {
        squared(self)
    }

    fn norm(&self) -> T {
        squared(self).sqrt()
    }

    fn magnitude(&self) -> T {
        squared(self).sqrt()
    }

    fn metric_distance(&self, other: &Self) -> T {
        let gap = *self - *other;
        gap.component_mul(&gap).sum().sqrt()
    }

    fn normalize(&self) -> Self {
        *self / squared(self).sqrt()
    }

    fn normalize_mut(&mut self) -> T {
        let norm = squared(self).sqrt();
        *self /= norm;
        norm
    }

    fn try_normalize(&self, least: T) -> Option<Self> {
        let norm = squared(self).sqrt();
        if norm <= least { None } else { Some(*self / norm) }
    }

    fn cap_magnitude(&self, most: T) -> Self {
        let norm = squared(self).sqrt();
        if norm > most { *self * (most / norm) } else { *self }
    }
}

#[offload(foreign)]
impl<T: Real, const D: usize> SVector<T, D> {
    fn iter(&self) -> impl Iterator<Item = &T> {
        self.data.0[0].iter()
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.data.0[0].iter_mut()
    }

    fn lerp(&self, other: &Self, share: T) -> Self {
        if share == T::one() { *other } else { *other * share + *self * (T::one() - share) }
    }
}

/// The constructors of a vector and of a point, and the vector's axes.
macro_rules! coordinates {
    ($len:literal: $($axis:ident $n:literal),*) => {
        #[offload(foreign)]
        impl<T: Real> SVector<T, $len> {
            fn new($($axis: T),*) -> Self {
                Self::from([$($axis),*])
            }

            $(fn $axis() -> Self {
                table(|r, _| if r == $n { T::one() } else { T::zero() })
            })*
        }

        #[offload(foreign)]
        impl<T: Real> Point<T, $len> {
            fn new($($axis: T),*) -> Self {
                Self { coords: SVector::<T, $len>::from([$($axis),*]) }
            }
        }
    };
}

coordinates!(2: x 0, y 1);
coordinates!(3: x 0, y 1, z 2);
coordinates!(4: x 0, y 1, z 2, w 3);

#[offload(foreign)]
impl<T: Real> Vector2<T> {
    fn perp(&self, other: &Self) -> T {
        self.x * other.y - self.y * other.x
    }
}

#[offload(foreign)]
impl<T: Real> Vector3<T> {
    fn cross(&self, other: &Self) -> Self {
        let part = |a: usize, b: usize| self[a] * other[b] - self[b] * other[a];
        Self::new(part(1, 2), part(2, 0), part(0, 1))
    }
}

#[offload(foreign)]
impl<T: Real> Matrix2<T> {
    fn new(m11: T, m12: T, m21: T, m22: T) -> Self {
        table(|r, c| [[m11, m12], [m21, m22]][r][c])
    }

    fn determinant(&self) -> T {
        self.m11 * self.m22 - self.m21 * self.m12
    }
}

#[offload(foreign)]
impl<T: Real> Matrix3<T> {
    fn new(m11: T, m12: T, m13: T, m21: T, m22: T, m23: T, m31: T, m32: T, m33: T) -> Self {
        table(|r, c| [[m11, m12, m13], [m21, m22, m23], [m31, m32, m33]][r][c])
    }

    fn determinant(&self) -> T {
        let minor = |a: usize, b: usize| self[(1, a)] * self[(2, b)] - self[(2, a)] * self[(1, b)];
        self.m11 * minor(1, 2) - self.m12 * minor(0, 2) + self.m13 * minor(0, 1)
    }
}

#[offload(foreign)]
impl<T: Real, const D: usize> Point<T, D> {
    fn origin() -> Self {
        Self { coords: SVector::<T, D>::zeros() }
    }
}

/// Each line is a trait's one method, for a type that has the generic parameters in brackets besides `T`.
macro_rules! implement {
    ($([$($life:lifetime)* $(; $($size:ident)*)?] $trait:ident $(<$other:ty>)? for $ty:ty { $($method:tt)* })*) => {$(
        #[offload(foreign)]
        impl<$($life,)* T: Real $($(, const $size: usize)*)?> $trait $(<$other>)? for $ty { $($method)* }
    )*};
}

/// An operator, with each side by value and by reference.
macro_rules! operator {
    ([$($size:ident)*] $trait:ident $method:ident, $left:ty, $right:ty => $result:ty, |$a:ident, $b:ident| $body:expr) => {
        implement! {
            [; $($size)*] $trait<$right> for $left { fn $method(self, $b: $right) -> $result { let $a = self; $body } }
            ['a; $($size)*] $trait<$right> for &'a $left { fn $method(self, $b: $right) -> $result { let $a = self; $body } }
            ['b; $($size)*] $trait<&'b $right> for $left { fn $method(self, &$b: &'b $right) -> $result { let $a = self; $body } }
            ['a 'b; $($size)*] $trait<&'b $right> for &'a $left { fn $method(self, &$b: &'b $right) -> $result { let $a = self; $body } }
        }
    };
}

macro_rules! additive {
    ($trait:ident $method:ident $compound:ident $assign:ident $op:tt) => {
        operator!([R C] $trait $method, SMatrix<T, R, C>, SMatrix<T, R, C> => SMatrix<T, R, C>, |a, b| table(|r, c| a.data.0[c][r] $op b.data.0[c][r]));
        operator!([D] $trait $method, Point<T, D>, SVector<T, D> => Point<T, D>, |a, b| Point::<T, D> { coords: a.coords $op b });
        implement! {
            [; R C] $compound<SMatrix<T, R, C>> for SMatrix<T, R, C> { fn $assign(&mut self, other: Self) { *self = *self $op other; } }
            ['b; R C] $compound<&'b SMatrix<T, R, C>> for SMatrix<T, R, C> { fn $assign(&mut self, other: &'b Self) { *self = *self $op *other; } }
            [; D] $compound<SVector<T, D>> for Point<T, D> { fn $assign(&mut self, other: SVector<T, D>) { *self = *self $op other; } }
            ['b; D] $compound<&'b SVector<T, D>> for Point<T, D> { fn $assign(&mut self, other: &'b SVector<T, D>) { *self = *self $op *other; } }
            [] $trait<Quaternion<T>> for Quaternion<T> { fn $method(self, other: Self) -> Self { Self { coords: self.coords $op other.coords } } }
        }
    };
}

macro_rules! scaling {
    ($trait:ident $method:ident $compound:ident $assign:ident $op:tt) => {
        implement! {
            [; R C] $trait<T> for SMatrix<T, R, C> { fn $method(self, other: T) -> Self { table(|r, c| self.data.0[c][r] $op other) } }
            ['a; R C] $trait<T> for &'a SMatrix<T, R, C> { fn $method(self, other: T) -> SMatrix<T, R, C> { *self $op other } }
            [; R C] $compound<T> for SMatrix<T, R, C> { fn $assign(&mut self, other: T) { *self = *self $op other; } }
            [; D] $trait<T> for Point<T, D> { fn $method(self, other: T) -> Self { Self { coords: self.coords $op other } } }
            [] $trait<T> for Quaternion<T> { fn $method(self, other: T) -> Self { Self { coords: self.coords $op other } } }
        }
    };
}

additive!(Add add AddAssign add_assign +);
additive!(Sub sub SubAssign sub_assign -);
scaling!(Mul mul MulAssign mul_assign *);
scaling!(Div div DivAssign div_assign /);

operator!([D] Sub sub, Point<T, D>, Point<T, D> => SVector<T, D>, |a, b| a.coords - b.coords);
operator!([R C K] Mul mul, SMatrix<T, R, K>, SMatrix<T, K, C> => SMatrix<T, R, C>, |a, b| {
    table(|r, c| (1..K).fold(a.data.0[0][r] * b.data.0[c][0], |sum, k| sum + a.data.0[k][r] * b.data.0[c][k]))
});
operator!([] Mul mul, UnitQuaternion<T>, Vector3<T> => Vector3<T>, |a, b| turn(&a.coords, b));

macro_rules! index {
    ($([$($size:ident)*] $index:ty, $ty:ty, |$this:ident, $at:pat_param| $is_inside:expr, $place:expr;)*) => {$(
        implement! {
            [; $($size)*] Index<$index> for $ty {
                fn index(&self, $at: $index) -> &T {
                    assert!($is_inside, "Matrix index out of bounds.");
                    let $this = self;
                    &$place
                }
            }
            [; $($size)*] IndexMut<$index> for $ty {
                fn index_mut(&mut self, $at: $index) -> &mut T {
                    assert!($is_inside, "Matrix index out of bounds.");
                    let $this = self;
                    &mut $place
                }
            }
        }
    )*};
}

index! {
    [R C] (usize, usize), SMatrix<T, R, C>, |matrix, (r, c)| r < R && c < C, matrix.data.0[c][r];
    [D] usize, SVector<T, D>, |vector, n| n < D, vector.data.0[0][n];
    [D] usize, Point<T, D>, |point, n| n < D, point.coords.data.0[0][n];
}

implement! {
    [; R C] Neg for SMatrix<T, R, C> { fn neg(self) -> Self { table(|r, c| -self.data.0[c][r]) } }
    ['a; R C] Neg for &'a SMatrix<T, R, C> { fn neg(self) -> SMatrix<T, R, C> { -*self } }
    [; R C] PartialEq for SMatrix<T, R, C> { fn eq(&self, other: &Self) -> bool { self.data.0 == other.data.0 } }
    [; D] PartialEq for Point<T, D> { fn eq(&self, other: &Self) -> bool { self.coords == other.coords } }
    [; D] From<[T; D]> for SVector<T, D> { fn from(parts: [T; D]) -> Self { table(|r, _| parts[r]) } }
    [; D] From<SVector<T, D>> for Point<T, D> { fn from(coords: SVector<T, D>) -> Self { Self { coords } } }
    [; D] Mul<Point<T, D>> for SMatrix<T, D, D> {
        fn mul(self, point: Point<T, D>) -> Point<T, D> { Point::<T, D> { coords: self * point.coords } }
    }
    [; R C] Sum for SMatrix<T, R, C> {
        fn sum<I: Iterator<Item = Self>>(items: I) -> Self { items.fold(Self::zeros(), |total, item| total + item) }
    }
    ['a; R C] Sum<&'a SMatrix<T, R, C>> for SMatrix<T, R, C> {
        fn sum<I: Iterator<Item = &'a Self>>(items: I) -> Self { items.fold(Self::zeros(), |total, item| total + *item) }
    }
    [] Mul<Quaternion<T>> for Quaternion<T> { fn mul(self, other: Self) -> Self { product(&self.coords, &other.coords) } }
    [] Mul<UnitQuaternion<T>> for UnitQuaternion<T> {
        fn mul(self, other: Self) -> Self { Self::new_unchecked(product(&self.coords, &other.coords)) }
    }
    [] Mul<Point3<T>> for UnitQuaternion<T> {
        fn mul(self, point: Point3<T>) -> Point3<T> { Point3::<T> { coords: turn(&self.coords, point.coords) } }
    }
}

/// A number on the left has an `impl` for each type.
macro_rules! concrete {
    ($($real:ident)*) => {$(
        #[offload(foreign)]
        impl<const R: usize, const C: usize> Mul<SMatrix<$real, R, C>> for $real {
            fn mul(self, other: SMatrix<$real, R, C>) -> SMatrix<$real, R, C> {
                other * self
            }
        }

        #[offload(foreign)]
        impl<'b, const R: usize, const C: usize> Mul<&'b SMatrix<$real, R, C>> for $real {
            fn mul(self, other: &'b SMatrix<$real, R, C>) -> SMatrix<$real, R, C> {
                *other * self
            }
        }
    )*};
}

concrete!(f32 f64);

#[offload(routine)]
fn product<T: Real>(a: &Vector4<T>, b: &Vector4<T>) -> Quaternion<T> {
    Quaternion::<T>::new(
        a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z,
        a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y,
        a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x,
        a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w,
    )
}

/// Rotates a vector by the unit quaternion with these coordinates.
#[offload(routine)]
fn turn<T: Real>(by: &Vector4<T>, vector: Vector3<T>) -> Vector3<T> {
    let axis = Vector3::<T>::new(by.x, by.y, by.z);
    let across = axis.cross(&vector) * T::of(2.0);
    across * by.w + axis.cross(&across) + vector
}

#[offload(routine)]
fn conjugate<T: Real>(of: &Vector4<T>) -> Quaternion<T> {
    Quaternion::<T>::new(of.w, -of.x, -of.y, -of.z)
}

#[offload(foreign)]
impl<T: Real> Quaternion<T> {
    fn new(w: T, i: T, j: T, k: T) -> Self {
        Self { coords: Vector4::<T>::new(i, j, k, w) }
    }

    fn conjugate(&self) -> Self {
        conjugate(&self.coords)
    }

    fn dot(&self, other: &Self) -> T {
        self.coords.dot(&other.coords)
    }

    fn norm(&self) -> T {
        squared(&self.coords).sqrt()
    }

    fn normalize(&self) -> Self {
        Self { coords: self.coords / squared(&self.coords).sqrt() }
    }
}

// SAFETY: in each `transmute_copy` below, a `Unit` is transparent.
#[offload(foreign)]
impl<T: Real, const D: usize> Unit<SVector<T, D>> {
    fn new_unchecked(vector: SVector<T, D>) -> Self {
        unsafe { transmute_copy(&vector) }
    }

    fn new_normalize(vector: SVector<T, D>) -> Self {
        Self::new_unchecked(vector / squared(&vector).sqrt())
    }

    fn into_inner(self) -> SVector<T, D> {
        unsafe { transmute_copy(&self) }
    }
}

#[offload(foreign)]
impl<T: Real> UnitQuaternion<T> {
    fn new_unchecked(quaternion: Quaternion<T>) -> Self {
        unsafe { transmute_copy(&quaternion) }
    }

    fn new_normalize(quaternion: Quaternion<T>) -> Self {
        Self::new_unchecked(Quaternion::<T> {
            coords: quaternion.coords / squared(&quaternion.coords).sqrt(),
        })
    }

    fn from_quaternion(quaternion: Quaternion<T>) -> Self {
        Self::new_unchecked(Quaternion::<T> {
            coords: quaternion.coords / squared(&quaternion.coords).sqrt(),
        })
    }

    fn from_axis_angle(axis: &Unit<Vector3<T>>, angle: T) -> Self {
        let (sin, cos) = (angle / T::of(2.0)).sin_cos();
        Self::new_unchecked(Quaternion::<T>::new(cos, axis.x * sin, axis.y * sin, axis.z * sin))
    }

    fn into_inner(self) -> Quaternion<T> {
        Quaternion::<T> { coords: self.coords }
    }

    fn conjugate(&self) -> Self {
        Self::new_unchecked(conjugate(&self.coords))
    }

    fn inverse(&self) -> Self {
        Self::new_unchecked(conjugate(&self.coords))
    }

    fn transform_vector(&self, vector: &Vector3<T>) -> Vector3<T> {
        turn(&self.coords, *vector)
    }
}
