//! The library that a program gets when it links `OpenCL`. It forwards each call to the system's loader, which it
//! opens at first use, so one binary starts with or without OpenCL installed.
//!
//! `build.rs` compiles it to a static library. A linker takes the first library of a name that it finds, so any
//! number of versions of hetdsl, and any other code that calls OpenCL, share one copy. That copy comes after Rust's
//! own libraries on the linker's command line, so it must call nothing in them: not even a panic.
//!
//! It also mends two faults of installations: NVIDIA's driver is used even if it is not registered with a loader,
//! and a loader is not left to damage the environment.
#![no_std]

mod functions;

use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize as Shared};

/// An argument, a result or an address.
type Word = usize;
type GetPlatforms = unsafe extern "system" fn(u32, *mut Word, *mut u32) -> i32;

const INVALID_VALUE: i32 = -30;
const INVALID_OPERATION: Word = -59i32 as Word;
const PLATFORM_NOT_FOUND: i32 = -1001;
const CONTEXT_PLATFORM: Word = 0x1084;
/// Far more drivers than any machine has.
const MAX_PLATFORMS: usize = 64;

static IS_STARTED: AtomicBool = AtomicBool::new(false);
/// The system's loader, or 0.
static LOADER: Shared = Shared::new(0);
/// NVIDIA's platform, if the loader does not list it, or 0.
static UNREGISTERED: Shared = Shared::new(0);

unsafe extern "system" {
    #[cfg_attr(windows, link_name = "GetProcAddress")]
    fn dlsym(library: Word, name: *const c_char) -> Word;
    #[cfg(not(windows))]
    fn dlopen(name: *const c_char, flags: i32) -> Word;
    #[cfg(windows)]
    fn LoadLibraryA(name: *const c_char) -> Word;
    fn getenv(name: *const c_char) -> *mut c_char;
    fn strlen(text: *const c_char) -> usize;
    fn strstr(text: *const c_char, part: *const c_char) -> Word;
}

/// Gives 0 if the library cannot be opened.
unsafe fn open(name: &CStr) -> Word {
    // SAFETY: a loader or a driver runs only its own initialisers. The flag is `RTLD_LAZY`.
    #[cfg(not(windows))]
    return unsafe { dlopen(name.as_ptr(), 1) };
    // SAFETY: as above.
    #[cfg(windows)]
    return unsafe { LoadLibraryA(name.as_ptr()) };
}

unsafe fn symbol(library: Word, name: *const c_char) -> Word {
    // SAFETY: the library is open, and the name ends in NUL.
    if library == 0 { 0 } else { unsafe { dlsym(library, name) } }
}

/// The word at an address, or 0 at a null one. An OpenCL object's first word leads to its driver's dispatch table.
unsafe fn read(address: Word) -> Word {
    // SAFETY: by the caller's promise.
    if address == 0 { 0 } else { unsafe { *(address as *const Word) } }
}

/// The platform in a list of keys and values that ends in 0.
unsafe fn platform_among(properties: Word) -> Word {
    let mut pair = properties as *const Word;
    // SAFETY: the list is read up to its end.
    unsafe {
        while !matches!(read(pair as Word), 0 | CONTEXT_PLATFORM) {
            pair = pair.add(2);
        }
        if read(pair as Word) == 0 { 0 } else { *pair.add(1) }
    }
}

/// What a function like `clGetPlatformIDs` lists, and how many that is. `function` may be 0.
unsafe fn platforms(function: Word) -> ([Word; MAX_PLATFORMS], usize) {
    let (mut list, mut count) = ([0; MAX_PLATFORMS], 0);
    // SAFETY: the function has that type, and is told the list's length.
    let status = unsafe {
        core::mem::transmute::<Word, Option<GetPlatforms>>(function)
            .map(|get| get(MAX_PLATFORMS as u32, list.as_mut_ptr(), &mut count))
    };
    (list, if status == Some(0) { MAX_PLATFORMS.min(count as usize) } else { 0 })
}

