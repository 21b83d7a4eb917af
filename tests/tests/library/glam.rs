//! glam's types give glam's own bits.

use glam::{DQuat, DVec2, DVec3, Mat3, Mat4, Quat, Vec3, Vec3A, Vec4, vec4};
use hetdsl::offload;
use hetdsl_tests::agree;

#[test]
fn vectors_and_matrices() {
    #[offload]
    fn advance(places: &mut [Vec3], speeds: &[Vec3], turn: Mat3, flat: &mut [DVec2]) {
        for ((place, speed), flat) in places.iter_mut().zip(speeds).zip(flat) {
            *place += turn * turn * (speed * 0.3) - place.cross(*speed).normalize_or_zero() / 7.0;
            let bounced =
                (-speed.reflect(Vec3::Y)).lerp(*place, 0.1).clamp(Vec3::splat(-1.5), Vec3::ONE).abs();
            *flat = 2.0 * DVec2::new(bounced.distance(*place).into(), place.dot(bounced).into()).normalize();
            flat.x += f64::from(*place == Vec3::ZERO);
        }
    }
    agree(|| {
        let vector = |k: u16| Vec3::from_array([3, 5, 7].map(|step| f32::from(k * step % 23) / 9.0 - 1.0));
        let (mut places, speeds): (Vec<_>, Vec<_>) = (0..99).map(|k| (vector(k), vector(k * k % 31))).unzip();
        let mut flat = vec![DVec2::ZERO; 99];
        advance(&mut places, &speeds, Mat3::from_rotation_x(0.4), &mut flat);
        (places, flat)
    });
}

#[test]
fn quaternions_and_the_types_in_simd() {
    #[offload]
    fn turn(fours: &mut [Vec4], wide: &mut [Vec3A], exact: &mut [DVec3], by: (Quat, DQuat, Mat4)) {
        for n in 0..fours.len() {
            let four = (by.2 * by.2 * fours[n]).normalize() + vec4(0.1, 0.2, 0.3, fours[n].dot(by.2.y_axis));
            let own = Quat::from_xyzw(four.x, four.y, four.z, four.w).normalize() * by.0.inverse();
            wide[n] += own * wide[n].cross(Vec3A::from(four.truncate())).normalize();
            fours[n] = by.2.transform_point3(own * Vec3::from(wide[n])).extend(own.dot(by.0));
            let own = DQuat::from_xyzw(exact[n].x, 0.3, exact[n].z, 0.7).normalize();
            exact[n] = own * by.1 * exact[n].clamp_length_max(1.0);
        }
    }
    #[offload]
    fn total(wide: &[Vec3A]) -> Vec3A {
        wide.iter().map(|each| each * 2.0).sum()
    }
    let part = |k: u16, step: u16| f32::from(k * step % 23) / 9.0 - 1.1;
    let by = Quat::from_rotation_x(0.4) * Quat::from_rotation_y(1.3);
    agree(|| {
        let mut fours: Vec<_> =
            (0..99).map(|k| Vec4::from([3, 5, 7, 11].map(|step| part(k, step)))).collect();
        let mut wide: Vec<_> = (0..99).map(|k| Vec3A::from([2, 9, 4].map(|step| part(k, step)))).collect();
        let mut exact: Vec<_> = wide.iter().map(|each| each.as_dvec3()).collect();
        turn(
            &mut fours,
            &mut wide,
            &mut exact,
            (by, by.as_dquat(), Mat4::from_rotation_translation(by, Vec3::ONE)),
        );
        (fours, wide, exact)
    });
    assert_eq!(agree(|| total(&[Vec3A::X; 50])), Vec3A::new(100.0, 0.0, 0.0));
}
