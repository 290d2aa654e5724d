// Package nvml asks NVIDIA's management library about GPUs and their links.
//
// A survey, taken once, describes every GPU that NVML lists, and starts to collect their Xid errors. An observation
// reads what changes with load. A GPU's health is its error counters, temperature, power and clocks.
//
// Any answer may be "not supported", which only leaves a fact unknown. An unknown fact is zero, and an unknown counter
// is absent. Nothing here changes a setting.
package nvml
