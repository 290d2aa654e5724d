// A libnccl for the emulated driver. It sends the GPUs' memory over TCP, from the interface that NCCL_SOCKET_IFNAME
// names. As in NCCL, a call on a non-blocking communicator starts a job on another thread, so copies reach their
// stream only some time after the call has returned.
//
// It ends the process at any use that NCCL's documentation forbids, or that breaks some version from 2.17 on:
//
//   - Up to 2.26 a job lives in the thread-local storage of its caller (src/group.cc). So a communicator stays on one
//     thread, which starts no job while another is under way, or has failed and has not been aborted.
//   - Two threads must not drive communicators of one GPU at once (threadsafety.rst).
//   - Each ID has a thread and a socket until its ranks come (src/bootstrap.cc), so IDs must not be left unused.
//
// EMULATED_NCCL_VERSION is its version code. EMULATED_NCCL_CHANNELS is the number of channels that a peer must get by
// the rules of 2.17 to 2.28, and 8 if unset. EMULATED_NCCL_FAULT is one of these:
//
//   init      a communicator fails to start
//   corrupt   a bit of each large copy arrives wrong
//   hang      a large copy never arrives
//   serial    a GPU runs one kernel at a time, in the order of their launches, which CUDA is free to do
//
// These strike the last GPU, once its communicator has started:
//
//   dead        nothing leaves or arrives
//   no-route    connecting the peers is a system error
//   no-proxy    it is an internal error, which is how older versions report the same
//   no-memory   it is an error of CUDA's
//
// With the fault wrong-gid, the last GPU cannot connect its NIC while it starts, as up to 2.21. Its peer sees it leave.

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <nccl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "../../testdata/emulator/emulator.h"

struct ncclComm {
    CUcontext context;
    int rank, socket = -1;
    std::thread::id thread = std::this_thread::get_id();
    std::atomic<ncclResult_t> state{ncclInProgress};
    std::atomic<bool> aborted{false};
    // The kernels that have been asked for and have not ended.
    std::atomic<int> kernels{0};
};

struct Copy {
    ncclComm *comm;
    bool sends;
    char *buffer;
    size_t bytes;
    CUstream stream;
};

// The listener is a descriptor of the process that made the ID, which must be rank 0's.
struct Address {
    sockaddr_in socket;
    int listener;
};

// A Device counts the kernels that have been launched on a GPU, and those that have ended.
struct Device {
    std::atomic<int> launched{0}, ended{0};
};

static thread_local std::vector<Copy> group;
static thread_local int depth;
// The communicator whose job this thread has not yet seen to succeed, or aborted.
static thread_local ncclComm *pending;

static std::mutex commsMutex;
static std::vector<ncclComm *> comms;
static Device devices[MAX_DEVICES];
static std::atomic<int> unusedIDs;
static std::atomic<const char *> lastError{""};

static bool is(const char *variable, const char *value) {
    const char *set = getenv(variable);
    return set && !strcmp(set, value);
}

static int number(const char *variable, int otherwise) {
    const char *set = getenv(variable);
    return set ? atoi(set) : otherwise;
}

static bool faultIs(const char *name) { return is("EMULATED_NCCL_FAULT", name); }

static bool faultAt(ncclComm *comm, const char *name) {
    return faultIs(name) && comm->context->device == deviceCount() - 1;
}

static void forbid(bool happened, const char *what) {
    if (!happened) return;
    fprintf(stderr, "emulated NCCL: %s\n", what);
    _exit(70);
}

static void checkThread(ncclComm *comm) {
    forbid(comm->aborted, "a communicator is used after its abort");
    forbid(comm->thread != std::this_thread::get_id(), "a communicator has moved to another thread");
}

static void startJob(ncclComm *comm) {
    forbid(pending, "a thread has two jobs at once");
    pending = comm;
    std::lock_guard<std::mutex> lock(commsMutex);
    for (ncclComm *other : comms) {
        const bool busy = !other->aborted && (other->state == ncclInProgress || other->kernels);
        forbid(busy && other->context == comm->context && other->thread != comm->thread, "two threads drive one GPU");
    }
    comm->state = ncclInProgress;
}

// The file's settings yield to the environment's (src/misc/param.cc).
static void readConfFile() {
    const char *path = getenv("NCCL_CONF_FILE");
    FILE *file = path ? fopen(path, "r") : nullptr;
    if (!file) return;
    char name[256], value[256];
    while (fscanf(file, " %255[^=]=%255[^\n]", name, value) == 2) setenv(name, value, 0);
    fclose(file);
}

