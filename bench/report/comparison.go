package report

import "slices"

// A Comparison tells what changed between two reports.
type Comparison struct {
	// Simulated is true when both reports come from a model.
	Simulated bool `json:"simulated"`
	// Threshold is the smallest relative change that counts.
	Threshold float64 `json:"threshold"`
	// Compared counts the cells that have a value in both reports.
	Compared int `json:"compared"`
	// Findings has the warnings and the failures of both reports: the new ones first, and the fixed ones last.
	Findings []FindingChange `json:"findings"`
	// Changes leaves out the cells that stayed within the threshold.
	Changes []Change `json:"changes"`
	// Shifts has an entry for each test with such cells, and in a sweep for each size.
	Shifts []Shift `json:"shifts,omitempty"`
	// Overall has the shift of all the cells in one unit, for each unit that several tests are in.
	Overall []Shift `json:"overall,omitempty"`
	// Notes tell how the reports differ apart from their figures.
	Notes []string `json:"notes,omitempty"`
}

// A FindingKind says what happened to a finding.
type FindingKind string

// A new failure is a regression.
const (
	FindingNew   FindingKind = "new"   // it is at a place that did not have it, or is more severe there
	FindingStill FindingKind = "still" // both reports have it
	FindingFixed FindingKind = "fixed" // the new run measured its places again, and does not have it
)

// A FindingChange is a warning or a failure of either report. Its places are the new report's.
type FindingChange struct {
	Kind     FindingKind `json:"kind"`
	Code     string      `json:"code"`
	Severity Severity    `json:"severity"`
	Where    []Place     `json:"where"`
	// Message is from the new report, or from the old one if the finding is fixed.
	Message string `json:"message"`
}

// A ChangeKind says what happened to a cell.
type ChangeKind string

// ChangeFailed, ChangeLost and ChangeWorse are regressions.
const (
	ChangeFailed      ChangeKind = "failed"       // it fails, and did not before
	ChangeLost        ChangeKind = "lost"         // the new run should have a result for it, and has none
	ChangeWorse       ChangeKind = "worse"        // beyond both the threshold and the noise
	ChangeStillFailed ChangeKind = "still-failed" // it fails in both
	ChangeUnsure      ChangeKind = "unsure"       // beyond the threshold, but within the noise
	ChangeMissing     ChangeKind = "missing"      // the new run was not asked to measure it
	ChangeBetter      ChangeKind = "better"       // beyond both the threshold and the noise
	ChangeFixed       ChangeKind = "fixed"        // it failed, and has a value now
	ChangeAdded       ChangeKind = "added"        // only the new report has a value
	ChangeNone        ChangeKind = "none"         // too small to count; Changes leaves these out
)

// A Change is one cell that differs. Its places are the new report's, or the old
// one's if the cell is missing or lost.
type Change struct {
	Kind  ChangeKind `json:"kind"`
	Test  string     `json:"test"`
	Unit  Unit       `json:"unit"`
	Src   Place      `json:"src"`
	Dst   Place      `json:"dst"`
	By    Place      `json:"by"`
	Bytes int64      `json:"bytes,omitempty"`
	Old   float64    `json:"old,omitempty"`
	New   float64    `json:"new,omitempty"`
	// Relative is New over Old, less one.
	Relative float64 `json:"relative,omitempty"`
	// Noise is the relative change that the scatter of the samples could explain. It is zero if that is
	// unknown.
	Noise float64 `json:"noise,omitempty"`
	// Reason says why there is no new value.
	Reason string `json:"reason,omitempty"`
	// OldKernel and NewKernel are the kernel variants that measured the cell, where the reports tell.
	OldKernel string `json:"old_kernel,omitempty"`
	NewKernel string `json:"new_kernel,omitempty"`
}

// A Shift is how far many cells moved together.
type Shift struct {
	// Kind is none, unsure, better or worse. The threshold plays no part in it.
	Kind ChangeKind `json:"kind"`
	// Test is empty in an overall shift.
	Test string `json:"test,omitempty"`
	// Bytes is the size of its cells, in a sweep.
	Bytes int64 `json:"bytes,omitempty"`
	Unit  Unit  `json:"unit"`
	// Compared counts the cells. Old and New are the medians of their values.
	Compared int     `json:"compared"`
	Old      float64 `json:"old"`
	New      float64 `json:"new"`
	// Relative is the median of the cells' relative changes.
	Relative float64 `json:"relative"`
	// Noise is the shift that two healthy runs could show. It is zero if that is unknown.
	Noise float64 `json:"noise,omitempty"`
	// Regressed is true when it is worse by more than the threshold and the noise together.
	Regressed bool `json:"regressed"`
	// Cells holds each of a test's cells that has a value in both reports, changed or not.
	Cells []Change `json:"-"`
}

// Regressed reports whether there is a new failure, any cell got worse, newly fails or was lost, or any shift is a
// regression.
func (c *Comparison) Regressed() bool {
	isNewFailure := func(f FindingChange) bool { return f.Kind == FindingNew && f.Severity == SeverityFail }
	cellRegressed := func(ch Change) bool {
		return ch.Kind == ChangeFailed || ch.Kind == ChangeLost || ch.Kind == ChangeWorse
	}
	shiftRegressed := func(s Shift) bool { return s.Regressed }
	return slices.ContainsFunc(c.Findings, isNewFailure) || slices.ContainsFunc(c.Changes, cellRegressed) ||
		slices.ContainsFunc(c.Shifts, shiftRegressed) || slices.ContainsFunc(c.Overall, shiftRegressed)
}
