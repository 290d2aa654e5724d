package measure

import "gpubw/bench/internal/plan"

// sharedResults holds the results that another test within the node may use, by their measurement's first transfer.
type sharedResults map[plan.Transfer][]sharedResult

type sharedResult struct {
	measurement *plan.Measurement
	result      *result
}

// add keeps a result. It hides an earlier one of the same measurement.
func (s sharedResults) add(m *plan.Measurement, r *result) {
	first := m.Transfers[0]
	s[first] = append([]sharedResult{{measurement: m, result: r}}, s[first]...)
}

func (s sharedResults) find(m *plan.Measurement) (*result, bool) {
	for _, earlier := range s[m.Transfers[0]] {
		if earlier.measurement.DoesTheSameAs(m) {
			return earlier.result, true
		}
	}
	return nil, false
}
