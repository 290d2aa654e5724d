package words

import "gpubw/internal/hostlist"

// Hostlist condenses names as Slurm does: a1, a2, a3, a7 and b become a[1-3,7], b.
func Hostlist(names []string) []string { return hostlist.Condense(names) }

// Ranges writes 1, 2, 3 and 7 as 1-3,7.
func Ranges(numbers []string) string { return hostlist.Ranges(numbers) }
