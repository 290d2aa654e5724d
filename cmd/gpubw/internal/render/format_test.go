package render

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/render/rendertest"
	"gpubw/cmd/gpubw/internal/render/trace"
)

// written returns a report in the format of that name.
func written(t rendertest.T, name string, r *report.Report, style Style) string {
	t.Helper()
	format, err := ByName(name)
	if err != nil {
		t.Fatal(err)
	}
	return rendertest.Output(t, withStyle(format, style), r)
}

func withStyle(format Format, style Style) rendertest.WriteFunc {
	return func(w io.Writer, r *report.Report) error { return format.Write(w, r, style) }
}

// writers holds every format and the trace, by name.
func writers() map[string]rendertest.WriteFunc {
	all := map[string]rendertest.WriteFunc{"trace": trace.Write}
	for _, format := range Formats() {
		all[format.Name] = withStyle(format, Style{})
	}
	return all
}

func TestFormatsAreFoundByNameAndByPath(t *testing.T) {
	for path, name := range map[string]string{
		"a.txt": "text", "a.b/c.json": "json", "A.CSV": "csv", ".prom": "prometheus", "a.json.html": "html",
	} {
		byPath, pathErr := ByPath(path)
		byName, nameErr := ByName(name)
		if err := errors.Join(pathErr, nameErr); err != nil || byPath.Name != name || byName.Name != name {
			t.Errorf("%s is %q and %s is %q: %v", path, byPath.Name, name, byName.Name, err)
		}
	}
	_, err := ByName("docx")
	rendertest.WantWords(t, fmt.Sprint(err), `"docx"`, "text", "json", "csv", "prometheus", "html")
	_, err = ByPath("a.json/report")
	rendertest.WantWords(t, fmt.Sprint(err), `"a.json/report"`, ".txt", ", .json", ".csv", ".prom", ".html")
}

func TestEveryFormatSaysWhenItIsSimulated(t *testing.T) {
	// A format that is not listed here must say it in capitals, as text and HTML do.
	signs := map[string]string{
		"json": `"simulated": true`, "csv": ",true,true,2026", "prometheus": `simulated="true"`, "trace": "(simulated)",
		"line": "(simulated)",
	}
	fixtures := []*rendertest.Fixture{
		rendertest.New(1, 2).EveryLayout(),
		rendertest.EveryMetric().Command("check"),
		rendertest.New(1, 2).Command("doctor"),
		rendertest.New(0, 0),
	}
	for name, write := range writers() {
		for _, f := range fixtures {
			for _, simulated := range []bool{false, true} {
				f.Simulated = simulated
				says := strings.Contains(rendertest.Output(t, write, f.Report), cmp.Or(signs[name], "SIMULATED"))
				if says != simulated {
					t.Errorf("%s of %s: simulated is %v, but the output says %v", name, f.Options.Command, simulated, says)
				}
			}
		}
	}
}

type fullDisk struct{}

var errFull = errors.New("no space left")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestAFailedWriteIsReported(t *testing.T) {
	for name, write := range writers() {
		for _, f := range []*rendertest.Fixture{rendertest.New(0, 0), rendertest.FaultyNode()} {
			if err := write(fullDisk{}, f.Report); !errors.Is(err, errFull) {
				t.Errorf("%s gives %v", name, err)
			}
		}
	}
}

func BenchmarkRack(b *testing.B) {
	r := rendertest.FaultyRack().Report
	for _, format := range Formats() {
		b.Run(format.Name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := format.Write(io.Discard, r, Style{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
