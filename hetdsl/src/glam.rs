//! glam's vectors, matrices and quaternions for kernels. Each formula rounds where glam's does, so results have its bits.
//!
//! Users describe other crates' types in the same way.

use crate::offload;
use crate::probe::{Builtin, family};
use ::glam::*;

// `Vec3A`, `Vec4` and `Quat` have formulas of their own for each instruction set, unless glam has `scalar-math`.
const IS_SIMD: bool = align_of::<Vec4>() == 16;
const SSE: bool = IS_SIMD && cfg!(target_arch = "x86_64");
const NEON: bool = IS_SIMD && cfg!(target_arch = "aarch64");
const FUSED: bool = NEON || SSE && cfg!(target_feature = "fma");

macro_rules! mirror {
    ($ty:ident $mirror:ident { $($field:ident: $part:ident),* }) => {
        #[offload(unsafe(foreign = $ty))]
        #[repr(C)]
        pub struct $mirror {
            $($field: $part),*
        }

        impl Builtin<family::Clone, $ty> for $ty {}
    };
}

macro_rules! operator {
    ($vector:ident, $real:ident, $($axis:ident)*; $binary:ident $method:ident $compound:ident $assign:ident $op:tt $update:tt) => {
        #[offload(foreign)]
        impl $compound<$vector> for $vector {
            fn $assign(&mut self, other: $vector) {
                $(self.$axis $update other.$axis;)*
            }
        }

        #[offload(foreign)]
        impl $compound<$real> for $vector {
            fn $assign(&mut self, other: $real) {
                $(self.$axis $update other;)*
            }
        }

        #[offload(foreign)]
        impl $binary<$vector> for $vector {
            fn $method(mut self, other: $vector) -> $vector {
                self $update other;
                self
            }
        }

        #[offload(foreign)]
        impl $binary<$real> for $vector {
            fn $method(mut self, other: $real) -> $vector {
                self $update other;
                self
            }
        }

        #[offload(foreign)]
        impl $binary<$vector> for $real {
            fn $method(self, other: $vector) -> $vector {
                $vector::splat(self) $op other
            }
        }

        #[offload(foreign)]
        impl<'a> $binary<$vector> for &'a $vector {
            fn $method(self, other: $vector) -> $vector {
                *self $op other
            }
        }

        #[offload(foreign)]
        impl<'a> $binary<&'a $vector> for $vector {
            fn $method(self, other: &'a $vector) -> $vector {
                self $op *other
            }
        }

        #[offload(foreign)]
        impl<'a> $binary<$real> for &'a $vector {
            fn $method(self, other: $real) -> $vector {
                *self $op other
            }
        }
    };
}

/// A vector that `divides` is normalised by dividing it by its length, and the others by multiplying.
macro_rules! vector {
    ($vector:ident $function:ident, $real:ident, $len:literal, $($axis:ident)*, divides: $divides:expr, $sum:expr) => {
        #[offload(foreign = $function)]
        fn $function($($axis: $real),*) -> $vector {
            $vector::new($($axis),*)
        }

        #[offload(foreign)]
        impl $vector {
            fn new($($axis: $real),*) -> Self {
                let mut new = Self::ZERO;
                $(new.$axis = $axis;)*
                new
            }

            fn splat(value: $real) -> Self {
                Self::from_array([value; $len])
            }

            fn from_array([$($axis),*]: [$real; $len]) -> Self {
                Self::new($($axis),*)
            }

            fn to_array(&self) -> [$real; $len] {
                [$(self.$axis),*]
            }

            fn dot(self, other: Self) -> $real {
                let [$($axis),*] = [$(self.$axis * other.$axis),*];
                $sum
            }

            fn length_squared(self) -> $real {
                self.dot(self)
            }

            fn length(self) -> $real {
                self.dot(self).sqrt()
            }

            fn length_recip(self) -> $real {
                self.length().recip()
            }

            fn distance_squared(self, other: Self) -> $real {
                (self - other).length_squared()
            }

            fn distance(self, other: Self) -> $real {
                (self - other).length()
            }

            fn normalize(self) -> Self {
                if $divides { self / self.length() } else { self * self.length_recip() }
            }

            fn try_normalize(self) -> Option<Self> {
                let scale = self.length_recip();
                (scale.is_finite() && scale > 0.0).then_some(self * scale)
            }

            fn normalize_or_zero(self) -> Self {
                self.try_normalize().unwrap_or(Self::ZERO)
            }

            fn clamp_length_max(self, most: $real) -> Self {
                if self.length_squared() > most * most { self / self.length() * most } else { self }
            }

            fn lerp(self, other: Self, share: $real) -> Self {
                self * (1.0 - share) + other * share
            }

            fn reflect(self, normal: Self) -> Self {
                self - 2.0 * self.dot(normal) * normal
            }

            fn min(self, other: Self) -> Self {
                Self::new($(if self.$axis < other.$axis { self.$axis } else { other.$axis }),*)
            }

            fn max(self, other: Self) -> Self {
                Self::new($(if self.$axis > other.$axis { self.$axis } else { other.$axis }),*)
            }

            fn clamp(self, low: Self, high: Self) -> Self {
                self.max(low).min(high)
            }

            fn abs(self) -> Self {
                Self::new($(self.$axis.abs()),*)
            }

            fn recip(self) -> Self {
                Self::ONE / self
            }
        }

        #[offload(foreign)]
        impl Neg for $vector {
            fn neg(self) -> $vector {
                Self::new($(-self.$axis),*)
            }
        }

        #[offload(foreign)]
        impl PartialEq for $vector {
            fn eq(&self, other: &$vector) -> bool {
                self.to_array() == other.to_array()
            }
        }

        #[offload(foreign)]
        impl Sum for $vector {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                items.fold(Self::ZERO, |total, item| total + item)
            }
        }

        #[offload(foreign)]
        impl<'a> Sum<&'a $vector> for $vector {
            fn sum<I: Iterator<Item = &'a Self>>(items: I) -> Self {
                items.fold(Self::ZERO, |total, item| total + item)
            }
        }

        operator!($vector, $real, $($axis)*; Add add AddAssign add_assign + +=);
        operator!($vector, $real, $($axis)*; Sub sub SubAssign sub_assign - -=);
        operator!($vector, $real, $($axis)*; Mul mul MulAssign mul_assign * *=);
        operator!($vector, $real, $($axis)*; Div div DivAssign div_assign / /=);
    };
}

