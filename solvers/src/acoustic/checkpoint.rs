//! A run's way into a checkpoint and back, and what it must have in common with one to go on from it.

use super::case::{Case, Signal, Timing};
use super::physics::Fields;
use super::sensors::Sensors;
use super::state::State;
use crate::grid::{Field, checksum};
use crate::io::checkpoint::{Array, Checkpoint, Saver};
use crate::{Float, Result};
use serde_json::{Value, json};

pub struct Identity {
    keys: Value,
    /// How often the default step was shortened.
    shortenings: u32,
}

/// That count, in a checkpoint.
pub fn shortenings<T: Float>(checkpoint: &Checkpoint<T>) -> u32 {
    checkpoint.state()["shortenings"].as_u64().map_or(0, |count| count as u32)
}

impl Identity {
    /// The built-in case is known by its shape, for its last bits depend on the system's `sin`. The number of steps
    /// counts only with heating, which is measured from the last, so that other runs can be taken further.
    pub fn new(case: &Case, shortenings: u32) -> Self {
        let cells = |cells: &[usize]| checksum(cells.iter().map(|&cell| (cell as u64).to_le_bytes()));
        let signal = |signal: &Signal| {
            let values = checksum(signal.values.iter().map(|value| value.to_le_bytes()));
            json!({ "mask": cells(&signal.points), "samples": signal.samples, "values": values })
        };
        let (material, law) = (&case.material, case.material.absorption.as_ref());
        let mut keys = json!({
            "shape": case.shape, "spacing": case.spacing, "pml": case.layers, "dt": case.dt, "record": case.record,
            "heating": case.heating, "steps": case.heating.map(|_| case.steps), "sensors": cells(&case.sensors),
            "built_in": case.timing == Timing::BuiltIn,
        });
        let own = || {
            let [p, ux, uy, uz] = case.signals.each_ref().map(|given| given.as_ref().map(signal));
            json!({
                "sound_speed": material.sound_speed.identity(), "density": material.density.identity(),
                "BonA": material.b_on_a.as_ref().map(Field::identity), "sound_speed_ref": material.reference_speed,
                "alpha_coeff": law.map(|law| law.coefficient.identity()), "alpha_power": law.map(|law| law.power),
                "p0": case.p0.as_ref().map(Field::identity), "smooth_p0": case.smooth_p0, "p_normal": case.p_normal,
                "p": p, "ux": ux, "uy": uy, "uz": uz,
            })
        };
        if let (Value::Object(keys), Some(Value::Object(own))) =
            (&mut keys, (case.timing != Timing::BuiltIn).then(own))
        {
            keys.extend(own);
        }
        Self { keys, shortenings }
    }

    pub fn save<T: Float>(&self, saver: &mut Saver, case: &Case, state: &State<T>) {
        let (Fields { p, u, rho, .. }, Sensors { rows, peak, squares, surplus, .. }) =
            (&state.wave.fields, &state.sensors);
        let (by_axis, recorded) =
            ([&[case.shape.len()], &case.shape[..]].concat(), recorded(case, state.steps));
        let mut arrays = vec![
            Array::new("p", &case.shape, [&p[..]]),
            Array::new("u", &by_axis, [&u[..]]),
            Array::new("rho", &by_axis, [&rho[..]]),
            Array::new("sensor_data", &recorded, [&rows[..recorded[0] * recorded[1]]]),
        ];
        let sums = SUMS.into_iter().zip([peak, squares, surplus]);
        arrays.extend(sums.map(|(name, sum)| Array::new(name, &[sum.len()], [&sum[..]])));
        let means = state
            .exposure
            .iter()
            .flat_map(|exposure| MEANS.into_iter().zip([&exposure.last, &exposure.earlier]));
        arrays.extend(means.map(|(name, mean)| Array::new(name, &case.shape, [&mean[..]])));
        saver.save(
            self.keys.clone(),
            json!({ "shortenings": self.shortenings }),
            state.steps as u64,
            &arrays,
        );
    }

    pub fn restore<T: Float>(
        &self,
        mut checkpoint: Checkpoint<T>,
        case: &Case,
        state: &mut State<T>,
    ) -> Result<()> {
        checkpoint.require_case(&self.keys)?;
        let (steps, last) = (checkpoint.steps() as usize, case.steps);
        if steps > last {
            return Err(
                checkpoint.error(format!("this checkpoint is at step {steps}, and the case has {last}"))
            );
        }
        let (Fields { p, u, rho, .. }, Sensors { rows, peak, squares, surplus, .. }) =
            (&mut state.wave.fields, &mut state.sensors);
        let [count, sensors] = recorded(case, steps);
        let fields =
            [("p", &mut p[..]), ("u", u), ("rho", rho), ("sensor_data", &mut rows[..count * sensors])];
        let sums = SUMS.into_iter().zip([&mut peak[..], squares, surplus]);
        let means = (state.exposure.iter_mut())
            .flat_map(|exposure| MEANS.into_iter().zip([&mut exposure.last[..], &mut exposure.earlier]));
        fields
            .into_iter()
            .chain(sums)
            .chain(means)
            .try_for_each(|(name, array)| checkpoint.read(name, [array]))?;
        state.steps = steps;
        Ok(())
    }
}

const SUMS: [&str; 3] = ["peak", "squares", "surplus"];
const MEANS: [&str; 2] = ["last_squares", "earlier_squares"];

/// The shape of the record after so many `steps`.
fn recorded(case: &Case, steps: usize) -> [usize; 2] {
    [if case.record.p { (steps + 1).saturating_sub(case.record.start) } else { 0 }, case.sensors.len()]
}
