//! Hand-written OpenCL on hetdsl's buffers.

use crate::support::{message_of, moved, on, on_opencl};
use hetdsl::interop::{self, ocl};
use hetdsl::{Buffer, Error};
use hetdsl_unchecked::{bump, gather};
use ocl::core::ArgVal;

fn build(source: &str) -> Result<ocl::Program, Error> {
    // SAFETY: no buffer is used.
    unsafe { interop::with(|cl| cl.build(source, "")) }
}

fn double(program: &ocl::Program, from: &Buffer<u32>, to: &mut Buffer<u32>) -> Result<(), Error> {
    assert_eq!(from.len(), to.len());
    let (kernel, items) = (ocl::core::create_kernel(program, "twice")?, [to.len(), 1, 1]);
    // SAFETY: the kernel stays within both buffers, and writes only `to`.
    unsafe {
        interop::with(|cl| {
            let (from, to) = (cl.read(from)?, cl.write(to)?);
            ocl::core::set_kernel_arg(&kernel, 0, ArgVal::mem(&from))?;
            ocl::core::set_kernel_arg(&kernel, 1, ArgVal::mem(&to))?;
            let (no_wait, no_event) = (None::<ocl::Event>, None::<&mut ocl::Event>);
            Ok(ocl::core::enqueue_kernel(cl.queue(), &kernel, 1, None, &items, None, no_wait, no_event)?)
        })
    }
}

#[test]
fn hand_written_and_generated_kernels_share_data_and_faults_on_the_device() {
    on_opencl(|| {
        let source = "kernel void twice(global uint *a, global uint *b) { size_t i = get_global_id(0); b[i] = 2 * a[i]; }";
        let program = build(source).unwrap();
        let (mut a, mut b) = (Buffer::filled(0, 100), Buffer::filled(0, 100));
        let rounds = || {
            for _ in 0..3 {
                bump(&mut a);
                double(&program, &a, &mut b).unwrap();
                std::mem::swap(&mut a, &mut b);
            }
        };
        assert_eq!(moved(rounds), (0, 0));
        assert_eq!(a, [14; 100]);

        gather(&[1], &[5; 100], &mut a);
        double(&program, &a, &mut b).unwrap();
        assert_eq!(message_of(|| b[0]), "index out of bounds: the len is 1 but the index is 5");
    });
}

#[test]
fn a_failed_build_gives_the_drivers_log() {
    on_opencl(|| {
        let error = build("kernel void broken() { no_such_name = 1; }").unwrap_err();
        assert!(error.to_string().contains("no_such_name"), "{error}");
    });
}

#[test]
fn it_is_an_error_on_the_cpu() {
    on("cpu", || assert!(build("").unwrap_err().to_string().contains("this thread's is `cpu`")));
}
