package verdict

import (
	"fmt"
	"strings"
	"testing"

	"gpubw/bench/report"
)

// roundFindings are those that a letter stands for in a list of rounds. A dot is a round with none.
var roundFindings = map[rune]report.Finding{
	'F': Finding(report.CodeSlow, report.SeverityFail, "", "a/gpu0"),
	'w': Finding(report.CodeSlow, report.SeverityWarn, "", "a/gpu0"),
	'L': Finding(report.CodeSlow, report.SeverityFail, "", "a/gpu0", "a/gpu1"),
	'O': Finding(report.CodeSlow, report.SeverityFail, "", "a/gpu5"),
	'o': Finding(report.CodeSlow, report.SeverityWarn, "", "a/gpu5"),
	'C': Finding(report.CodeCorrupt, report.SeverityFail, "", "a/gpu0"),
}

// soakOf takes a soak through rounds that end at 10 s, 20 s and so on.
func soakOf(rounds string) *Soak {
	var s Soak
	for i, letter := range rounds {
		var round report.Report
		if f, ok := roundFindings[letter]; ok {
			round.Findings = []report.Finding{f}
		}
		s.AddRound(&round, float64(10*(i+1)))
	}
	s.Finish()
	return &s
}

func TestWhichFindingsOfRoundsCount(t *testing.T) {
	quiet := strings.Repeat(".", 200)
	for rounds, want := range map[string]string{
		"..C..":              "fail corrupt [a/gpu0] 1 x 30-30",
		"..FF..":             "fail slow [a/gpu0] 1 x 30-40",
		"..F..":              "warn transient [a/gpu0] 1 x 30-30",
		"..w..":              "info transient [a/gpu0] 1 x 30-30",
		"..wFwFw.":           "warn slow [a/gpu0] 1 x 30-70",
		"wwFFww":             "fail slow [a/gpu0] 1 x 10-60",
		"wwwFwwwFwww":        "warn slow [a/gpu0] 1 x 10-110; warn transient [a/gpu0] 2 x 40-80",
		"FF.F.F":             "fail slow [a/gpu0] 1 x 10-60",
		"FF...FF":            "fail slow [a/gpu0] 2 x 10-70",
		"w....FF":            "fail slow [a/gpu0] 1 x 60-70; info transient [a/gpu0] 1 x 10-10",
		".LFFL.":             "fail slow [a/gpu0] 1 x 30-40",
		".OFF..":             "fail slow [a/gpu0] 1 x 30-40; warn transient [a/gpu5] 1 x 20-20",
		"LLFFF":              "fail slow [a/gpu0] 1 x 10-50",
		"FF" + quiet + "LL":  "fail slow [a/gpu0] 1 x 10-20; fail slow [a/gpu0 a/gpu1] 1 x 2030-2040",
		"w..w..w..":          "warn transient [a/gpu0] 3 x 10-70",
		"w..w..w..o" + quiet: "info transient [a/gpu0 a/gpu5] 4 x 10-100",
	} {
		findings, _ := soakOf(rounds).Findings()
		var got []string
		for _, f := range findings {
			got = append(got, fmt.Sprintf("%s %s %v %d x %g-%g", f.Severity, f.Code, f.Where, f.Count, f.FirstS, f.LastS))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%.20s: got %q, want %s", rounds, got, want)
		}
	}
}

func TestAFaultThatKeepsComingTakesNoMoreRoom(t *testing.T) {
	findings, episodes := soakOf(strings.Repeat("C...", 1000)).Findings()
	last := episodes[len(episodes)-1]
	if findings[0].Count != 1000 || len(episodes) != mostEpisodes || episodes[0].FromS != 10 || last.UntilS != 39970 {
		t.Errorf("%+v, with %d episodes up to %+v", findings, len(episodes), last)
	}
}
