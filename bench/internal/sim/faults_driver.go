package sim

import (
	"errors"
	"time"
)

// Faults in how the driver behaves: calls that fail, block or never finish.
var (
	// The driver supports only this CUDA version, written as cuDriverGetVersion gives it.
	faultOldDriver = defineFault(faultKind{
		name:   "old-driver",
		target: onNode,
		amount: integerKey("version", 11040, bounds{low: 1000, high: 11999}),
	})
	// The driver does not start, because Fabric Manager is not running.
	faultNotReady = defineFault(faultKind{name: "not-ready", target: onNode})
	// The driver finds no GPU.
	faultNoDevice = defineFault(faultKind{name: "no-device", target: onNode})

	// Transfers to and from the GPU never finish.
	faultHang = defineFault(faultKind{name: "hang", target: onGPU})
	// Every call on the GPU fails once it has queued this many copies or kernels.
	faultLost = defineFault(faultKind{
		name:   "lost",
		target: onGPU,
		amount: integerKey("after", 20, bounds{low: 0, high: 1e9}),
	})
	// Once the GPU has queued this many copies or kernels, one fails, and so does all later CUDA work in its process.
	faultSticky = defineFault(faultKind{
		name:   "sticky",
		target: onGPU,
		amount: integerKey("after", 30, bounds{low: 0, high: 1e9}),
	})
	// A process can pin only so much host memory, as under some installations of WSL.
	faultPinLimit = defineFault(faultKind{name: "pin-limit", target: onNode, amount: sizeKey("bytes", 1000<<20)})
	// Queued work is held back until its stream is flushed or queried, as on Windows.
	faultLazySubmit = defineFault(faultKind{name: "lazy-submit", target: onNode})
	// In one of every so many bursts, the GPU's event times run backward.
	faultBadClock = defineFault(faultKind{
		name:   "bad-clock",
		target: onGPU,
		amount: integerKey("every", 3, bounds{low: 1, high: 1e9}),
	})
	// The default kernel variants reach only this fraction of the others' rate.
	faultSlowKernel = defineFault(faultKind{
		name:   "slow-kernel",
		target: onNode,
		amount: numberKey("factor", 0.9, bounds{low: 0.5, high: 1}),
	})
	// The links sleep between bursts, and take 100 µs to wake.
	faultSleepyLink = defineFault(faultKind{name: "sleepy-link", target: onNode})
	// While the GPU writes to the host, data from the host gets only this fraction of its fair rate.
	faultUnfair = defineFault(faultKind{
		name:   "unfair",
		target: onGPU,
		amount: numberKey("factor", 0.1, bounds{low: 0.05, high: 1}),
	})
	// All the streams of a GPU share one hardware queue.
	faultOneQueue = defineFault(faultKind{name: "one-queue", target: onNode})
	// A kernel launch returns only when the kernel has finished.
	faultBlockingLaunch = defineFault(faultKind{name: "blocking-launch", target: onNode})

	// Copies between peers work, and no memory can be bound to a multicast object.
	faultMulticastBroken = defineFault(faultKind{name: "multicast-broken", target: onNode, check: needsNVSwitch})

	// Each look at a GPU through NVML takes this many seconds.
	faultSlowNVML = defineFault(faultKind{
		name:   "slow-nvml",
		target: onNode,
		amount: &amountKey{name: "delay", defaultValue: 0.06, parse: parseNVMLDelay},
	})
	// NVML lists the GPUs, and after that no call to it returns.
	faultHungNVML = defineFault(faultKind{name: "hung-nvml", target: onNode})
)

func parseNVMLDelay(text string) (float64, error) {
	delay, err := time.ParseDuration(text)
	if err != nil || delay < 0 || delay.Seconds() >= nvmlDeadline {
		return 0, errors.New("delay must be a time under 30s, such as 60ms; for longer, use hung-nvml")
	}
	return delay.Seconds(), nil
}
