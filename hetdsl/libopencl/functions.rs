//! Every function that an OpenCL loader exports, each with its slot in a driver's dispatch table.
//!
//! No argument or result is a float or a struct, so each travels as one machine word, whatever its C type.

use crate::{INVALID_OPERATION, Word, find, platform_among, read};

/// `$handle` is the OpenCL object whose driver serves the call. `$missing` is the result if nothing does.
macro_rules! forward {
    ($slot:literal $name:ident($($arg:ident)*), $handle:expr, $missing:expr) => {
        const _: () = {
            #[unsafe(no_mangle)]
            unsafe extern "system" fn $name($($arg: Word),*) -> Word {
                type Function = unsafe extern "system" fn($($arg: Word),*) -> Word;
                static IN_LOADER: crate::Shared = crate::Shared::new(0);
                // SAFETY: the caller keeps the function's contract, and no library is ever unloaded.
                unsafe {
                    match find(concat!(stringify!($name), "\0"), &IN_LOADER, $slot, || $handle) {
                        0 => $missing,
                        function => core::mem::transmute::<Word, Function>(function)($($arg),*),
                    }
                }
            }
            import_address!($name);
        };
    };
}

/// On Windows, code that expects a DLL calls through a pointer of this name.
macro_rules! import_address {
    ($name:ident) => {
        #[cfg(windows)]
        #[unsafe(export_name = concat!("__imp_", stringify!($name)))]
        static mut ADDRESS: *const () = $name as *const ();
    };
}
pub(crate) use import_address;

/// The result of a missing function that makes an object, and has a place for its status as its last argument.
unsafe fn no_object(status: Word) -> Word {
    if status != 0 {
        // SAFETY: by the function's contract.
        unsafe { *(status as *mut i32) = INVALID_OPERATION as i32 };
    }
    0
}

/// The first argument of these functions is their handle. It is left out of the lists, and so is `status`.
macro_rules! by_handle {
    (status: $($slot:literal $name:ident($($arg:ident)*),)*) => {
        $(forward!($slot $name(handle $($arg)*), handle, INVALID_OPERATION);)*
    };
    (object: $($slot:literal $name:ident($($arg:ident)*),)*) => {
        $(forward!($slot $name(handle $($arg)* status), handle, no_object(status));)*
    };
    (address: $($slot:literal $name:ident($($arg:ident)*),)*) => {
        $(forward!($slot $name(handle $($arg)*), handle, 0);)*
    };
}

forward!(4 clCreateContext(a b devices d e status), read(devices), no_object(status));
forward!(5 clCreateContextFromType(properties b c d status), platform_among(properties), no_object(status));
forward!(31 clUnloadCompiler(), 0, INVALID_OPERATION);
forward!(41 clWaitForEvents(a events), read(events), INVALID_OPERATION);
forward!(65 clGetExtensionFunctionAddress(a), 0, 0);
forward!(74 clGetGLContextInfoKHR(properties b c d e), platform_among(properties), INVALID_OPERATION);

by_handle! { address:
    107 clGetExtensionFunctionAddressForPlatform(b), 126 clSVMAlloc(b c d),
}

by_handle! { object:
    9 clCreateCommandQueue(b c), 14 clCreateBuffer(b c d), 15 clCreateImage2D(b c d e f g),
    16 clCreateImage3D(b c d e f g h i), 22 clCreateSampler(b c d), 26 clCreateProgramWithSource(b c d),
    27 clCreateProgramWithBinary(b c d e f), 34 clCreateKernel(b), 56 clEnqueueMapBuffer(b c d e f g h i),
    57 clEnqueueMapImage(b c d e f g h i j k), 66 clCreateFromGLBuffer(b c),
    67 clCreateFromGLTexture2D(b c d e), 68 clCreateFromGLTexture3D(b c d e),
    69 clCreateFromGLRenderbuffer(b c), 82 clCreateSubBuffer(b c d), 84 clCreateUserEvent(),
    92 clCreateEventFromGLsyncKHR(b), 96 clCreateImage(b c d e), 97 clCreateProgramWithBuiltInKernels(b c d),
    99 clLinkProgram(b c d e f g h), 108 clCreateFromGLTexture(b c d e), 119 clCreateFromEGLImageKHR(b c d e),
    122 clCreateEventFromEGLSyncKHR(b c), 123 clCreateCommandQueueWithProperties(b c),
    124 clCreatePipe(b c d e), 133 clCreateSamplerWithProperties(b), 137 clCloneKernel(),
    138 clCreateProgramWithIL(b c), 146 clCreateBufferWithProperties(b c d e),
    147 clCreateImageWithProperties(b c d e f),
}

