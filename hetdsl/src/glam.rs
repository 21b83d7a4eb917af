//! glam's vectors and 3 × 3 matrices for kernels. Each formula rounds where glam's does, so results have its bits.
//!
//! Users describe other crates' types in the same way.

use crate::offload;

macro_rules! operator {
    ($vector:ident, $real:ident, $($axis:ident)*; $binary:ident $method:ident $compound:ident $assign:ident $op:tt) => {
        #[offload(foreign)]
        impl $binary<$vector> for $vector {
            fn $method(self, other: $vector) -> $vector {
                $vector { $($axis: self.$axis $op other.$axis),* }
            }
        }

        #[offload(foreign)]
        impl $binary<$real> for $vector {
            fn $method(self, other: $real) -> $vector {
                $vector { $($axis: self.$axis $op other),* }
            }
        }

        #[offload(foreign)]
        impl $binary<$vector> for $real {
            fn $method(self, other: $vector) -> $vector {
                $vector { $($axis: self $op other.$axis),* }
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

        #[offload(foreign)]
        impl $compound<$vector> for $vector {
            fn $assign(&mut self, other: $vector) {
                *self = *self $op other;
            }
        }

        #[offload(foreign)]
        impl $compound<$real> for $vector {
            fn $assign(&mut self, other: $real) {
                *self = *self $op other;
            }
        }
    };
}

macro_rules! vector {
    ($vector:ident $mirror:ident, $real:ident, $len:literal, $first:ident $($rest:ident)*; $($axis:ident)*) => {
        use ::glam::$vector;

        #[offload(unsafe(foreign = $vector))]
        #[repr(C)]
        pub struct $mirror {
            $($axis: $real),*
        }

        #[offload(foreign)]
        impl $vector {
            fn new($($axis: $real),*) -> Self {
                Self { $($axis: $axis),* }
            }

            fn splat(value: $real) -> Self {
                Self { $($axis: value),* }
            }

            fn from_array(parts: [$real; $len]) -> Self {
                let [$($axis),*] = parts;
                Self { $($axis: $axis),* }
            }

            fn to_array(&self) -> [$real; $len] {
                [$(self.$axis),*]
            }

            fn dot(self, other: Self) -> $real {
                self.$first * other.$first $(+ self.$rest * other.$rest)*
            }

            fn element_sum(self) -> $real {
                self.$first $(+ self.$rest)*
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
                self * self.length_recip()
            }

            fn normalize_or_zero(self) -> Self {
                let scale = self.length_recip();
                if scale.is_finite() && scale > 0.0 { self * scale } else { Self::ZERO }
            }

            fn lerp(self, other: Self, share: $real) -> Self {
                self * (1.0 - share) + other * share
            }

            fn reflect(self, normal: Self) -> Self {
                self - 2.0 * self.dot(normal) * normal
            }

            fn min(self, other: Self) -> Self {
                Self { $($axis: if self.$axis < other.$axis { self.$axis } else { other.$axis }),* }
            }

            fn max(self, other: Self) -> Self {
                Self { $($axis: if self.$axis > other.$axis { self.$axis } else { other.$axis }),* }
            }

            fn clamp(self, low: Self, high: Self) -> Self {
                self.max(low).min(high)
            }

            fn abs(self) -> Self {
                Self { $($axis: self.$axis.abs()),* }
            }

            fn floor(self) -> Self {
                Self { $($axis: self.$axis.floor()),* }
            }

            fn round(self) -> Self {
                Self { $($axis: self.$axis.round()),* }
            }

            fn recip(self) -> Self {
                Self { $($axis: 1.0 / self.$axis),* }
            }
        }

        #[offload(foreign)]
        impl Neg for $vector {
            fn neg(self) -> $vector {
                $vector { $($axis: -self.$axis),* }
            }
        }

        #[offload(foreign)]
        impl PartialEq for $vector {
            fn eq(&self, other: &$vector) -> bool {
                self.$first == other.$first $(&& self.$rest == other.$rest)*
            }
        }

        operator!($vector, $real, $($axis)*; Add add AddAssign add_assign +);
        operator!($vector, $real, $($axis)*; Sub sub SubAssign sub_assign -);
        operator!($vector, $real, $($axis)*; Mul mul MulAssign mul_assign *);
        operator!($vector, $real, $($axis)*; Div div DivAssign div_assign /);
    };
}

macro_rules! space {
    ($vector:ident, $matrix:ident $mirror:ident) => {
        use ::glam::$matrix;

        #[offload(foreign)]
        impl $vector {
            fn cross(self, other: Self) -> Self {
                Self {
                    x: self.y * other.z - other.y * self.z,
                    y: self.z * other.x - other.z * self.x,
                    z: self.x * other.y - other.x * self.y,
                }
            }
        }

        #[offload(unsafe(foreign = $matrix))]
        #[repr(C)]
        pub struct $mirror {
            x_axis: $vector,
            y_axis: $vector,
            z_axis: $vector,
        }

        #[offload(foreign)]
        impl Mul<$vector> for $matrix {
            fn mul(self, other: $vector) -> $vector {
                self.x_axis * other.x + self.y_axis * other.y + self.z_axis * other.z
            }
        }

        #[offload(foreign)]
        impl Mul<$matrix> for $matrix {
            fn mul(self, other: $matrix) -> $matrix {
                $matrix {
                    x_axis: self * other.x_axis,
                    y_axis: self * other.y_axis,
                    z_axis: self * other.z_axis,
                }
            }
        }
    };
}

vector!(Vec2 Vec2Fields, f32, 2, x y; x y);
vector!(Vec3 Vec3Fields, f32, 3, x y z; x y z);
vector!(DVec2 DVec2Fields, f64, 2, x y; x y);
vector!(DVec3 DVec3Fields, f64, 3, x y z; x y z);
space!(Vec3, Mat3 Mat3Fields);
space!(DVec3, DMat3 DMat3Fields);
