package report_test

import (
	"strings"
	"testing"

	"gpubw/bench/report"
)

func TestParseRefuses(t *testing.T) {
	good := string(encode(t, machine("a", "x", 50, 51)))
	for _, tc := range []struct{ from, to, want string }{
		{from: `"gpubw/1","tool":{`, to: `"gpubw/2","complete":7,"tool":{`, want: "gpubw/2 is newer"},
		{from: `"gpubw/1"`, to: `"other/1"`, want: "not a gpubw report"},
		{from: `"findings":[]}`, to: "\n\n\"findings\":[", want: "damaged JSON at line 3"},
		{from: `"value":50`, to: `"value":"50"`, want: "value cannot be a JSON string"},
		{from: `"2026-01-05T12:00:00Z"`, to: `"noon"`, want: "damaged report"},
		{from: `"tests":`, to: `"texts":`, want: "is missing"},
		{from: `"value":50`, to: `"value":-50`, want: "its value is -50"},
		{from: `"value":50`, to: `"value":1e300`, want: "its value is 1e+300"},
		{from: `"value":50,`, to: ``, want: "its value is 0"},
		{from: `"value":50`, to: `"value":50,"reverse":-1`, want: "reverse rate"},
		{from: `[50,50,50]`, to: `[50,-1]`, want: "a sample"},
		{from: `"bytes":536870912`, to: `"bytes":-1`, want: "its size is -1"},
		{from: `"dst":"a/gpu1"`, to: `"dst":"b/gpu1"`, want: `cell 1: "b/gpu1" is on none`},
		{from: `"index":1`, to: `"index":0`, want: "GPU index 0"},
		{from: `"nodes":[`, to: `"nodes":[{"hostname":"a"},`, want: "two nodes"},
		{
			from: `"tests":[`,
			to:   `"tests":[{"name":"` + upload + `","status":"skipped","unit":"ns"},`,
			want: "two tests",
		},
		{from: `"tests":[`, to: `"tests":[{"name":"t","status":"measured","unit":"ns"},`, want: "no cells"},
		{from: `"gpus":[`, to: `"gpus":[` + strings.Repeat("{},", 4096), want: "more than 4096 GPUs"},
		{from: `"engine":"ce"`, to: `"engine":"CE"`, want: `unknown engine "CE"`},
		{from: `"GB/s"`, to: `"MB/s"`, want: "unknown unit"},
		{from: `"measured","value"`, to: `"fine","value"`, want: "unknown status"},
		{from: `"findings":[]`, to: `"findings":[{"severity":"fatal"}]`, want: "unknown severity"},
	} {
		_, err := report.Parse([]byte(strings.Replace(good, tc.from, tc.to, 1)))
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("with %s: got %v, want %q", tc.to, err, tc.want)
		}
	}
}

func TestParseTakesAddedFieldsAndNamesNodes(t *testing.T) {
	text := strings.Replace(string(encode(t, machine("a", "x", 50))), `"name":"a"`, `"rack":{"row":[4]}`, 1)
	r, err := report.Parse([]byte(text))
	if err != nil || r.Nodes[0].Name != "a" || r.Health() != report.VerdictOK {
		t.Fatalf("got %+v, %v", r, err)
	}
}
