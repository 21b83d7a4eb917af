//! nalgebra's types give nalgebra's own bits.

use hetdsl::offload;
use hetdsl_tests::{agree, panics_alike};
use nalgebra::{
    Matrix2, Matrix3, Point3, Quaternion, SVector, Unit, UnitQuaternion, Vector2, Vector3, Vector4,
};

fn vector<const D: usize>(k: usize) -> SVector<f64, D> {
    SVector::from_fn(|r, _| ((k + 1) * (3 + 2 * r) % 23) as f64 / 9.0 - 1.1)
}

#[offload]
#[derive(Clone, Debug)]
struct Body {
    place: Point3<f64>,
    speed: Vector3<f64>,
    turn: UnitQuaternion<f64>,
}

#[test]
fn points_and_quaternions_in_a_struct() {
    #[offload]
    fn advance(bodies: &mut [Body], before: &[Body], spin: UnitQuaternion<f64>) {
        for (body, own) in bodies.iter_mut().zip(before) {
            let mut force = Vector3::zeros();
            for other in before {
                let gap = other.place - own.clone().place;
                force += gap.try_normalize(1e-3).unwrap_or(Vector3::z()) / (0.1 + gap.norm_squared());
            }
            body.speed = (2.0 * force.cross(&own.speed) - body.speed).cap_magnitude(3.0).lerp(&force, 0.3);
            body.place += spin.inverse() * body.speed * 0.1;
            body.place.y -= Unit::new_normalize(force).z + body.turn.i;
            let change = Quaternion::new(0.5, force.x, force[1], body.place[2]) * body.turn.into_inner();
            body.turn = spin * UnitQuaternion::new_normalize(change.conjugate() + change * 0.3);
        }
    }
    let turn = |k| UnitQuaternion::from_scaled_axis(vector::<3>(k));
    let before: Vec<_> =
        (0..40).map(|k| Body { place: vector::<3>(k).into(), speed: vector(k * k), turn: turn(k) }).collect();
    agree(|| {
        let mut bodies = before.clone();
        advance(&mut bodies, &before, turn(5));
        bodies
    });
}

#[test]
fn matrices_and_vectors_of_several_sizes() {
    #[offload]
    fn measure(long: &[SVector<f64, 11>], four: &[Vector4<f32>], m: Matrix3<f64>) -> Vec<[f64; 6]> {
        let measures = long.iter().zip(four).map(|(long, four)| {
            let v = Vector3::new(long[0], long[4], long[10]);
            let mut product = m * (v * v.transpose() + Matrix3::identity());
            product[(1, 2)] += product.m21;
            let flat = Matrix2::new(v.x, v.y, 0.3, v.z) * -Vector2::new(0.7, v.sum());
            [
                long.dot(&long.abs()),
                f64::from(four.dot(&four.normalize()) + four.metric_distance(&Vector4::repeat(0.3))),
                product.determinant() + product.trace(),
                product.dot(&m) + product.norm(),
                flat.perp(&flat.component_mul(&flat)),
                v.iter().fold(0.0, |all, part| all * 0.3 + part),
            ]
        });
        measures.collect()
    }
    let (long, four): (Vec<_>, Vec<_>) = (0..50).map(|k| (vector(k), vector::<4>(k).cast::<f32>())).unzip();
    agree(|| measure(&long, &four, Matrix3::from_columns(&[1, 2, 6].map(vector))));
}

#[test]
fn sums_and_an_index_out_of_bounds() {
    #[offload]
    fn total(vectors: &[Vector3<f64>]) -> Vector3<f64> {
        vectors.iter().sum()
    }
    #[offload]
    fn parts(vectors: &[Vector3<f64>]) -> Vec<f64> {
        vectors.iter().enumerate().map(|(n, vector)| vector[n]).collect()
    }
    let vectors = [Vector3::new(1.0, 2.0, 0.5); 64];
    assert_eq!(agree(|| total(&vectors)), Vector3::new(64.0, 128.0, 32.0));
    panics_alike(|| parts(&vectors));
}