// A peer gets no more channels than the communicator has CTAs (src/graph/paths.cc), which for two GPUs with a NIC
// each are as few as 2.
static int channelsPerPeer() {
    const int ctas = std::min(std::max(2, number("NCCL_MIN_CTAS", 1)), number("NCCL_MAX_CTAS", 32));
    return std::min(ctas, number("NCCL_NCHANNELS_PER_NET_PEER", 2));
}

// Waits until a socket is ready, or the communicator has been aborted.
static bool await(ncclComm *comm, int socket, short event) {
    pollfd wanted{socket, event, 0};
    while (!comm->aborted) {
        if (poll(&wanted, 1, 10) > 0) return true;
    }
    return false;
}

static ncclResult_t meet(ncclComm *comm, Address address) {
    if (comm->rank == 0) {
        if (await(comm, address.listener, POLLIN)) comm->socket = accept(address.listener, nullptr, nullptr);
        close(address.listener);
        if (comm->socket < 0) return ncclSystemError;
    } else {
        comm->socket = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(comm->socket, (sockaddr *)&address.socket, sizeof address.socket)) return ncclRemoteError;
    }
    if (faultAt(comm, "wrong-gid")) {
        lastError = "Call to ibv_modify_qp failed with error Network is unreachable";
        return ncclSystemError;
    }
    char greeting = 0;
    send(comm->socket, &greeting, 1, MSG_NOSIGNAL);
    if (!await(comm, comm->socket, POLLIN) || recv(comm->socket, &greeting, 1, 0) != 1) return ncclRemoteError;
    const int on = 1;
    setsockopt(comm->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return ncclSuccess;
}

static void move(Copy c) {
    const bool sends = c.sends;
    const bool struck = !sends && c.bytes > 16;
    const bool hangs = (struck && faultIs("hang")) || faultAt(c.comm, "dead");
    while (hangs && !c.comm->aborted) usleep(1000);
    for (size_t done = 0; done < c.bytes && await(c.comm, c.comm->socket, sends ? POLLOUT : POLLIN);) {
        const ssize_t moved = sends ? send(c.comm->socket, c.buffer + done, c.bytes - done, MSG_DONTWAIT | MSG_NOSIGNAL)
                                    : recv(c.comm->socket, c.buffer + done, c.bytes - done, MSG_DONTWAIT);
        if (moved < 0 && (errno == EAGAIN || errno == EINTR)) continue;
        if (moved <= 0) {
            c.comm->state = ncclRemoteError;
            return;
        }
        done += moved;
    }
    if (struck && faultIs("corrupt")) c.buffer[c.bytes - 3] ^= 4;
}

// A group is one kernel, which sends and receives at once.
static void runKernel(const std::vector<Copy> &copies, int turn) {
    ncclComm *comm = copies[0].comm;
    Device &device = devices[comm->context->device];
    while (faultIs("serial") && device.ended < turn) usleep(100);
    auto moveAll = [&](bool sends) {
        for (const Copy &c : copies) {
            if (c.sends == sends) move(c);
        }
    };
    std::thread sending(moveAll, true);
    moveAll(false);
    sending.join();
    device.ended++;
    comm->kernels--;
}

static ncclResult_t launch(const std::vector<Copy> &copies) {
    ncclComm *comm = copies[0].comm;
    usleep(300);
    if (faultAt(comm, "no-route")) return ncclSystemError;
    if (faultAt(comm, "no-proxy")) return ncclInternalError;
    if (faultAt(comm, "no-memory")) return ncclUnhandledCudaError;
    comm->kernels++;
    const int turn = devices[comm->context->device].launched++;
    copies[0].stream->push([=] { runKernel(copies, turn); });
    return ncclSuccess;
}

static ncclResult_t add(Copy c, ncclDataType_t type, int peer) {
    checkThread(c.comm);
    forbid(c.comm->state == ncclInProgress, "a communicator is used before its job has ended");
    if (!depth) return ncclInvalidUsage;
    if (c.comm->state != ncclSuccess) return c.comm->state;
    if (peer != 1 - c.comm->rank || type != ncclUint8) return ncclInvalidArgument;
    if (current != c.comm->context || c.stream->context != current) return ncclUnhandledCudaError;
    if (!reachable((CUdeviceptr)c.buffer, c.bytes)) return ncclInvalidArgument;
    if (!group.empty() && (group[0].comm != c.comm || group[0].stream != c.stream)) return ncclInvalidUsage;
    group.push_back(c);
    return ncclSuccess;
}