/// A vector that has no form in SIMD.
macro_rules! scalar_vector {
    ($vector:ident $mirror:ident $function:ident, $real:ident, $len:literal, $first:ident $($rest:ident)*) => {
        mirror!($vector $mirror { $first: $real $(, $rest: $real)* });
        vector!($vector $function, $real, $len, $first $($rest)*, divides: false, $first $(+ $rest)*);

        #[offload(foreign)]
        impl $vector {
            fn element_sum(self) -> $real {
                self.$first $(+ self.$rest)*
            }

            fn floor(self) -> Self {
                Self::new(self.$first.floor() $(, self.$rest.floor())*)
            }

            fn round(self) -> Self {
                Self::new(self.$first.round() $(, self.$rest.round())*)
            }
        }
    };
}

macro_rules! matrix {
    ($matrix:ident $mirror:ident, $vector:ident, $first:ident $along:ident $(, $column:ident $axis:ident)*) => {
        mirror!($matrix $mirror { $first: $vector $(, $column: $vector)* });

        #[offload(foreign)]
        impl Mul<$vector> for $matrix {
            fn mul(self, other: $vector) -> $vector {
                self.$first * other.$along $(+ self.$column * other.$axis)*
            }
        }

        #[offload(foreign)]
        impl Mul<$matrix> for $matrix {
            fn mul(self, other: $matrix) -> $matrix {
                $matrix { $first: self * other.$first $(, $column: self * other.$column)* }
            }
        }
    };
}

