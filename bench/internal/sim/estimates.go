package sim

// The figures in this file are estimates, and the same for every model.

// What calls and operations cost, in seconds.
const (
	initCost       = 0.25
	initCostPerGPU = 0.05
	contextCost    = 0.25
	allocCost      = 0.001
	importCost     = 0.001
	observeCost    = 0.001
	healthCost     = 0.01
	nvmlDeadline   = 30     // the default --timeout, which a call that hangs takes
	callCost       = 2.5e-6 // on the host, for each copy, launch or event
	syncCallCost   = 10 * callCost
	messageCost    = 30e-6 // for one message of a collective

	copyGap       = 1.5e-6 // between a copy engine's copies
	launchGap     = 3e-6   // between kernels
	wakeTime      = 100e-6 // for a link that sleeps
	linkIdleTime  = 0.01   // without work, before a PCIe link slows down; real ones wait longer
	minKernelCopy = 0.7e-6 // the least that one of a kernel's copies takes
	minCPUAccess  = 20e-9  // the least that a CPU's copy or load takes
)

// How fast the host prepares memory, in bytes a second.
const (
	pinRate      = 3.5e9
	hugePinRate  = 12e9
	unpinRate    = 10e9
	touchRate    = 10e9 // the first touch of ordinary memory
	hostFillRate = 25e9
)

// The rates of slow paths, in GB/s.
const (
	pageableRate = 13
	socketRate   = 48 // between NUMA nodes
	bounceRate   = 4  // through the bounce buffers of confidential computing
	viaHostRate  = 37 // between NVLink GPUs when one has no link left
)

// Latencies, in ns.
const (
	cpuLatency        = 115
	remoteNUMALatency = 90  // added for memory on another NUMA node
	tmaLatency        = 170 // added for a bulk load
)

// Fractions of a full rate.
const (
	// Refresh and bus turnarounds take the rest of the GPU memory's datasheet rate.
	memoryReadEfficiency  = 0.93
	memoryWriteEfficiency = 0.9

	// A staged copy waits for its first part to reach the host, and for its last to leave.
	stagedEfficiency = 0.8

	busySpeed      = 0.5
	throttledSpeed = 0.7
	brakedSpeed    = 0.5
)

// What a GPU's counters and sensors show.
const (
	errorsPerTransfer = 200  // on a faulty link
	oldErrors         = 4000 // from before the run
	busyWatts         = 150
	warmCelsius       = 45
	hotCelsius        = 88
)

// loadedLatencyFactor is how much longer a load takes when it waits behind the packets of copies.
const loadedLatencyFactor = 2.5

// The coefficients of variation of a sample.
const (
	healthyNoise = 4e-4
	busyNoise    = 0.1
)

// Amounts of memory, in bytes.
const (
	contextBytes      = 500 << 20 // what a context takes of a GPU's memory
	cpuCacheBytes     = 100 << 20
	numaNodeBytes     = 512 << 30
	numaNodeFreeBytes = 480 << 30
)

const cpusPerNUMANode = 56
