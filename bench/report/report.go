// Package report holds the document that gpubw writes, and reads, merges and
// compares saved ones. It needs no cgo and no GPU.
//
// A Report lists nodes, tests and findings. A Test has a Cell for each path and
// size that it measured. A cell names its source, its destination and what drove
// the transfer, each as a Place, and has either a value or a reason. A Finding
// says what is wrong, or what limits the figures, and at which places.
//
// Facts are in typed fields. Names, notes, reasons and messages are for people,
// and their wording may change.
//
// Rates are in 10^9 bytes a second, in one direction. What is unknown is left
// out: a pointer is nil, any other field is zero.
package report

import "time"

// Schema names the format of the reports that this version writes.
const Schema = "gpubw/1"

// A Report describes one run, or several merged, on any number of nodes.
type Report struct {
	Schema string `json:"schema"`
	Tool   Tool   `json:"tool"`
	// Simulated is true when every figure comes from a model, not from hardware.
	Simulated bool `json:"simulated"`
	// Verdict is that on the whole run: the worst of its nodes'.
	Verdict Verdict `json:"verdict,omitempty"`
	// Complete is false when the run was interrupted or lost a rank.
	Complete  bool      `json:"complete"`
	StartedAt time.Time `json:"started_at,omitzero"`
	// DurationS is the run's length in seconds; in a simulated run, on the model's clock.
	DurationS float64 `json:"duration_s,omitempty"`
	Options   Options `json:"options"`
	Nodes     []Node  `json:"nodes"`
	// Racks is set when the nodes are in two or more.
	Racks    []Rack    `json:"racks,omitempty"`
	Tests    []Test    `json:"tests"`
	Findings []Finding `json:"findings"`
	// Coverage says what the verdict covers. It has an entry for each kind of path that the machine has.
	Coverage []Coverage `json:"coverage,omitempty"`
	// Unchecked says what the verdict does not cover.
	Unchecked []Unchecked `json:"unchecked,omitempty"`
	// Excerpt is true when nodes were left out after judging. Cells may name them, and the report cannot be judged
	// again or merged.
	Excerpt bool `json:"excerpt,omitempty"`
	// Soak is set in the report of one soak.
	Soak *Soak `json:"soak,omitempty"`
	// Timeline is filled only in a traced run, and is not saved with the report.
	Timeline []Span `json:"-"`
}

// Tool identifies the program that measured.
type Tool struct {
	// Name is gpubw, or nvbandwidth for results read from that program's output.
	Name    string `json:"name,omitempty"`
	Version string `json:"version"`
	Commit  string `json:"commit,omitempty"`
}

// Options records what a run was asked to do. Defaults are left out.
type Options struct {
	// Command is run, check, soak or doctor.
	Command   string   `json:"command,omitempty"`
	Tests     []string `json:"tests,omitempty"`
	Transfers []string `json:"transfers,omitempty"`
	Devices   []string `json:"devices,omitempty"`
	// DurationS is how long a soak was to run.
	DurationS float64 `json:"duration_s,omitempty"`
	// GPUs is the number of GPUs that every node must have.
	GPUs int `json:"gpus,omitempty"`
	// Nodes is the number of nodes that the report must have.
	Nodes int `json:"nodes,omitempty"`
	// Min holds the least GB/s that every reading of a test must reach, by the test's name.
	Min     map[string]float64 `json:"min,omitempty"`
	Size    string             `json:"size,omitempty"`
	Samples int                `json:"samples,omitempty"`
	// Copies is a fixed number of copies in each sample.
	Copies           int      `json:"copies,omitempty"`
	Kernel           string   `json:"kernel,omitempty"`
	Mean             bool     `json:"mean,omitempty"`
	HugePages        bool     `json:"huge_pages,omitempty"`
	Pairs            *int     `json:"pairs,omitempty"`
	Seed             int64    `json:"seed,omitempty"`
	Serial           bool     `json:"serial,omitempty"`
	SkipVerification bool     `json:"skip_verification,omitempty"`
	NoAffinity       bool     `json:"no_affinity,omitempty"`
	GPUPerRank       bool     `json:"gpu_per_rank,omitempty"`
	NoNetwork        bool     `json:"no_network,omitempty"`
	Trace            bool     `json:"trace,omitempty"`
	TimeoutS         float64  `json:"timeout_s,omitempty"`
	Simulate         string   `json:"simulate,omitempty"`
	Faults           []string `json:"faults,omitempty"`
	// IdleOnly is true when the GPUs that were in use were to be left out.
	IdleOnly bool `json:"idle_only,omitempty"`
	// AloneAmong is the number of processes that the launcher started, if this one ran alone for want of GPUBW_JOB_SECRET.
	AloneAmong int `json:"alone_among,omitempty"`
}

// A Severity says how much a finding matters.
type Severity string

// Only SeverityFail says that something is broken.
const (
	SeverityInfo Severity = "info"
	SeverityWarn Severity = "warn"
	SeverityFail Severity = "fail"
)

// A Finding is something wrong, or something that limits what the figures say.
type Finding struct {
	// Code names the kind of finding; TROUBLESHOOTING.md has a section for each.
	Code     string   `json:"code"`
	Severity Severity `json:"severity"`
	// Where lists the smallest culprit: one GPU, the two ends of a link, or a node.
	Where []Place `json:"where"`
	// Devices identifies each GPU or NIC in Where, or those of a node that the finding is about.
	Devices []Device `json:"devices,omitempty"`
	// Switches names the switches that it blames, each after those above it and a dot. They are in no node.
	Switches []string `json:"switches,omitempty"`
	// Message gives the evidence.
	Message string `json:"message"`
	// Advice gives the next step.
	Advice string `json:"advice"`

	// FirstS and LastS are when a soak first and last saw it, in seconds since the report's StartedAt.
	FirstS float64 `json:"first_s,omitempty"`
	LastS  float64 `json:"last_s,omitempty"`
	// Count is the number of separate times that it came in a soak.
	Count int `json:"count,omitempty"`
	// Onset is set where a rate fell during a soak.
	Onset Onset `json:"onset,omitempty"`
	// FailedPaths lists the kinds of path that it fails at its places. In a soak, it has those of all its rounds.
	FailedPaths []Aspect `json:"failed_paths,omitempty"`
}
