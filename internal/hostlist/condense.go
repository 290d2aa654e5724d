// Package hostlist reads and writes Slurm's short form for a list of names, such as gpu[01-04],login.
package hostlist

import (
	"strconv"
	"strings"
)

// Condense turns a1, a2, a3, a7 and b into a[1-3,7] and b.
func Condense(names []string) []string {
	var stems []stem
	numbers := map[stem][]string{}
	for _, name := range names {
		s := stemOf(name)
		if numbers[s] == nil {
			stems = append(stems, s)
		}
		numbers[s] = append(numbers[s], name[len(s.prefix):])
	}
	var condensed []string
	for _, s := range stems {
		if s.numbered && len(numbers[s]) > 1 {
			condensed = append(condensed, s.prefix+"["+Ranges(numbers[s])+"]")
		} else {
			condensed = append(condensed, s.prefix+numbers[s][0])
		}
	}
	return condensed
}

// A stem is a name without the number at its end.
type stem struct {
	prefix string
	// numbered keeps "a" out of "a[1-3]".
	numbered bool
}

func stemOf(name string) stem {
	prefix := strings.TrimRight(name, "0123456789")
	return stem{prefix: prefix, numbered: prefix != name}
}

// Ranges writes 1, 2, 3 and 7 as 1-3,7.
func Ranges(numbers []string) string {
	var parts []string
	for len(numbers) > 0 {
		length := 1
		for length < len(numbers) && follows(numbers[length-1], numbers[length]) {
			length++
		}
		part := numbers[0]
		if length > 1 {
			part += "-" + numbers[length-1]
		}
		parts = append(parts, part)
		numbers = numbers[length:]
	}
	return strings.Join(parts, ",")
}

// follows reports whether next is the number after digits, padded alike.
func follows(digits, next string) bool {
	n, err := strconv.ParseUint(digits, 10, 32)
	if err != nil {
		return false
	}
	after := strconv.FormatUint(n+1, 10)
	padding := strings.Repeat("0", max(len(digits)-len(after), 0))
	return next == padding+after
}