ncclResult_t ncclGetVersion(int *version) {
    *version = number("EMULATED_NCCL_VERSION", NCCL_VERSION_CODE);
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result) {
    return result == ncclSystemError ? "unhandled system error" : "another error";
}

const char *ncclGetLastError(ncclComm_t) { return lastError; }

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    forbid(getenv("NCCL_COMM_ID"), "with NCCL_COMM_ID, all IDs are one address");
    forbid(++unusedIDs > deviceCount() + 1, "IDs are left unused");
    Address address{};
    ifaddrs *interfaces;
    if (getifaddrs(&interfaces)) return ncclSystemError;
    for (ifaddrs *i = interfaces; i; i = i->ifa_next) {
        if (i->ifa_addr && i->ifa_addr->sa_family == AF_INET && is("NCCL_SOCKET_IFNAME", i->ifa_name)) {
            address.socket = *(sockaddr_in *)i->ifa_addr;
        }
    }
    freeifaddrs(interfaces);
    if (address.socket.sin_family != AF_INET) return ncclInternalError;
    address.listener = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t length = sizeof address.socket;
    if (bind(address.listener, (sockaddr *)&address.socket, length) || listen(address.listener, 1) ||
        getsockname(address.listener, (sockaddr *)&address.socket, &length)) {
        return ncclSystemError;
    }
    *id = {};
    memcpy(id, &address, sizeof address);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *out, int ranks, ncclUniqueId id, int rank, ncclConfig_t *config) {
    if (!current) return ncclUnhandledCudaError;
    if (ranks != 2 || config->magic != NCCL_API_MAGIC || config->blocking != 0) return ncclInvalidArgument;
    // The real one would prefer NVLink to the network.
    if (!is("NCCL_MNNVL_ENABLE", "0")) return ncclInvalidUsage;
    static std::once_flag confRead;
    std::call_once(confRead, readConfFile);
    forbid(is("NCCL_COMM_BLOCKING", "1"), "NCCL_COMM_BLOCKING overrides the configuration, so no call can be aborted");
    forbid(number("NCCL_MIN_CTAS", 1) > number("NCCL_MAX_CTAS", 32), "2.17 refuses more CTAs than their maximum");
    forbid(channelsPerPeer() != number("EMULATED_NCCL_CHANNELS", 8), "a peer gets the wrong number of channels");
    Address address;
    memcpy(&address, &id, sizeof address);
    if (rank == 0) unusedIDs--;
    ncclComm *comm = *out = new ncclComm{current, rank};
    startJob(comm);
    std::lock_guard<std::mutex> lock(commsMutex);
    comms.push_back(comm);
    current->live++;
    if (faultIs("init")) {
        // A job may fail before the call returns. The communicator must be aborted all the same.
        return comm->state = ncclSystemError;
    }
    std::thread([=] { comm->state = meet(comm, address); }).detach();
    return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    checkThread(comm);
    *state = comm->state;
    if (*state == ncclSuccess && pending == comm) pending = nullptr;
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    checkThread(comm);
    forbid(pending && pending != comm, "an abort would end another communicator's job");
    pending = nullptr;
    comm->aborted = true;
    while (comm->state == ncclInProgress || comm->kernels) usleep(100);
    if (comm->socket >= 0) close(comm->socket);
    comm->context->live--;
    return ncclSuccess;
}

ncclResult_t ncclGroupStart() { return depth++, ncclSuccess; }

ncclResult_t ncclGroupEnd() {
    if (!depth) return ncclInvalidUsage;
    if (--depth || group.empty()) return ncclSuccess;
    startJob(group[0].comm);
    std::thread([copies = std::move(group)] {
        ncclResult_t launching = ncclInProgress;
        copies[0].comm->state.compare_exchange_strong(launching, launch(copies));
    }).detach();
    group.clear();
    return ncclInProgress;
}

ncclResult_t ncclSend(const void *buffer, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, CUstream s) {
    return add({comm, true, (char *)buffer, count, s}, type, peer);
}

ncclResult_t ncclRecv(void *buffer, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, CUstream s) {
    return add({comm, false, (char *)buffer, count, s}, type, peer);
}
