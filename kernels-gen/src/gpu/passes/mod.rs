//! Carries out a schedule: from the code of one iteration to the code of a work-item. One pass a file.

mod combine_lanes;
mod combine_reductions;
mod contract_multiply_adds;
mod copy_tiles;
mod drop_dead_initialisers;
mod grid;
mod guard_checks;
mod keep_rows;
mod narrow_counters;
mod pack_local_arrays;
mod place_arrays;
mod place_barriers;
mod privatise_atomics;
mod reuse_loads;
mod scan_blocks;
mod screen_steps;
mod share_base_addresses;
mod share_loops;
mod speculate_loops;
mod spill_large_arrays;
mod stage_tiles;
mod unroll_loops;
mod widen_accesses;
mod work_around_pocl_division;

use super::code::tidy::{drop_aliases, drop_dead, inline_temporaries, untangle};
use super::code::{self, Code, Stmt};
use super::nest::Nest;
use super::nest::batch_steps::batch_loops;
use super::nest::shared_loops::mark_shared_loops;
use super::opencl::sketch;
use super::schedule::tiles::{staged, warn_of_cache};
use super::schedule::{Machine, Mapping, Schedule};
use crate::dump;
use combine_reductions::combine_reductions;
use contract_multiply_adds::contract_multiply_adds;
use drop_dead_initialisers::drop_dead_initialisers;
use grid::{Grid, deal_items};
use guard_checks::guard_checks;
use keep_rows::keep_rows;
use narrow_counters::narrow_counters;
use pack_local_arrays::pack_local_arrays;
use place_arrays::place_arrays;
use place_barriers::place_barriers;
use privatise_atomics::privatise_atomics;
use scan_blocks::scan_blocks;
use share_base_addresses::share_base_addresses;
use share_loops::share_loops;
use speculate_loops::speculate_loops;
use spill_large_arrays::{limit_groups, spill_large_arrays};
use stage_tiles::stage_tiles;
use unroll_loops::unroll_loops;
use widen_accesses::widen_accesses;
use work_around_pocl_division::work_around_pocl_division;

/// Leaves the code of a program's `index`-th kernel in the nest's body. The schedule may end up with fewer work-groups.
pub fn run(nest: &mut Nest, schedule: &mut Schedule, machine: &Machine, index: usize) {
    /// Runs each pass whose condition holds, and shows the code after it under `HETDSL_DUMP`.
    macro_rules! passes {
        ($($pass:ident($($argument:expr),*) $(if $condition:expr)?;)*) => {{$(
            if true $(&& $condition)? {
                $pass($($argument),*);
                dump::after(stringify!($pass), &nest.code.kernel.name, || sketch(&nest.code, &nest.body));
            }
        )*}};
    }
    let (mapping, reduces) = (schedule.mapping.clone(), code::has_reductions(&nest.body));
    passes! {
        contract_multiply_adds(&nest.code, &mut nest.body);
        narrow_counters(&mut nest.code, &mut nest.body, mapping == Mapping::Items);
        unroll_loops(&mut nest.body, schedule.unroll);
        speculate_loops(&mut nest.code, &mut nest.body, 2 * schedule.unroll);
        batch_loops(&mut nest.code, &mut nest.body, schedule.batch) if mapping == Mapping::Items && schedule.batch > 1;
    }
    // The global arrays through which the lanes of a group may depend on each other.
    let mut watched = code::changed_arrays(&nest.body);
    watched.retain(|array| nest.code.is_global(*array) && mapping != Mapping::Items);
    match &mapping {
        Mapping::Gangs(gang) => passes! {
            mark_shared_loops(&mut nest.code, &mut nest.body, &gang.shared);
            place_arrays(&mut nest.code, &mut nest.body, gang.width, machine);
            drop_dead_initialisers(&nest.code, &mut nest.body);
            pack_local_arrays(&mut nest.code, &mut nest.body) if machine.is_gpu;
            keep_rows(nest, gang) if gang.keeps_rows;
        },
        Mapping::Tiles(staging) => {
            let tiles = staged(nest, schedule, staging.ahead);
            watched.retain(|array| tiles.iter().any(|tile| tile.array == *array));
        }
        Mapping::Scan { .. } => {
            let last = nest.body.iter().rposition(|stmt| matches!(stmt, Stmt::Scan(..))).unwrap_or(0);
            watched.retain(|array| code::touches(&nest.body[..last], *array));
        }
        Mapping::Items => {}
    }
    limit_groups(&nest.code, &nest.body, schedule, machine);
    warn_of_cache(nest, schedule);
    let grid = Grid::new(nest, schedule, machine);
    match mapping {
        Mapping::Items => passes! {
            guard_checks(nest);
            deal_items(nest, &grid);
        },
        Mapping::Tiles(staging) => passes! { stage_tiles(nest, &grid, staging, machine); },
        Mapping::Gangs(gang) => passes! { share_loops(nest, &grid, &gang, machine); },
        Mapping::Scan { totals } => passes! {
            guard_checks(nest);
            scan_blocks(nest, &grid, machine, totals);
        },
    }
    passes! {
        privatise_atomics(&mut nest.code, &grid, &mut nest.body);
        combine_reductions(nest, &grid, machine, index) if reduces;
        untangle(&mut nest.body);
        drop_dead(&nest.code, &mut nest.body);
        place_barriers(&mut nest.code, &mut nest.body, &watched);
    }
    nest.body.splice(..0, grid.prologue);
    passes! {
        spill_large_arrays(&mut nest.code, &mut nest.body, schedule);
        widen_accesses(&mut nest.code, &mut nest.body) if machine.is_gpu && !nest.code.alignment.arrays.is_empty();
        drop_aliases(&mut nest.code, &mut nest.body);
        share_base_addresses(&mut nest.code, &mut nest.body) if machine.is_gpu;
        drop_dead(&nest.code, &mut nest.body);
        inline_temporaries(&nest.code, &mut nest.body, true);
        work_around_pocl_division(&mut nest.code, &mut nest.body) if machine.vectorises_items;
    }
}

/// Finishes the functions that a kernel under this schedule calls.
pub fn run_on_functions(code: &mut Code, schedule: &Schedule) {
    for index in 0..code.functions.len() {
        let mut body = std::mem::take(&mut code.functions[index].body);
        contract_multiply_adds(code, &mut body);
        spill_large_arrays(code, &mut body, schedule);
        drop_dead(code, &mut body);
        inline_temporaries(code, &mut body, true);
        code.functions[index].body = body;
    }
}