by_handle! { status:
    1 clGetPlatformInfo(b c d e), 2 clGetDeviceIDs(b c d e), 3 clGetDeviceInfo(b c d e), 6 clRetainContext(),
    7 clReleaseContext(), 8 clGetContextInfo(b c d e), 10 clRetainCommandQueue(), 11 clReleaseCommandQueue(),
    12 clGetCommandQueueInfo(b c d e), 13 clSetCommandQueueProperty(b c d), 17 clRetainMemObject(),
    18 clReleaseMemObject(), 19 clGetSupportedImageFormats(b c d e f), 20 clGetMemObjectInfo(b c d e),
    21 clGetImageInfo(b c d e), 23 clRetainSampler(), 24 clReleaseSampler(), 25 clGetSamplerInfo(b c d e),
    28 clRetainProgram(), 29 clReleaseProgram(), 30 clBuildProgram(b c d e f), 32 clGetProgramInfo(b c d e),
    33 clGetProgramBuildInfo(b c d e f), 35 clCreateKernelsInProgram(b c d), 36 clRetainKernel(),
    37 clReleaseKernel(), 38 clSetKernelArg(b c d), 39 clGetKernelInfo(b c d e),
    40 clGetKernelWorkGroupInfo(b c d e f), 42 clGetEventInfo(b c d e), 43 clRetainEvent(),
    44 clReleaseEvent(), 45 clGetEventProfilingInfo(b c d e), 46 clFlush(), 47 clFinish(),
    48 clEnqueueReadBuffer(b c d e f g h i), 49 clEnqueueWriteBuffer(b c d e f g h i),
    50 clEnqueueCopyBuffer(b c d e f g h i), 51 clEnqueueReadImage(b c d e f g h i j k),
    52 clEnqueueWriteImage(b c d e f g h i j k), 53 clEnqueueCopyImage(b c d e f g h i),
    54 clEnqueueCopyImageToBuffer(b c d e f g h i), 55 clEnqueueCopyBufferToImage(b c d e f g h i),
    58 clEnqueueUnmapMemObject(b c d e f), 59 clEnqueueNDRangeKernel(b c d e f g h i),
    60 clEnqueueTask(b c d e), 61 clEnqueueNativeKernel(b c d e f g h i j), 62 clEnqueueMarker(b),
    63 clEnqueueWaitForEvents(b c), 64 clEnqueueBarrier(), 70 clGetGLObjectInfo(b c),
    71 clGetGLTextureInfo(b c d e), 72 clEnqueueAcquireGLObjects(b c d e f),
    73 clEnqueueReleaseGLObjects(b c d e f), 81 clSetEventCallback(b c d),
    83 clSetMemObjectDestructorCallback(b c), 85 clSetUserEventStatus(b),
    86 clEnqueueReadBufferRect(b c d e f g h i j k l m n),
    87 clEnqueueWriteBufferRect(b c d e f g h i j k l m n),
    88 clEnqueueCopyBufferRect(b c d e f g h i j k l m), 89 clCreateSubDevicesEXT(b c d e),
    90 clRetainDeviceEXT(), 91 clReleaseDeviceEXT(), 93 clCreateSubDevices(b c d e), 94 clRetainDevice(),
    95 clReleaseDevice(), 98 clCompileProgram(b c d e f g h i), 100 clUnloadPlatformCompiler(),
    101 clGetKernelArgInfo(b c d e f), 102 clEnqueueFillBuffer(b c d e f g h i),
    103 clEnqueueFillImage(b c d e f g h), 104 clEnqueueMigrateMemObjects(b c d e f g),
    105 clEnqueueMarkerWithWaitList(b c d), 106 clEnqueueBarrierWithWaitList(b c d),
    120 clEnqueueAcquireEGLObjectsKHR(b c d e f), 121 clEnqueueReleaseEGLObjectsKHR(b c d e f),
    125 clGetPipeInfo(b c d e), 127 clSVMFree(b), 128 clEnqueueSVMFree(b c d e f g h),
    129 clEnqueueSVMMemcpy(b c d e f g h), 130 clEnqueueSVMMemFill(b c d e f g h),
    131 clEnqueueSVMMap(b c d e f g h), 132 clEnqueueSVMUnmap(b c d e), 134 clSetKernelArgSVMPointer(b c),
    135 clSetKernelExecInfo(b c d), 136 clGetKernelSubGroupInfoKHR(b c d e f g h),
    139 clEnqueueSVMMigrateMem(b c d e f g h), 140 clGetDeviceAndHostTimer(b c), 141 clGetHostTimer(b),
    142 clGetKernelSubGroupInfo(b c d e f g h), 143 clSetDefaultDeviceCommandQueue(b c),
    144 clSetProgramReleaseCallback(b c), 145 clSetProgramSpecializationConstant(b c d),
    148 clSetContextDestructorCallback(b c),
}
