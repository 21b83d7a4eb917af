//! glam's types give glam's own bits.

use glam::{DVec2, Mat3, Vec3};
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
