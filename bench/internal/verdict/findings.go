package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"gpubw/bench/report"
)

// Finding makes a finding with its code's usual advice.
func Finding(code string, severity report.Severity, message string, where ...report.Place) report.Finding {
	return report.Finding{
		Code:     code,
		Severity: severity,
		Where:    append([]report.Place{}, where...),
		Message:  message,
		Advice:   findingKinds[code].advice,
	}
}

// withAdvice returns the finding with other advice than the usual, unless that is empty.
func withAdvice(f report.Finding, advice string) report.Finding {
	f.Advice = cmp.Or(advice, f.Advice)
	return f
}

// replaceDerived returns the old findings that Judge does not make, and the new ones, the most severe first.
func replaceDerived(old, derived []report.Finding) []report.Finding {
	findings := []report.Finding{}
	// A node that has failed for a missing GPU stays so, since the baseline or the option that showed it may be gone.
	lacksGPU := map[report.Place]bool{}
	for _, f := range old {
		kind, isKnown := findingKinds[f.Code]
		switch {
		case !isKnown, kind.fromRun, isTimed(f):
			findings = append(findings, f)
		case f.Code == report.CodeMissingGPU && f.Severity == report.SeverityFail && len(f.Where) > 0:
			if !lacksGPU[f.Where[0]] {
				findings = append(findings, f)
			}
			for _, p := range f.Where {
				lacksGPU[p] = true
			}
		}
	}
	for _, f := range withoutRepeatsOfTimed(derived, old) {
		if f.Code != report.CodeMissingGPU || !lacksGPU[f.Where[0]] {
			findings = append(findings, f)
		}
	}
	slices.SortStableFunc(findings, bySeverity)
	return findings
}

// severities has the most severe first.
var severities = []report.Severity{report.SeverityFail, report.SeverityWarn, report.SeverityInfo}

// bySeverity puts the most severe finding first.
func bySeverity(a, b report.Finding) int {
	return cmp.Compare(slices.Index(severities, a.Severity), slices.Index(severities, b.Severity))
}

// andMore ends a message that describes the first of count cells.
func andMore(count int, adjective string) string {
	switch count {
	case 1:
		return ""
	case 2:
		return "; 1 more measurement is " + adjective
	}
	return fmt.Sprintf("; %d more measurements are %s", count-1, adjective)
}
