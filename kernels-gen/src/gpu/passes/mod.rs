//! Carries out a schedule: from the code of one iteration to the code of a work-item. One pass a file.

mod combine_reductions;
mod contract_multiply_adds;
mod divide_among_teams;
mod drop_dead_initialisers;
mod grid;
mod guard_checks;
mod narrow_counters;
mod pack_local_arrays;
mod place_arrays;
mod place_barriers;
mod privatise_atomics;
mod reuse_loads;
mod screen_steps;
mod share_base_addresses;
mod share_loops;
mod speculate_loops;
mod stage_tiles;
mod unroll_loops;
mod work_around_pocl_division;

use super::code::Home;
use super::code::tidy::{drop_aliases, drop_dead, inline_temporaries, untangle};
use super::nest::Nest;
use super::nest::shared_loops::mark_shared_loops;
use super::opencl::sketch;
use super::schedule::tiles::warn_of_cache;
use super::schedule::{Machine, Mapping, Schedule, Walk};
use crate::dump;
use combine_reductions::combine_reductions;
use contract_multiply_adds::contract_multiply_adds;
use divide_among_teams::divide_among_teams;
use drop_dead_initialisers::drop_dead_initialisers;
use grid::{Grid, deal_items};
use guard_checks::guard_checks;
use narrow_counters::narrow_counters;
use pack_local_arrays::pack_local_arrays;
use place_arrays::place_arrays;
use place_barriers::place_barriers;
use privatise_atomics::privatise_atomics;
use share_base_addresses::share_base_addresses;
use share_loops::share_loops;
use speculate_loops::speculate_loops;
use stage_tiles::stage_tiles;
use unroll_loops::unroll_loops;
use work_around_pocl_division::work_around_pocl_division;

pub fn run(mut nest: Nest, schedule: &mut Schedule, machine: &Machine) -> Nest {
    /// Runs each pass whose condition holds, and shows the code after it under `HETDSL_DUMP`.
    macro_rules! passes {
        ($($pass:ident($($argument:expr),*) $(if $condition:expr)?;)*) => {$(
            if true $(&& $condition)? {
                $pass($($argument),*);
                dump::after(stringify!($pass), &nest.code.kernel.name, || sketch(&nest.code, &nest.body));
            }
        )*};
    }
    let (mapping, lanes) = (schedule.mapping.clone(), schedule.lanes());
    let is_gang = matches!(mapping, Mapping::Gangs { .. });
    passes! {
        contract_multiply_adds(&nest.code, &mut nest.body);
        narrow_counters(&mut nest.code, &mut nest.body, mapping == Mapping::Items);
        unroll_loops(&mut nest.body, schedule.unroll);
        speculate_loops(&mut nest.code, &mut nest.body, 2 * schedule.unroll);
    }
    if let Mapping::Gangs { spread, .. } = &mapping {
        passes! {
            mark_shared_loops(&mut nest.code, &mut nest.body, spread);
            place_arrays(&mut nest.code, &mut nest.body, lanes, machine);
            drop_dead_initialisers(&nest.code, &mut nest.body);
            pack_local_arrays(&mut nest.code, &mut nest.body) if machine.is_gpu;
        }
    }
    // Each work-group takes its own share of global memory for such an array.
    if nest.code.arrays.iter().any(|array| matches!(array.home, Home::Spilled(_)))
        && schedule.team().is_none()
    {
        schedule.walk = Walk::Strided(2 * machine.compute_units);
    }
    let grid = Grid::new(&mut nest, schedule);
    warn_of_cache(&mut nest, &grid.counters());
    match &mapping {
        Mapping::Items => {
            passes! {
                guard_checks(&mut nest);
                deal_items(&mut nest, &grid);
            }
        }
        Mapping::Tiles { depth, ahead } => {
            passes! { stage_tiles(&mut nest, &grid, *depth, *ahead); }
        }
        Mapping::Gangs { .. } => {
            passes! {
                divide_among_teams(&mut nest, &grid);
                share_loops(&mut nest, &grid, machine);
            }
        }
    }
    passes! {
        privatise_atomics(&mut nest.code, &grid, &mut nest.body);
        combine_reductions(&mut nest.code, &grid, &mut nest.body);
        untangle(&mut nest.body);
        drop_dead(&nest.code, &mut nest.body);
        place_barriers(&mut nest.code, &mut nest.body, is_gang);
    }
    nest.body.splice(..0, grid.prologue);
    passes! {
        drop_aliases(&mut nest.code, &mut nest.body);
        share_base_addresses(&mut nest.code, &mut nest.body) if machine.is_gpu;
        drop_dead(&nest.code, &mut nest.body);
        inline_temporaries(&nest.code, &mut nest.body, true);
        work_around_pocl_division(&mut nest.code, &mut nest.body) if machine.vectorises_items;
    }
    nest
}
