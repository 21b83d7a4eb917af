/* Preloaded over the OpenCL loader, this gives the real device the flaws that FLAW_* variables name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MEM_OBJECT_ALLOCATION_FAILURE = -4,
    INVALID_WORK_GROUP_SIZE = -54,
    INVALID_WORK_ITEM_SIZE = -55,
    DEVICE_TYPE_GPU = 1 << 2,
    DEVICE_TYPE_ACCELERATOR = 1 << 3,
    DEVICE_TYPE = 0x1000,
    DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
    DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    DEVICE_GLOBAL_MEM_SIZE = 0x101f,
    DEVICE_VERSION = 0x102f,
    DEVICE_EXTENSIONS = 0x1030,
    DEVICE_DOUBLE_FP_CONFIG = 0x1032,
    DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
    QUEUE_DEVICE = 0x1091,
};

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static size_t limit(const char *flaw) {
    const char *text = getenv(flaw);
    return text ? strtoul(text, NULL, 10) : SIZE_MAX;
}

/* FLAW_CUT splits the list of drivers in place, as CUDA's loader does. */
int32_t clGetPlatformIDs(uint32_t room, void **list, uint32_t *count) {
    static atomic_flag has_started;
    char *drivers = getenv("OCL_ICD_FILENAMES");
    if (getenv("FLAW_CUT") && !atomic_flag_test_and_set(&has_started))
        while ((drivers = strchr(drivers, ':'))) *drivers++ = 0;
    return REAL(clGetPlatformIDs)(room, list, count);
}

/* FLAW_LAPTOP makes the first device an integrated GPU with many units, and the others discrete and without f64. */
static void answer_as_laptop(void *device, uint32_t name, void *value) {
    static void *first;
    if (!first) first = device;
    if (name == DEVICE_HOST_UNIFIED_MEMORY) *(uint32_t *)value = device == first;
    if (name == DEVICE_MAX_COMPUTE_UNITS && device == first) *(uint32_t *)value = 96;
    if (name == DEVICE_DOUBLE_FP_CONFIG && device != first) *(uint64_t *)value = 0;
}

/* It is a GPU of one compute unit, so that small arrays get a GPU's schedules and transfers. */
int32_t clGetDeviceInfo(void *device, uint32_t name, size_t size, void *value, size_t *size_out) {
    int32_t status = REAL(clGetDeviceInfo)(device, name, size, value, size_out);
    if (status != 0 || !value) return status;
    if (name == DEVICE_TYPE) *(uint64_t *)value = getenv("FLAW_ACCELERATOR") ? DEVICE_TYPE_ACCELERATOR : DEVICE_TYPE_GPU;
    if (name == DEVICE_GLOBAL_MEM_SIZE && getenv("FLAW_MEMORY")) *(uint64_t *)value = limit("FLAW_MEMORY");
    if (name == DEVICE_MAX_MEM_ALLOC_SIZE && getenv("FLAW_MEMORY")) *(uint64_t *)value = limit("FLAW_MEMORY") / 4;
    if (name == DEVICE_MAX_COMPUTE_UNITS) *(uint32_t *)value = 1;
    if (name == DEVICE_MAX_WORK_ITEM_SIZES && getenv("FLAW_HEIGHT")) ((size_t *)value)[1] = limit("FLAW_HEIGHT");
    if (name == DEVICE_VERSION && getenv("FLAW_OLD")) memcpy(value, "OpenCL 1.1", 10);
    if (name == DEVICE_EXTENSIONS && getenv("FLAW_SHORT_ATOMICS"))
        for (char *found; (found = strstr(value, "int64_"));) *found = '_';
    if (getenv("FLAW_LAPTOP")) answer_as_laptop(device, name, value);
    return status;
}

void *clCreateBuffer(void *context, uint64_t flags, size_t size, void *host, int32_t *status) {
    static atomic_size_t made;
    if (made++ < limit("FLAW_BUFFERS") && size <= limit("FLAW_MEMORY") / 4) return REAL(clCreateBuffer)(context, flags, size, host, status);
    *status = MEM_OBJECT_ALLOCATION_FAILURE;
    return NULL;
}

/* Under FLAW_MEMORY, it says when a device that has run the last kernel is written to through another queue. */
static void *_Atomic launched_on;

int32_t clGetCommandQueueInfo(void *queue, uint32_t name, size_t size, void *value, size_t *size_out);

static void *device_of(void *queue) {
    void *device = NULL;
    if (queue) clGetCommandQueueInfo(queue, QUEUE_DEVICE, sizeof device, &device, NULL);
    return device;
}

int32_t clEnqueueWriteBuffer(void *queue, void *buffer, uint32_t blocks, size_t offset, size_t size, const void *from,
                             uint32_t waits, const void *events, void *event) {
    static atomic_flag has_said;
    void *other = launched_on;
    if (getenv("FLAW_MEMORY") && queue != other && device_of(queue) == device_of(other) &&
        !atomic_flag_test_and_set(&has_said))
        fputs("a queue without kernels was written to\n", stderr);
    return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, size, from, waits, events, event);
}

/* NVIDIA's driver counts a fill's place in 32 bits. */
int32_t clEnqueueFillBuffer(void *queue, void *buffer, const void *pattern, size_t pattern_size, size_t offset,
                            size_t size, uint32_t waits, const void *events, void *event) {
    if (offset + size > INT32_MAX) abort();
    return REAL(clEnqueueFillBuffer)(queue, buffer, pattern, pattern_size, offset, size, waits, events, event);
}

/* FLAW_GROUP is a limit that the device does not announce, as when a kernel needs many registers. */
int32_t clEnqueueNDRangeKernel(void *queue, void *kernel, uint32_t rank, const size_t *offset, const size_t *global,
                               const size_t *local, uint32_t waits, const void *events, void *event) {
    launched_on = queue;
    if (local[1] > limit("FLAW_HEIGHT")) return INVALID_WORK_ITEM_SIZE;
    if (local[0] * local[1] * local[2] > limit("FLAW_GROUP")) return INVALID_WORK_GROUP_SIZE;
    if (getenv("FLAW_DELAY_MS")) {
        fputs("delayed a launch\n", stderr);
        usleep(1000 * limit("FLAW_DELAY_MS"));
    }
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, waits, events, event);
}
