package hostlist

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// mostNames keeps a slip such as n[1-9999999999] from using up the memory.
const mostNames = 1 << 17

var errTooMany = fmt.Errorf("it has more than %d names", mostNames)

// entryPattern matches an entry up to its comma. The commas within brackets are part of it.
var entryPattern = regexp.MustCompile(`^(?:[^\[\],\s]|\[[^\[\]]*\])+`)

// Expand returns the names of a list, in its order. An entry may have several brackets, as rack[1-2]n[01-18] does.
func Expand(list string) ([]string, error) {
	var names []string
	for {
		entry := entryPattern.FindString(list)
		rest, more := strings.CutPrefix(list[len(entry):], ",")
		if entry == "" {
			return nil, fmt.Errorf("a name is missing at %q", list)
		}
		if rest != "" && !more {
			return nil, fmt.Errorf("there is a space or an unmatched bracket at %q", rest)
		}
		expanded, err := expandEntry(entry, mostNames-len(names))
		if err != nil {
			return nil, err
		}
		names = append(names, expanded...)
		if !more {
			return names, nil
		}
		list = rest
	}
}

// expandEntry returns the names of an entry whose brackets match, if they are no more than room.
func expandEntry(entry string, room int) ([]string, error) {
	if room == 0 {
		return nil, errTooMany
	}
	prefix, rest, hasBracket := strings.Cut(entry, "[")
	if !hasBracket {
		return []string{entry}, nil
	}
	ranges, suffix, _ := strings.Cut(rest, "]")
	numbers, err := expandRanges(ranges, room)
	if err != nil {
		return nil, err
	}
	endings, err := expandEntry(suffix, room/len(numbers))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, number := range numbers {
		for _, ending := range endings {
			names = append(names, prefix+number+ending)
		}
	}
	return names, nil
}

// expandRanges undoes Ranges. Every number of a range is at least as wide as its first.
func expandRanges(ranges string, room int) ([]string, error) {
	var numbers []string
	for part := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 63)
		last, lastErr := strconv.ParseUint(to, 10, 63)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("%q is neither a number nor a rising range, such as 01-04", part)
		}
		if last-first >= uint64(room-len(numbers)) {
			return nil, errTooMany
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, nil
}
