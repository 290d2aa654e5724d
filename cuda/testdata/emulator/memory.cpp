// Memory. A GPU's is a memfd, so that another process can map it.

#include "emulator.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

std::recursive_mutex registry;
std::map<CUdeviceptr, Range> ranges;

constexpr size_t GRANULARITY = 2 << 20;

Range *rangeOf(CUdeviceptr address, size_t bytes, CUdeviceptr *start) {
    LOCK;
    auto after = ranges.upper_bound(address);
    if (after == ranges.begin()) return nullptr;
    auto &[from, range] = *--after;
    if (start) *start = from;
    return address + bytes <= from + range.size ? &range : nullptr;
}

bool reachable(CUdeviceptr address, size_t bytes) {
    LOCK;
    Range *r = rangeOf(address, bytes);
    if (!r || r->kind == Range::Mapped) return r && r->access.count(current->device);
    return r->kind == Range::Pinned || r->kind == Range::Registered || r->context == current ||
           (r->kind == Range::Device && current->peers.count(r->context));
}

static int newFile(size_t bytes) {
    int file = memfd_create("emulated-gpu", MFD_CLOEXEC);
    return ftruncate(file, bytes) ? -1 : file;
}

static CUdeviceptr mapFile(int file, size_t bytes, CUdeviceptr at = 0) {
    return CUdeviceptr(mmap((void *)at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0), file, 0));
}

static CUresult add(CUdeviceptr address, Range::Kind kind, size_t bytes, int file = -1) {
    LOCK;
    ranges[address] = Range{kind, bytes, current, file};
    return current->live++, CUDA_SUCCESS;
}

static CUresult drop(CUdeviceptr address, Range::Kind kind) {
    IN_CONTEXT;
    LOCK;
    auto found = ranges.find(address);
    REQUIRE(found != ranges.end() && found->second.kind == kind, INVALID_VALUE);
    Range &r = found->second;
    if (kind == Range::Mapped) {
        mmap((void *)address, r.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    } else if (kind != Range::Registered) {
        munmap((void *)address, r.size);
        close(r.file);
    }
    r.context->live--;
    return ranges.erase(found), CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *address, Range::Kind kind, size_t bytes) {
    IN_CONTEXT;
    REQUIRE(bytes, INVALID_VALUE);
    REQUIRE(bytes <= size_t(16) << 30, OUT_OF_MEMORY);
    int file = newFile(bytes);
    return add(*address = mapFile(file, bytes), kind, bytes, file);
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    IN_CONTEXT;
    return *free = *total = size_t(16) << 30, CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) { return allocate(address, Range::Device, bytes); }
CUresult cuMemFree(CUdeviceptr address) { return drop(address, Range::Device); }
CUresult cuMemFreeHost(void *address) { return drop(CUdeviceptr(address), Range::Pinned); }
CUresult cuMemHostUnregister(void *address) { return drop(CUdeviceptr(address), Range::Registered); }

static bool mayPin(size_t bytes) {
    LOCK;
    for (auto &[address, range] : ranges) {
        if (range.kind == Range::Pinned || range.kind == Range::Registered) bytes += range.size;
    }
    return !fault("pin-limit") || bytes <= size_t(fault("pin-limit")) << 20;
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned) {
    REQUIRE(mayPin(bytes), OUT_OF_MEMORY);
    return allocate((CUdeviceptr *)address, Range::Pinned, bytes);
}

CUresult cuMemHostRegister(void *address, size_t bytes, unsigned) {
    IN_CONTEXT;
    if (fault("no-register")) return CUresult(fault("no-register"));
    REQUIRE(mayPin(bytes), OPERATING_SYSTEM);
    REQUIRE(!rangeOf(CUdeviceptr(address), 1), HOST_MEMORY_ALREADY_REGISTERED);
    return add(CUdeviceptr(address), Range::Registered, bytes);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *host, unsigned flags) {
    IN_CONTEXT;
    REQUIRE(flags == 0 && rangeOf(CUdeviceptr(host), 1), INVALID_VALUE);
    return *address = CUdeviceptr(host), CUDA_SUCCESS;
}

// An Allocation is memory that has no address yet, or a multicast object.
struct Allocation {
    int file;
    size_t size;
    bool fabric;
    // Every handle to a multicast object shares these.
    unsigned *absent = nullptr;
    std::vector<char *> *receivers = nullptr;
};

struct Handle {
    int process, file;
    size_t size;
    // A multicast object, which only its own process can import here.
    Allocation multicast;

    int open() const {
        const std::string path = "/proc/" + std::to_string(process) + "/fd/" + std::to_string(file);
        return ::open(path.c_str(), O_RDWR);
    }
};

static_assert(sizeof(Handle) <= 64);
static void store(void *opaque, Handle h) { memcpy(memset(opaque, 0, 64), &h, sizeof h); }

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    IN_CONTEXT;
    LOCK;
    REQUIRE(ranges.count(address) && ranges[address].kind == Range::Device, INVALID_VALUE);
    return store(handle, {getpid(), ranges[address].file, ranges[address].size}), CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    IN_CONTEXT;
    Handle h;
    memcpy((void *)&h, &handle, sizeof h);
    REQUIRE(h.process != getpid(), INVALID_CONTEXT);
    int file = h.open();
    REQUIRE(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && file >= 0, INVALID_VALUE);
    return add(*address = mapFile(file, h.size), Range::Imported, h.size, file);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) { return drop(address, Range::Imported); }

