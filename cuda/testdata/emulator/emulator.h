// A libcuda for tests on machines with no GPU. It runs gpubw's real kernel
// sources on the CPU, and refuses what the driver's documentation forbids, so
// it checks the binding, the launch code and the kernels' logic. Its timings
// mean nothing, and it cannot show that the PTX in ptx.cuh is right.
//
// EMULATED_GPUS sets the number of devices. They have compute capability 9.0, or with
// EMULATED_BLACKWELL set, 12.0 and a driver for CUDA 13. With EMULATED_LOG_CONTEXTS set, each
// new context is written to standard error. EMULATED_FAULT is one of these:
//
//   init:CODE        cuInit returns that error
//   version:NUMBER   the driver supports that version of CUDA
//   no-code          the fat binary has no code for these GPUs
//   no-nvlink-hint   the driver refuses NVLink-centric scheduling
//   blocking         launches wait for their kernel
//   lazy             a stream holds its work back until it is queried, as on Windows
//   pin-limit:MIB    no more host memory than that can be pinned
//   no-register:CODE cuMemHostRegister returns that error
//
// These strike only device 1:
//
//   hang             a copy never ends
//   stuck-call       a call never returns
//   corrupt          the copy engine flips a bit
//   sticky           a copy fails, and after it every call in the process
//   corrupt-kernel   the 8 KiB copy kernel flips a bit
//   blind-verify     the verifying kernel finds nothing wrong
//   open-gate        the gate holds nothing back
//   fast-clock       event times read a tenth too long
#pragma once

#include <cuda.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

struct CUctx_st {
    int device;
    std::set<CUctx_st *> peers;
    // What has been made in it and not yet freed.
    std::atomic<int> live{0};
    int retained = 1;
};

struct CUstream_st {
    CUcontext context;
    std::mutex mutex;
    std::condition_variable wake;
    std::deque<std::function<void()>> work;
    std::atomic<int> pending{0};
    // The jobs at the end of work that the fault "lazy" holds back.
    size_t held = 0;
    bool destroyed = false;

    void push(std::function<void()> job);
    void flush();
};

// A Range is addresses that some GPU may use.
struct Range {
    enum Kind { Device, Imported, Pinned, Registered, Mapped } kind;
    size_t size;
    CUcontext context;
    int file = -1;
    // For mapped memory: the devices that were given access, and a multicast object's receivers.
    std::set<int> access;
    std::vector<char *> *receivers = nullptr;
};

extern thread_local CUcontext current;
extern std::recursive_mutex registry;
extern std::map<CUdeviceptr, Range> ranges;

// The error that every call returns once it is set.
extern std::atomic<CUresult> stickyError;

constexpr int MAX_DEVICES = 16;

int deviceCount();
bool isBlackwell();
// The most shared memory that a block can be allowed.
unsigned sharedBytesPerBlock();
// Returns the fault's number, 1 if it has none, or 0 if that is not the fault.
int fault(const char *name);
// Reports whether that is the fault and the current context is device 1's.
bool strikes(const char *name);
// Returns the range that holds all those bytes, or null.
Range *rangeOf(CUdeviceptr address, size_t bytes, CUdeviceptr *start = nullptr);
bool reachable(CUdeviceptr address, size_t bytes);

#define LOCK std::lock_guard<std::recursive_mutex> lock(registry)
#define REQUIRE(condition, error) \
    if (!(condition)) return CUDA_ERROR_##error
#define IN_CONTEXT REQUIRE(current, INVALID_CONTEXT)
