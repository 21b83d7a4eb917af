//! The float functions of the low form.

macro_rules! functions {
    ($($variant:ident = $method:ident($($more:literal),*),)*) => {
        /// A float function. Each is named after Rust's method, and means what that does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Math {
            $($variant,)*
        }

        impl Math {
            /// The function that a method of `f32` and `f64` is.
            pub fn of_method(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($method) => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The name of Rust's method.
            pub fn method(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($method),)*
                }
            }

            /// Applies the function to the operands that `arg` gives by position.
            pub fn of_f32(self, arg: impl Fn(usize) -> f32) -> f32 {
                match self {
                    $(Self::$variant => arg(0).$method($(arg($more)),*),)*
                }
            }

            pub fn of_f64(self, arg: impl Fn(usize) -> f64) -> f64 {
                match self {
                    $(Self::$variant => arg(0).$method($(arg($more)),*),)*
                }
            }
        }
    };
}

functions! {
    Abs = abs(), Copysign = copysign(1), MulAdd = mul_add(1, 2), Sqrt = sqrt(), Cbrt = cbrt(), Hypot = hypot(1),
    Floor = floor(), Ceil = ceil(), Trunc = trunc(), Round = round(), RoundTiesEven = round_ties_even(),
    Exp = exp(), Exp2 = exp2(), ExpM1 = exp_m1(), Powf = powf(1),
    Ln = ln(), Log2 = log2(), Log10 = log10(), Ln1p = ln_1p(),
    Sin = sin(), Cos = cos(), Tan = tan(), Asin = asin(), Acos = acos(), Atan = atan(), Atan2 = atan2(1),
    Sinh = sinh(), Cosh = cosh(), Tanh = tanh(), Asinh = asinh(), Acosh = acosh(), Atanh = atanh(),
}

impl Math {
    /// Whether every back end rounds it as Rust does.
    pub fn is_exact(self) -> bool {
        use Math::*;
        matches!(self, Abs | Copysign | MulAdd | Sqrt | Floor | Ceil | Trunc | Round | RoundTiesEven)
    }
}