CUresult cuMemGetAllocationGranularity(size_t *unit, const CUmemAllocationProp *, CUmemAllocationGranularity_flags) {
    return *unit = GRANULARITY, CUDA_SUCCESS;
}

static CUresult issue(CUmemGenericAllocationHandle *handle, Allocation a) {
    IN_CONTEXT;
    REQUIRE(a.size && a.size % GRANULARITY == 0, INVALID_VALUE);
    *handle = CUmemGenericAllocationHandle(new Allocation(a));
    return current->live++, CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *p,
                     unsigned long long flags) {
    REQUIRE(flags == 0 && p->type == CU_MEM_ALLOCATION_TYPE_PINNED, INVALID_VALUE);
    REQUIRE(p->location.type == CU_MEM_LOCATION_TYPE_DEVICE, INVALID_VALUE);
    return issue(handle, {newFile(bytes), bytes, p->requestedHandleTypes == CU_MEM_HANDLE_TYPE_FABRIC});
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    IN_CONTEXT;
    close(((Allocation *)handle)->file);
    delete (Allocation *)handle;
    return current->live--, CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *out, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
                                      unsigned long long) {
    auto *a = (Allocation *)handle;
    REQUIRE(type == CU_MEM_HANDLE_TYPE_FABRIC && a->fabric, INVALID_VALUE);
    return store(out, {getpid(), a->file, a->size, *a}), CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *in,
                                        CUmemAllocationHandleType type) {
    Handle h;
    memcpy((void *)&h, in, sizeof h);
    if (h.multicast.receivers) return h.process == getpid() ? issue(handle, h.multicast) : CUDA_ERROR_NOT_SUPPORTED;
    int file = h.open();
    REQUIRE(type == CU_MEM_HANDLE_TYPE_FABRIC && file >= 0, INVALID_VALUE);
    return issue(handle, {file, h.size, true});
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr,
                             unsigned long long flags) {
    REQUIRE(flags == 0 && bytes % GRANULARITY == 0 && (alignment & (alignment - 1)) == 0, INVALID_VALUE);
    return *address = CUdeviceptr(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
    REQUIRE(!rangeOf(address, 1), INVALID_VALUE);
    return munmap((void *)address, bytes), CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
    IN_CONTEXT;
    LOCK;
    auto *a = (Allocation *)handle;
    REQUIRE(offset == 0 && bytes == a->size && !(a->absent && *a->absent), INVALID_VALUE);
    if (!a->receivers) mapFile(a->file, bytes, address);
    add(address, Range::Mapped, bytes);
    return ranges[address].receivers = a->receivers, CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t) { return drop(address, Range::Mapped); }

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count) {
    LOCK;
    Range *r = rangeOf(address, bytes);
    REQUIRE(r && count == 1 && access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE, INVALID_VALUE);
    return r->access.insert(access->location.id), CUDA_SUCCESS;
}

CUresult cuMulticastGetGranularity(size_t *unit, const CUmulticastObjectProp *, CUmulticastGranularity_flags) {
    return *unit = GRANULARITY, CUDA_SUCCESS;
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *handle, const CUmulticastObjectProp *p) {
    const bool fabric = p->handleTypes == CU_MEM_HANDLE_TYPE_FABRIC;
    return issue(handle, {-1, p->size, fabric, new unsigned(p->numDevices), new std::vector<char *>});
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice) {
    REQUIRE(*((Allocation *)handle)->absent, INVALID_VALUE);
    return --*((Allocation *)handle)->absent, CUDA_SUCCESS;
}

// Where the driver would block until all have joined, this refuses.
CUresult cuMulticastBindMem(CUmemGenericAllocationHandle handle, size_t, CUmemGenericAllocationHandle memory,
                            size_t, size_t bytes, unsigned long long) {
    auto *multicast = (Allocation *)handle, *backing = (Allocation *)memory;
    REQUIRE(!*multicast->absent && bytes <= backing->size && backing->fabric >= multicast->fabric, INVALID_VALUE);
    return multicast->receivers->push_back((char *)mapFile(backing->file, bytes)), CUDA_SUCCESS;
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle handle, CUdevice, size_t, size_t bytes) {
    auto *receivers = ((Allocation *)handle)->receivers;
    REQUIRE(!receivers->empty(), INVALID_VALUE);
    munmap(receivers->back(), bytes);
    return receivers->pop_back(), CUDA_SUCCESS;
}
