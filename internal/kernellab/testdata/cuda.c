// The libcuda of the guests: the emulated driver, with its GPUs at the PCI addresses in KERNELLAB_GPUS.

#define _GNU_SOURCE
#include "gpus.h"

#include <cuda.h>
#include <dlfcn.h>
#include <sched.h>

CUresult cuDeviceGetPCIBusId(char *address, int length, CUdevice device) {
    snprintf(address, length, "%.*s", ADDRESS_LENGTH, addressOfGPU(device));
    return CUDA_SUCCESS;
}

// A real driver's pinned memory has all its pages at once, which decides their NUMA node.
CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    typeof(cuMemHostAlloc) *emulated = dlsym(RTLD_NEXT, "cuMemHostAlloc");
    CUresult result = emulated(address, bytes, flags);
    if (result == CUDA_SUCCESS) memset(*address, 0, bytes);
    return result;
}

// An emulated stream is a thread. With KERNELLAB_COPY_ON_CPU0 set, it keeps to that CPU.
CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    typeof(cuStreamCreate) *emulated = dlsym(RTLD_NEXT, "cuStreamCreate");
    cpu_set_t own, first = {{1}};
    sched_getaffinity(0, sizeof own, &own);
    if (getenv("KERNELLAB_COPY_ON_CPU0")) sched_setaffinity(0, sizeof first, &first);
    CUresult result = emulated(stream, flags);
    sched_setaffinity(0, sizeof own, &own);
    return result;
}

// Little free memory keeps the copies of "gpubw check" small.
CUresult cuMemGetInfo(size_t *free, size_t *total) {
    *total = 16ul << 30;
    *free = getenv("KERNELLAB_SMALL_GPUS") ? 40ul << 20 : *total;
    return CUDA_SUCCESS;
}
