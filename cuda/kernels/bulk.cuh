// The copy by the bulk-copy unit (TMA). One thread a block keeps a ring of
// shared-memory stages loading and storing; no data passes through registers.
// The launch gives the shared memory, and the stages divide it equally.
#pragma once

// A block's place in its share of the work: every gridDim.x-th chunk of every gridDim.y-th copy.
struct Cursor {
    u32 chunkBytes;
    u64 copyBytes;
    u32 copy;
    u64 offset;

    __device__ Cursor(u32 chunk, u64 whole) : chunkBytes(chunk), copyBytes(whole), copy(blockIdx.y), offset(start()) {}
    __device__ u64 start() const { return u64(blockIdx.x) * chunkBytes; }
    __device__ u64 at(const Args &a) const { return slotOffset(a, copy) + offset; }
    __device__ u32 bytes() const { return copyBytes - offset < chunkBytes ? copyBytes - offset : chunkBytes; }
    __device__ void advance() {
        offset += u64(gridDim.x) * chunkBytes;
        if (offset >= copyBytes) {
            offset = start();
            copy += gridDim.y;
        }
    }
};

// The unit moves multiples of 16 bytes, so the idle threads 16 to 31 of the first block copy what is left over.
__device__ inline void copyTails(const Args &a) {
    if (blockIdx.x != 0 || threadIdx.x < 16 || threadIdx.x - 16 >= a.size % 16) {
        return;
    }
    for (u32 copy = blockIdx.y; copy < a.count; copy += gridDim.y) {
        const u64 at = slotOffset(a, copy) + a.size / 16 * 16 + threadIdx.x - 16;
        *(u8 *)(a.dst + at) = __ldcg((u8 *)(a.src + at));
    }
}

template <u32 STAGES> __device__ inline void bulkCopy(const Args &a) {
#if HAS_HOPPER
    // With several stages, one store may still be reading its stage while the others load.
    constexpr u32 STORING = STAGES > 1 ? 1 : 0;
    __shared__ u64 loaded[STAGES];
    const u32 stageBytes = launchSharedBytes() / STAGES;
    auto stage = [&](u32 s) { return launchShared() + s * stageBytes; };

    copyTails(a);
    Cursor in(stageBytes, a.size / 16 * 16);
    Cursor out = in;
    if (threadIdx.x != 0 || in.offset >= in.copyBytes) {
        return;
    }
    auto load = [&](u32 s) {
        if (in.copy < a.count) {
            bulkLoad(stage(s), a.src + in.at(a), in.bytes(), &loaded[s]);
            in.advance();
        }
    };
    for (u32 s = 0; s < STAGES; s++) {
        barrierInit(&loaded[s]);
    }
    for (u32 s = 0; s < STAGES - STORING; s++) {
        load(s);
    }
    for (u32 i = 0; out.copy < a.count; i++) {
        barrierWait(&loaded[i % STAGES], i / STAGES % 2);
        bulkStore(a.dst + out.at(a), stage(i % STAGES), out.bytes());
        out.advance();
        // The stage to refill is the one that the last finished store was reading.
        bulkWaitRead<STORING>();
        load((i + STAGES - STORING) % STAGES);
    }
    bulkWaitAll();
#else
    __trap();
#endif
}

extern "C" __global__ void __launch_bounds__(32) gpubw_bulk_copy_1(Args a) { bulkCopy<1>(a); }
extern "C" __global__ void __launch_bounds__(32) gpubw_bulk_copy_4(Args a) { bulkCopy<4>(a); }