/// Opens the loader. Threads that race here all store the same answers.
#[cold]
unsafe fn start() {
    /// The pseudo-library of what `LD_PRELOAD` put in the process, as Oclgrind and tracing tools do.
    const RTLD_NEXT: Word = Word::MAX;
    const NAMES: [&CStr; 2] =
        if cfg!(windows) { [c"OpenCL.dll"; 2] } else { [c"libOpenCL.so.1", c"libOpenCL.so"] };
    let get_platforms = c"clGetPlatformIDs".as_ptr();
    // SAFETY: the variables are C strings, whose bytes are only put back as they were.
    unsafe {
        // As it starts, Khronos's loader, which CUDA installs, splits these lists by writing NULs over their colons
        // in the environment itself. A child process would then inherit only the first entry.
        let lists = [c"OCL_ICD_FILENAMES", c"OPENCL_LAYERS"].map(|name| {
            let list = if cfg!(windows) { core::ptr::null_mut() } else { getenv(name.as_ptr()) };
            (list, if list.is_null() { 0 } else { strlen(list) })
        });
        let is_preloaded = cfg!(target_os = "linux") && symbol(RTLD_NEXT, get_platforms) != 0;
        let mut loader = if is_preloaded { RTLD_NEXT } else { 0 };
        for name in NAMES {
            loader = if loader == 0 { open(name) } else { loader };
        }
        let (registered, _) = platforms(symbol(loader, get_platforms));
        for (list, len) in lists {
            (0..len)
                .map(|at| list.add(at))
                .filter(|byte| **byte == 0)
                .for_each(|byte| *byte = b':' as c_char);
        }
        let nvidia = if is_preloaded || cfg!(windows) { 0 } else { nvidia_platform() };
        UNREGISTERED.store(if registered.iter().all(|known| *known != nvidia) { nvidia } else { 0 }, Release);
        LOADER.store(loader, Release);
    }
    IS_STARTED.store(true, Release);
}

/// Asks NVIDIA's driver directly, as a loader would. Containers often have it with no registration, or no loader.
unsafe fn nvidia_platform() -> Word {
    let name = c"clIcdGetPlatformIDsKHR".as_ptr();
    // SAFETY: the functions have the types that the extension `cl_khr_icd` gives them.
    unsafe {
        // This variable may name one driver in place of a folder, to leave out all others.
        let vendors = getenv(c"OCL_ICD_VENDORS".as_ptr());
        if !vendors.is_null() && strstr(vendors, c".icd".as_ptr()) | strstr(vendors, c".so".as_ptr()) != 0 {
            return 0;
        }
        let driver = open(c"libnvidia-opencl.so.1");
        let look_up: Option<unsafe extern "system" fn(*const c_char) -> Word> =
            core::mem::transmute(symbol(driver, c"clGetExtensionFunctionAddress".as_ptr()));
        let function = look_up.map(|look_up| look_up(name)).filter(|function| *function != 0);
        platforms(function.unwrap_or_else(|| symbol(driver, name))).0[0]
    }
}

/// The address of a function for the object that `handle` gives, or 0. `in_loader` remembers the loader's.
#[inline]
unsafe fn find(name: &str, in_loader: &Shared, slot: usize, handle: impl FnOnce() -> Word) -> Word {
    // SAFETY: where there is an unregistered driver, every object has a dispatch table.
    unsafe {
        if !IS_STARTED.load(Acquire) {
            start();
        }
        // A loader may refuse the objects of a driver that it does not know.
        let own = read(UNREGISTERED.load(Acquire));
        let table = if own == 0 { 0 } else { read(handle()) };
        if table != 0 && (table == own || LOADER.load(Acquire) == 0) {
            return *(table as *const Word).add(slot);
        }
        if in_loader.load(Acquire) == 0 {
            in_loader.store(symbol(LOADER.load(Acquire), name.as_ptr().cast()), Release);
        }
        in_loader.load(Acquire)
    }
}

/// The loader's platforms, and then the unregistered one.
#[unsafe(no_mangle)]
unsafe extern "system" fn clGetPlatformIDs(room: u32, list: *mut Word, count: *mut u32) -> i32 {
    static IN_LOADER: Shared = Shared::new(0);
    if (list.is_null() && count.is_null()) || (!list.is_null() && room == 0) {
        return INVALID_VALUE;
    }
    // SAFETY: the caller keeps the function's contract.
    unsafe {
        let (registered, len) = platforms(find("clGetPlatformIDs\0", &IN_LOADER, 0, || 0));
        let mut found = 0;
        for platform in
            registered.iter().take(len).chain([&UNREGISTERED.load(Acquire)]).filter(|id| **id != 0)
        {
            if found < room && !list.is_null() {
                *list.add(found as usize) = *platform;
            }
            found += 1;
        }
        if !count.is_null() {
            *count = found;
        }
        if found == 0 { PLATFORM_NOT_FOUND } else { 0 }
    }
}
functions::import_address!(clGetPlatformIDs);