/// What is alike in both precisions. A product of quaternions that `pairs` its terms adds them two by two.
macro_rules! geometry {
    ($real:ident, $plane:ident $space:ident $four:ident $matrix:ident $quat:ident $mirror:ident, pairs: $pairs:expr, $turned:ident) => {
        mirror!($quat $mirror { x: $real, y: $real, z: $real, w: $real });

        #[offload(foreign)]
        impl $plane {
            fn perp(self) -> Self {
                Self::new(-self.y, self.x)
            }

            fn perp_dot(self, other: Self) -> $real {
                self.x * other.y - self.y * other.x
            }
        }

        #[offload(foreign)]
        impl $space {
            fn cross(self, other: Self) -> Self {
                Self::new(
                    self.y * other.z - other.y * self.z,
                    self.z * other.x - other.z * self.x,
                    self.x * other.y - other.x * self.y,
                )
            }

            fn extend(self, w: $real) -> $four {
                $four::new(self.x, self.y, self.z, w)
            }
        }

        #[offload(foreign)]
        impl $four {
            fn truncate(self) -> $space {
                $space::new(self.x, self.y, self.z)
            }
        }

        #[offload(foreign)]
        impl $matrix {
            fn transform_vector3(&self, v: $space) -> $space {
                (self.x_axis * v.x + self.y_axis * v.y + self.z_axis * v.z).truncate()
            }

            fn transform_point3(&self, point: $space) -> $space {
                self.transform_vector3(point) + self.w_axis.truncate()
            }
        }

        #[offload(foreign)]
        impl $quat {
            fn from_xyzw(x: $real, y: $real, z: $real, w: $real) -> Self {
                let mut new = Self::IDENTITY;
                (new.x, new.y, new.z, new.w) = (x, y, z, w);
                new
            }

            fn from_axis_angle(axis: $space, angle: $real) -> Self {
                let (sin, cos) = (angle * 0.5).sin_cos();
                Self::from_xyzw(axis.x * sin, axis.y * sin, axis.z * sin, cos)
            }

            fn to_array(&self) -> [$real; 4] {
                [self.x, self.y, self.z, self.w]
            }

            fn conjugate(self) -> Self {
                Self::from_xyzw(-self.x, -self.y, -self.z, self.w)
            }

            fn inverse(self) -> Self {
                self.conjugate()
            }

            fn dot(self, other: Self) -> $real {
                $four::from_array(self.to_array()).dot($four::from_array(other.to_array()))
            }

            fn length(self) -> $real {
                self.dot(self).sqrt()
            }

            fn normalize(self) -> Self {
                let unit = $four::from_array(self.to_array()).normalize();
                Self::from_xyzw(unit.x, unit.y, unit.z, unit.w)
            }

            fn mul_vec3(self, v: $space) -> $space {
                let (axis, v) = ($turned::new(self.x, self.y, self.z), $turned::new(v.x, v.y, v.z));
                let along = v * (self.w * self.w - axis.dot(axis)) + axis * (v.dot(axis) * 2.0);
                $space::from_array((along + axis.cross(v) * (self.w * 2.0)).to_array())
            }
        }

        #[offload(foreign)]
        impl Mul<$space> for $quat {
            fn mul(self, other: $space) -> $space {
                self.mul_vec3(other)
            }
        }

        #[offload(foreign)]
        impl Mul<$quat> for $quat {
            fn mul(self, other: $quat) -> $quat {
                let [x, y, z, w] = other.to_array();
                let sum = |[a, b, c, d]: [$real; 4]| {
                    let (first, third, fourth) = (self.w * a + self.x * b, self.y * c, self.z * d);
                    if $pairs { first + (third + fourth) } else { first + third + fourth }
                };
                Self::from_xyzw(sum([x, w, z, -y]), sum([y, -z, w, x]), sum([z, y, -x, w]), sum([w, -x, -y, -z]))
            }
        }

        #[offload(foreign)]
        impl MulAssign<$quat> for $quat {
            fn mul_assign(&mut self, other: $quat) {
                *self = *self * other;
            }
        }
    };
}

scalar_vector!(Vec2 Vec2Fields vec2, f32, 2, x y);
scalar_vector!(Vec3 Vec3Fields vec3, f32, 3, x y z);
scalar_vector!(DVec2 DVec2Fields dvec2, f64, 2, x y);
scalar_vector!(DVec3 DVec3Fields dvec3, f64, 3, x y z);
scalar_vector!(DVec4 DVec4Fields dvec4, f64, 4, x y z w);

mirror!(Vec3A Vec3AFields { x: f32, y: f32, z: f32, unused: f32 });
mirror!(Vec4 Vec4Fields { x: f32, y: f32, z: f32, w: f32 });
vector!(Vec3A vec3a, f32, 3, x y z, divides: SSE, x + y + z);
vector!(Vec4 vec4, f32, 4, x y z w, divides: SSE, if SSE { (x + z) + (y + w) } else if NEON { (x + y) + (z + w) } else { x + y + z + w });

matrix!(Mat3 Mat3Fields, Vec3, x_axis x, y_axis y, z_axis z);
matrix!(DMat3 DMat3Fields, DVec3, x_axis x, y_axis y, z_axis z);
matrix!(Mat4 Mat4Fields, Vec4, x_axis x, y_axis y, z_axis z, w_axis w);
matrix!(DMat4 DMat4Fields, DVec4, x_axis x, y_axis y, z_axis z, w_axis w);

geometry!(f32, Vec2 Vec3 Vec4 Mat4 Quat QuatFields, pairs: SSE || NEON, Vec3A);
geometry!(f64, DVec2 DVec3 DVec4 DMat4 DQuat DQuatFields, pairs: false, DVec3);

#[offload(foreign)]
impl Vec3A {
    fn cross(self, other: Self) -> Self {
        let part =
            |a: f32, b: f32, c: f32, d: f32| if FUSED { (-c).mul_add(d, a * b) } else { a * b - c * d };
        Self::new(
            part(self.y, other.z, other.y, self.z),
            part(self.z, other.x, other.z, self.x),
            part(self.x, other.y, other.x, self.y),
        )
    }
}

#[offload(foreign)]
impl From<Vec3> for Vec3A {
    fn from(other: Vec3) -> Vec3A {
        Vec3A::from_array(other.to_array())
    }
}

#[offload(foreign)]
impl From<Vec3A> for Vec3 {
    fn from(other: Vec3A) -> Vec3 {
        Vec3::from_array(other.to_array())
    }
}

#[offload(foreign)]
impl Mul<Vec3A> for Quat {
    fn mul(self, other: Vec3A) -> Vec3A {
        Vec3A::from(self * Vec3::from(other))
    }
}
