//! No result rests on how something is spelled, and no way out of a function leaves data on a device.

use hetdsl::offload;
use hetdsl_tests::{agree, on_every_device};

#[test]
fn a_macro_that_leaves_a_time_loop_finds_the_array_written_back() {
    struct Field {
        cells: Vec<u32>,
    }
    macro_rules! ensure {
        ($holds:expr) => {
            if !$holds {
                return None;
            }
        };
    }
    #[offload]
    fn grow(field: &mut Field, steps: u32) -> Option<u32> {
        let mut own = Field { cells: vec![1; field.cells.len()] };
        for step in 0..steps {
            for i in 0..own.cells.len() {
                own.cells[i] += 1;
                field.cells[i] += own.cells[i];
            }
            ensure!(step < 2 && own.cells[0] == step + 2);
        }
        Some(own.cells[0])
    }
    agree(|| {
        let mut field = Field { cells: vec![0; 99] };
        (grow(&mut field, 2), grow(&mut field, 9), field.cells)
    });
}

#[test]
fn a_users_own_min_and_len_are_called() {
    #[offload]
    #[derive(Clone, Copy)]
    struct Span(u32, u32);
    #[offload]
    impl Span {
        fn len(self) -> u32 {
            self.1 - self.0
        }
    }
    #[offload(routine)]
    fn min(a: u32, b: u32) -> u32 {
        a + 2 * b
    }
    #[offload]
    fn measure(spans: &[Span], out: &mut [u32]) {
        for i in 0..out.len() {
            out[i] = min(spans[i].len(), 3);
        }
    }
    on_every_device(|| {
        let mut out = [0; 2];
        measure(&[Span(1, 5), Span(2, 2)], &mut out);
        assert_eq!(out, [10, 6]);
    });
}

#[test]
#[allow(non_upper_case_globals)]
fn lower_case_constants_cfg_and_hygiene_keep_their_meaning() {
    const wall: u32 = 2;
    macro_rules! define {
        ($name:ident, $k:ident, $term:expr) => {
            #[offload]
            fn $name(a: &mut [u32], $k: u32) {
                for k in 0..a.len() {
                    a[k] = match a[k] {
                        wall => 0,
                        #[cfg(any())]
                        1 => 100,
                        other => other * $term + k as u32,
                    };
                }
            }
        };
    }
    define!(weigh, k, k + 1);
    on_every_device(|| {
        let mut a = [1, 2, 3];
        weigh(&mut a, 10);
        assert_eq!(a, [11, 0, 35]);
    });
}
