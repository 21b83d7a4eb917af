//! The kinds of item that `#[offload]` goes on.

use hetdsl::{Buffer, Real, offload};
use hetdsl_tests::geometry::{Point, reflect as mirror};
use hetdsl_tests::on_every_device;
use std::ops::Mul;

trait Step {
    fn step(&self, a: &mut [i32]);

    fn reset(a: &mut [i32]);

    #[offload]
    fn twice(&self, a: &mut [i32]) {
        for _ in 0..2 {
            self.step(a);
        }
    }
}

struct Add(i32);

impl Step for Add {
    #[offload]
    fn step(&self, a: &mut [i32]) {
        for x in a {
            *x += self.0;
        }
    }

    #[offload]
    fn reset(a: &mut [i32]) {
        for x in a.iter_mut() {
            *x = 1;
        }
    }
}

#[test]
fn trait_methods_keep_their_signatures() {
    on_every_device(|| {
        let mut a = Buffer::from(vec![7, 8]);
        Add::reset(&mut a);
        Add(3).twice(&mut a);
        assert_eq!(a[..], [7, 7]);
    });
}

#[offload]
fn across_crates<T: Real>(points: &mut [Point<T>]) -> T {
    let mut farthest = T::zero();
    for point in points {
        *point = mirror(*point + Point::splat(T::one()));
        farthest = farthest.max(point.len());
    }
    farthest
}

#[test]
fn generic_types_and_routines_come_from_another_crate() {
    on_every_device(|| {
        let mut points = [Point { x: 2.0f32, y: 3.0 }];
        assert_eq!((across_crates(&mut points), points[0].x), (5.0, 4.0));
        assert_eq!(across_crates(&mut [Point { x: 4.0f64, y: 11.0 }]), 13.0);
    });
}

#[offload]
#[derive(Clone, Copy, Debug)]
struct Angle(i32);

#[offload]
impl PartialEq for Angle {
    fn eq(&self, other: &Angle) -> bool {
        (self.0 - other.0) % 360 == 0
    }
}

#[offload]
impl Mul<Angle> for i32 {
    type Output = Angle;

    fn mul(self, angle: Angle) -> Self::Output {
        Angle(self * angle.0)
    }
}

#[offload]
impl Angle {
    /// Not the built-in `abs`.
    fn abs(self) -> i32 {
        self.0.rem_euclid(360)
    }

    fn turn(&mut self, by: i32) {
        self.0 += by;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
#[offload]
enum Side {
    Left = -1,
    Right = 1,
}

#[offload(routine)]
fn scaled<const BY: i32>(angle: Angle) -> Option<Angle> {
    Some(Angle(angle.0.checked_mul(BY)?))
}

#[offload]
fn angles(all: &mut [Angle], out: &mut [(bool, i32, Side)]) {
    for i in 0..all.len() {
        all[i].turn(-90);
        let side = if scaled::<4>(all[i]).is_some_and(|a| a != Angle(0)) { Side::Left } else { Side::Right };
        out[i] = (2 * all[i] == Angle(180), all[i].abs(), side);
    }
}

#[test]
fn operators_and_methods_go_by_the_real_type() {
    on_every_device(|| {
        let mut out = [(false, 0, Side::Left); 2];
        angles(&mut [Angle(0), Angle(100)], &mut out);
        assert_eq!(out, [(true, 270, Side::Right), (false, 10, Side::Left)]);
    });
}

macro_rules! scaler {
    ($name:ident, $ty:ty, $factor:expr) => {
        #[offload]
        fn $name(a: &mut [$ty]) {
            for i in 0..a.len() {
                a[i] *= $factor;
            }
        }
    };
}

scaler!(triple, u16, 1 + 2);

#[test]
fn a_macro_may_write_the_function() {
    on_every_device(|| {
        let mut a = [2];
        triple(&mut a);
        assert_eq!(a, [6]);
    });
}
