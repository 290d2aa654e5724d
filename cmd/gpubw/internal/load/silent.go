package load

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gpubw/bench/report"
)

// pdsh and clush begin each line with its host. A host that has lines and no results was asked, and must not pass by
// its absence.

var (
	// hostPrefix fits such a prefix. A bare number is a rank, and only one rank of a job writes results.
	hostPrefix = regexp.MustCompile(`^(?:[\w.-]*[A-Za-z.][\w.-]*):$`)
	// hostLine fits a host's own line, and the launcher's line about a host.
	hostLine = regexp.MustCompile(`^(?:pdsh@\S+: |clush: )?([\w.-]+):\s+(\S.*)`)
)

// notHosts are the words that begin other lines in the same way.
var notHosts = []string{
	"gpubw", "pdsh", "clush", "ssh", "sh", "bash", "sudo", "srun", "fatal", "error", "warning", "warn", "note", "info",
}

// silentRuns returns a run for each host of a file that gave no results. It is like the file's first, with one node.
func silentRuns(data []byte, prefix string, answers []run) []run {
	if !hostPrefix.MatchString(prefix) {
		return nil
	}
	// In a job, one host writes the results of all.
	reported := map[string]bool{}
	for _, r := range answers {
		for i := range r.Nodes {
			reported[r.Nodes[i].Hostname] = true
		}
	}
	first := answers[0]
	var runs []run
	for _, said := range silentHosts(data) {
		name := said.host + domainOf(first)
		if reported[name] {
			continue
		}
		problem := &report.Problem{
			Code:   report.CodeMissingNode,
			Reason: fmt.Sprintf("it gave no results, and the file has %.200q", said.line),
		}
		options := first.Options
		options.Nodes = 0
		silent := &report.Report{
			Schema: report.Schema, Simulated: first.Simulated, Complete: true, StartedAt: first.StartedAt, Options: options,
			Nodes: []report.Node{{Name: name, Hostname: name, Problem: problem}},
		}
		runs = append(runs, run{Report: silent, stream: first.stream})
	}
	return runs
}

// domainOf returns what a run's node has in its hostname beyond the name that the launcher used.
func domainOf(r run) string {
	if len(r.Nodes) == 0 {
		return ""
	}
	domain, isLonger := strings.CutPrefix(r.Nodes[0].Hostname, r.stream.name()+".")
	if !isLonger {
		return ""
	}
	return "." + domain
}

// A remark is the last line that a host wrote, or else the launcher's first about it.
type remark struct{ host, line string }

func silentHosts(data []byte) []remark {
	var remarks []remark
	indices := map[string]int{}
	hasResults := map[string]bool{}
	for line := range bytes.SplitSeq(data, []byte("\n")) {
		label, _, _ := bytes.Cut(line, []byte(":"))
		if hasResults[string(label)] {
			continue
		}
		m := hostLine.FindSubmatch(lineStart(line))
		if m == nil || slices.Contains(notHosts, strings.ToLower(string(m[1]))) {
			continue
		}
		said := remark{host: string(m[1]), line: string(m[2])}
		i, known := indices[said.host]
		switch {
		case anchor.Match(lineStart(line)):
			hasResults[said.host] = true
		case !known && len(remarks) < mostStreams:
			indices[said.host] = len(remarks)
			remarks = append(remarks, said)
		case known && bytes.Equal(label, m[1]):
			remarks[i] = said
		}
	}
	return slices.DeleteFunc(remarks, func(said remark) bool { return hasResults[said.host] })
}
