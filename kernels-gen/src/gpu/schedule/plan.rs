//! A plan: the kernels that one launch starts in turn, each with its schedule.

use super::{Axis, Machine, Mapping, Schedule, Walk};
use crate::gpu::code::build::{add, load, mul, uint};
use crate::gpu::code::rows::{columns, row_len};
use crate::gpu::code::{self, Code, Input, Scratch, Stmt};
use crate::gpu::nest::{Level, Nest};
use crate::low::Expr;
use crate::types::Scalar;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Plan {
    /// What was done to the nest before it was scheduled, in words.
    pub form: String,
    pub kernels: Vec<(Arc<Nest>, Schedule)>,
    /// The cost model's estimate.
    pub cycles: f64,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "about {:.0} cycles, {}", self.cycles, self.form)?;
        self.kernels.iter().try_for_each(|(_, schedule)| write!(f, "; {schedule:?}"))
    }
}

impl Plan {
    /// The kernels to compile, and the tables that they share. A reduction ends within its kernel, unless several
    /// kernels have a part in it or so many work-groups that their waiting for each other would show. They then
    /// leave rows for one more kernel.
    pub fn into_kernels(self, machine: &Machine) -> (Code, Vec<(Nest, Schedule)>) {
        let mut kernels: Vec<_> =
            self.kernels.into_iter().map(|(nest, schedule)| (Arc::unwrap_or_clone(nest), schedule)).collect();
        // Each nest's tables extend those of the nests that it was made from.
        let fullest = kernels
            .iter()
            .map(|(nest, _)| &nest.code)
            .max_by_key(|code| code.kernel.vars.len() + code.arrays.len());
        let mut code = fullest.expect("a plan has a kernel").clone();
        let reduces = |nest: &Nest| nest.rows.is_none() && code::has_reductions(&nest.body);
        let mut reducing: Vec<_> =
            kernels.iter_mut().enumerate().filter(|(_, (nest, _))| reduces(nest)).collect();
        let groups = |(nest, schedule): &(Nest, Schedule)| {
            schedule.groups(&nest.extents()).into_iter().fold(1, u64::saturating_mul)
        };
        let likely = reducing.iter().map(|(_, kernel)| groups(kernel)).fold(0, u64::saturating_add);
        match &mut reducing[..] {
            // A reduction that no code reaches still has to deliver its starting value.
            [] => {}
            [(_, (_, schedule))] if likely <= 4 * machine.resident_groups(schedule.lanes()) => {
                return (code, kernels);
            }
            _ => {}
        }
        if code.kernel.reductions.is_empty() {
            return (code, kernels);
        }
        let mut firsts = vec![uint(0)];
        for (index, _) in &reducing {
            let groups = code.input(Input::AllGroups(*index), "groups", Scalar::U32);
            firsts.push(add(&firsts[firsts.len() - 1], &groups));
        }
        let (count, len) = (firsts[reducing.len()].clone(), uint(row_len(&code.kernel)));
        let rows = code.scratch("partials", Scalar::U64, mul(&count, &len), Scratch::Relay);
        reducing.into_iter().zip(firsts).for_each(|((_, (nest, _)), first)| nest.rows = Some((rows, first)));

        let (row, mut body) = (code.var("row", Scalar::U32), Vec::new());
        for (into, columns) in columns(&code.kernel) {
            let values = columns.into_iter().map(|(column, ty)| {
                let leaf = load(code.element(rows, add(&mul(&Expr::Var(row), &len), &uint(column))));
                code.define("part", code.value_of(leaf, ty), &mut body)
            });
            let reduce = Stmt::Reduce(into, values.collect());
            body.push(reduce);
        }
        let nest = Nest::boxed(code, vec![Level::new(row, count, likely)], |_| body);
        let axes = vec![Axis { level: 0, lanes: machine.max_lanes.min(256), copies: 4 }];
        let code = nest.code.clone();
        kernels.push((nest, Schedule { walk: Walk::Strided(32), ..Schedule::plain(Mapping::Items, axes) }));
        (code, kernels)
    }
}
