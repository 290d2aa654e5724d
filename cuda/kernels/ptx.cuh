// All the assembly, and everything in which threads meet. The tests compile the
// kernels for a CPU, one thread at a time, with another file in this one's place.
#pragma once

#define HAS_HOPPER (__CUDA_ARCH__ >= 900)

__device__ inline u64 nanoseconds() {
    u64 t;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t));
    return t;
}

// Reads at system scope, so no cache that could be stale may answer.
__device__ inline u32 loadFresh(u64 address) {
    u32 value;
    asm volatile("ld.relaxed.sys.global.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
    return value;
}

// 256-bit accesses came with compute capability 10.0 and CUDA 12.9. Other code makes two of 128 bits.
#if __CUDA_ARCH__ >= 1000 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1209

__device__ inline Wide loadVector(const Wide *from) {
    Wide v;
    asm volatile("ld.global.cg.v4.u64 {%0, %1, %2, %3}, [%4];"
                 : "=l"(v.low.x), "=l"(v.low.y), "=l"(v.high.x), "=l"(v.high.y)
                 : "l"(from)
                 : "memory");
    return v;
}

__device__ inline void storeVector(Wide *to, Wide v) {
    asm volatile("st.global.cg.v4.u64 [%0], {%1, %2, %3, %4};" ::"l"(to), "l"(v.low.x), "l"(v.low.y), "l"(v.high.x),
                 "l"(v.high.y)
                 : "memory");
}

#else

__device__ inline Wide loadVector(const Wide *from) { return {__ldcg(&from->low), __ldcg(&from->high)}; }

__device__ inline void storeVector(Wide *to, Wide v) {
    __stcg(&to->low, v.low);
    __stcg(&to->high, v.high);
}

#endif

// Adds up a value from every thread of a block, with one atomic for all. Atomics on
// one address take turns, and one for each warp of a small tile would limit the rate.
template <u32 THREADS> __device__ inline void addFromBlock(u64 *total, u64 value) {
    __shared__ u64 ofWarp[THREADS / 32];
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_down_sync(~0u, value, distance);
    }
    if (threadIdx.x % 32 == 0) {
        ofWarp[threadIdx.x / 32] = value;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        for (u32 warp = 1; warp < THREADS / 32; warp++) {
            value += ofWarp[warp];
        }
        atomicAdd(total, value);
    }
}

#if HAS_HOPPER

// The shared memory that the launch asked for.
__device__ inline u8 *launchShared() {
    extern __shared__ __align__(128) u8 dynamicShared[];
    return dynamicShared;
}

__device__ inline u32 launchSharedBytes() {
    u32 bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    return bytes;
}

__device__ inline u32 sharedAddress(const void *p) { return u32(__cvta_generic_to_shared(p)); }

__device__ inline void barrierInit(u64 *barrier) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(sharedAddress(barrier)) : "memory");
    // The bulk-copy unit reaches shared memory through another proxy.
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Waits until the barrier has completed the phase of this parity.
__device__ inline void barrierWait(u64 *barrier, u32 parity) {
    u32 done;
    do {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(sharedAddress(barrier)), "r"(parity)
                     : "memory");
    } while (!done);
}

// A destination in the block's own shared memory came with CUDA 12.8.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define BULK_SHARED "shared::cta"
#else
#define BULK_SHARED "shared::cluster"
#endif

// Starts a copy into shared memory, which completes the barrier's current phase.
__device__ inline void bulkLoad(void *to, u64 from, u32 bytes, u64 *barrier) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(sharedAddress(barrier)), "r"(bytes)
                 : "memory");
    asm volatile("cp.async.bulk." BULK_SHARED ".global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     sharedAddress(to)),
                 "l"(from), "r"(bytes), "r"(sharedAddress(barrier))
                 : "memory");
}

// Starts a copy out of shared memory, as a group of its own.
__device__ inline void bulkStore(u64 to, const void *from, u32 bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(sharedAddress(from)),
                 "r"(bytes)
                 : "memory");
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until every store but the LATEST few has read its shared memory.
template <u32 LATEST> __device__ inline void bulkWaitRead() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(LATEST) : "memory");
}

__device__ inline void bulkWaitAll() { asm volatile("cp.async.bulk.wait_group 0;" ::: "memory"); }

// Only float vectors can be stored 16 bytes at a time; a store leaves the bits alone.
__device__ inline void multicastVector(u64 address, ulonglong2 v) {
    asm volatile("multimem.st.weak.global.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(address),
                 "f"(__uint_as_float(u32(v.x))), "f"(__uint_as_float(u32(v.x >> 32))), "f"(__uint_as_float(u32(v.y))),
                 "f"(__uint_as_float(u32(v.y >> 32)))
                 : "memory");
}

__device__ inline void multicastWord(u64 address, u32 v) {
    asm volatile("multimem.st.weak.global.b32 [%0], %1;" ::"l"(address), "r"(v) : "memory");
}

#endif
