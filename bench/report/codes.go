package report

// The values of Finding.Code, Problem.Code and Cell.Cause. TROUBLESHOOTING.md has a section for each finding.
const (
	// A link or a GPU is faulty.
	CodePCIeWidth    = "pcie-width"
	CodePCIeGen      = "pcie-gen"
	CodeNVLinkDown   = "nvlink-down"
	CodeFabricSplit  = "fabric-split"
	CodeSlow         = "slow"
	CodeAboveCeiling = "above-ceiling"
	CodeCorrupt      = "corrupt"
	CodeTimeout      = "timeout"
	CodeDeviceError  = "device-error"
	CodeHostMemory   = "host-memory"
	CodeDriver       = "driver"
	CodeFabric       = "fabric"
	CodeLinkErrors   = "link-errors"
	CodeMemoryErrors = "memory-errors"
	CodeXid          = "xid"
	CodeMissingGPU   = "missing-gpu"
	CodeMissingNode  = "missing-node"

	// Something limits what was measured, or what the figures say.
	CodePeerSlower    = "peer-slower"
	CodeNoPeerAccess  = "no-peer-access"
	CodeNotConcurrent = "not-concurrent"
	CodeBusy          = "busy"
	CodeThrottled     = "throttled"
	CodeTransient     = "transient"
	CodeNoisy         = "noisy"
	CodeLowMemory     = "low-memory"
	CodeExclusive     = "exclusive"
	CodeMIG           = "mig"
	CodeNotVisible    = "not-visible"
	CodeNoNVML        = "no-nvml"
	CodeNVMLHung      = "nvml-hung"
	CodeNoKernels     = "no-kernels"
	CodeNoGPU         = "no-gpu"
	CodeNUMA          = "numa"
	CodeHugePages     = "huge-pages"
	CodeIMEX          = "imex"
	CodeIOMMU         = "iommu"
	CodeConfidential  = "confidential"
	CodeMixedDrivers  = "mixed-drivers"
	CodeBaseline      = "baseline"
	CodeUngated       = "ungated"

	// The network between nodes is faulty, or could not be measured as it should be.
	CodeNICDown         = "nic-down"
	CodeNICErrors       = "nic-errors"
	CodeNICRate         = "nic-rate"
	CodeNICShared       = "nic-shared"
	CodeNetworkError    = "network-error"
	CodeNetworkFallback = "network-fallback"
	CodeCongested       = "congested"
	CodeSlowSwitch      = "slow-switch"
	CodeRailsApart      = "rails-apart"
	CodeNoGPUDirect     = "no-gpudirect"
	CodeNoNCCL          = "no-nccl"

	// The run itself went wrong.
	CodeRankLost = "rank-lost"
	CodeCleanup  = "cleanup"
	// CodeNotStarted says why a job ended before it measured anything.
	CodeNotStarted = "not-started"

	// Reading and merging saved results make these.
	CodeImported      = "imported"
	CodeMeasuredTwice = "measured-twice"
	CodeGPUReplaced   = "gpu-replaced"
	CodeSameHostname  = "same-hostname"
	// CodeIncomparable is only ever a cell's cause: the program that measured it did not measure what the test says.
	CodeIncomparable = "incomparable"
)
