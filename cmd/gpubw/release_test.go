package main

// These tests hold gpubw to what release 0.1.0 offered to scripts. Additions pass; removing, renaming or reordering
// fails. The lists here and in testdata/v0.1.0 describe that release, so they never change.

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"gpubw/bench/report"
)

// A releasedFlag is a flag's spellings, and a value that it takes. A switch has no value.
type releasedFlag struct {
	long, short, value string
}

var (
	releasedMachineFlags = []releasedFlag{
		{long: "--devices", value: "cuda:0 --devices 1,2"},
		{long: "--timeout", value: "2m"},
		{long: "--simulate", value: "gb200:2"},
		{long: "--fault", value: "slow:gpu=0,factor=0.5 --fault busy"},
	}
	releasedOutputFlags = []releasedFlag{
		{long: "--format", short: "-F", value: "csv"},
		{long: "--json", short: "-j"},
		{long: "--output", short: "-o", value: "a.json --output b.csv"},
	}
	releasedReportFlags  = slices.Concat(releasedOutputFlags, []releasedFlag{{long: "--verdicts-only"}})
	releasedVerdictFlags = []releasedFlag{
		{long: "--expect", value: "good.json"},
		{long: "--gpus", value: "8"},
		{long: "--strict"},
	}
	releasedCheckFlags = slices.Concat(releasedMachineFlags, releasedReportFlags, releasedVerdictFlags, []releasedFlag{
		{long: "--idle-only"},
		{long: "--no-network"},
		{long: "--seed", value: "7"},
		{long: "--trace", value: "trace.json"},
	})
	releasedRunFlags = slices.Concat(releasedMachineFlags, releasedReportFlags, []releasedFlag{
		{long: "--test", short: "-t", value: "0,1 --test 2"},
		{long: "--size", short: "-b", value: "4KiB..1GiB"},
		{long: "--samples", short: "-i", value: "3"},
		{long: "--kernel", value: "resident"},
		{long: "--mean", short: "-m"},
		{long: "--huge-pages", short: "-H"},
		{long: "--pairs", short: "-P", value: "-1"},
		{long: "--seed", value: "7"},
		{long: "--serial"},
		{long: "--transfer", value: "host->gpu0 --transfer gpu1->gpu0:sm"},
		{long: "--trace", value: "trace.json"},
	})
)

// releasedCommands has each command, with the arguments that it requires.
var releasedCommands = map[string][]releasedFlag{
	"":      releasedRunFlags,
	"run":   releasedRunFlags,
	"check": releasedCheckFlags,
	"soak": slices.Concat(releasedCheckFlags, []releasedFlag{
		{long: "--duration", value: "20m"},
		{long: "--test", short: "-t", value: "0,1 --test 2"},
	}),
	"doctor":   slices.Concat(releasedMachineFlags, releasedReportFlags),
	"selftest": slices.Concat(releasedMachineFlags, []releasedFlag{{long: "--json", short: "-j"}}),
	"list":     {{long: "--json", short: "-j"}},
	"report a.json b.json": slices.Concat(releasedReportFlags, releasedVerdictFlags, []releasedFlag{
		{long: "--check"},
	}),
	"compare old.json new.json": slices.Concat(releasedOutputFlags, []releasedFlag{{long: "--threshold", value: "3%"}}),
}

var releasedDropInFlags = []releasedFlag{
	{long: "--testcase", short: "-t", value: "0 device_local_copy"},
	{long: "--testcasePrefixes", short: "-p", value: "host_to device_to"},
	{long: "--bufferSize", short: "-b", value: "64"},
	{long: "--testSamples", short: "-i", value: "3"},
	{long: "--loopCount", value: "4"},
	{long: "--targetNumPairs", short: "-P", value: "-1"},
	{long: "--pair", value: "GPU-00000000-0000-0000-0000-000000000001 GPU-00000000-0000-0000-0000-000000000002"},
	{long: "--useMean", short: "-m"},
	{long: "--skipVerification", short: "-s"},
	{long: "--disableAffinity", short: "-d"},
	{long: "--useHugePages", short: "-H"},
	{long: "--verbose", short: "-v"},
	{long: "--json", short: "-j"},
	{long: "--format", short: "-F", value: "perf"},
	{long: "--perfFormatter"},
	{long: "--disablePerformanceCache"},
	{long: "--disableNvlinkSMScheduling"},
	{long: "--force-raw-pointer"},
	{long: "--force-nvml-fabric-info-fallback"},
	{long: "--list", short: "-l"},
	{long: "--version"},
	{long: "--help", short: "-h"},
}

// releasedLines returns the lines of a file in testdata/v0.1.0.
func releasedLines(t *testing.T, name string) []string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "v0.1.0", name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

func wantPrefix(t *testing.T, got, released []string) {
	t.Helper()
	if len(got) < len(released) {
		t.Fatalf("there are %d entries, and the release has %d", len(got), len(released))
	}
	for i, want := range released {
		if got[i] != want {
			t.Errorf("entry %d is %q, and in the release it is %q: add new ones at the end", i, got[i], want)
		}
	}
}

// parsedFlags returns what a command line sets.
func parsedFlags(t *testing.T, words ...string) any {
	t.Helper()
	line := strings.Join(words, " ")
	parser := newParser()
	if _, err := parser.Parse(strings.Fields(line)); err != nil {
		t.Errorf("gpubw %s: %v", line, err)
	}
	return parser.Model.Target.Interface()
}

func TestReleasedFlags(t *testing.T) {
	for command, flags := range releasedCommands {
		for _, flag := range []string{"--help", "-h", "--version"} {
			outputOf(t, command+" "+flag)
		}
		for _, flag := range flags {
			long := parsedFlags(t, command, flag.long, flag.value)
			if flag.short != "" && !reflect.DeepEqual(long, parsedFlags(t, command, flag.short, flag.value)) {
				t.Errorf("gpubw %s: %s no longer means %s", command, flag.short, flag.long)
			}
		}
	}
}

func TestReleasedDropInFlags(t *testing.T) {
	help := outputOf(t, "nvbandwidth --help")
	for _, flag := range releasedDropInFlags {
		// With --version the whole line is parsed, and nothing is measured.
		outputOf(t, "nvbandwidth "+flag.long+" "+flag.value+" --version")
		// The drop-in also accepts the beginning of a name, so only the help shows that a name has grown.
		spellings := flag.long
		if flag.short != "" {
			spellings = flag.short + ", " + flag.long
			outputOf(t, "nvbandwidth "+flag.short+" "+flag.value+" --version")
		}
		if !strings.Contains(help, " "+spellings+" ") {
			t.Errorf("nvbandwidth --help does not list %s", spellings)
		}
	}
}

func TestReleasedExitCodes(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("GPUBW_SIMULATE", "h100")
	outputOf(t, "--simulate h100 -t 0 -o good.json")
	outputOf(t, "--simulate h100 -t 0 -o slow.json --fault slow:factor=0.5")
	outputOf(t, "check --simulate h100 -o checked.json")
	for line, want := range map[string]int{
		"--simulate h100 -t 0 --fault corrupt":                 1,
		"--simulate h100 -t nonsense":                          2,
		"--simulate h100 -t 4":                                 3,
		"check --simulate h100":                                0,
		"check --simulate h100 --fault pcie-width:lanes=8":     1,
		"check --simulate h100 --fault not-ready":              3,
		"check --simulate h100 --gpus 2":                       1,
		"check --simulate h100 --expect checked.json":          0,
		"check --simulate h100 --expect absent.json":           2,
		"check --simulate h100 --fault no-nvml --strict":       1,
		"check --simulate h100-nvl --fault busy --idle-only":   0,
		"check --simulate hgx-h100:2":                          0,
		"check --simulate hgx-h100:2 --fault nic-corrupt":      1,
		"soak --simulate h100 --duration 1m":                   0,
		"soak --simulate h100 --duration 1m --fault corrupt":   1,
		"soak --simulate h100 --duration 1m --fault not-ready": 3,
		"selftest --simulate h100":                             0,
		"selftest --simulate h100 --fault corrupt":             1,
		"selftest --simulate h100 --fault not-ready":           3,
		"report --check checked.json":                          0,
		"report --check slow.json":                             1,
		"compare good.json absent.json":                        2,
		"doctor --simulate h100":                               0,
		"doctor --simulate h100 --fault not-ready":             3,
		"report slow.json":                                     0,
		"report absent.json":                                   2,
		"compare slow.json good.json":                          0,
		"compare good.json slow.json":                          1,
		"nvbandwidth -t 0":                                     0,
		"nvbandwidth --nonsense":                               1,
	} {
		if got := runInProcess(t, strings.Fields(line)...); got.code != want {
			t.Errorf("gpubw %s: exit %d, want %d\n%s", line, got.code, want, got.stderr)
		}
	}
}

func TestReleasedTestIndices(t *testing.T) {
	var tests []struct {
		Index int
		Name  string
	}
	if err := json.Unmarshal([]byte(outputOf(t, "list --json")), &tests); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, test := range tests {
		got = append(got, fmt.Sprintf("%d %s", test.Index, test.Name))
	}
	wantPrefix(t, got, releasedLines(t, "tests.txt"))
}

func TestReleasedDropInTestIndices(t *testing.T) {
	const listedWithoutMPI = 35
	entry := regexp.MustCompile(`(?m)^(\d+), (\w+):$`)
	var got []string
	for _, match := range entry.FindAllStringSubmatch(outputOf(t, "nvbandwidth --list"), -1) {
		got = append(got, match[1]+" "+match[2])
	}
	wantPrefix(t, got, releasedLines(t, "tests.txt")[:listedWithoutMPI])
}

func TestReleasedCSVColumns(t *testing.T) {
	const saved = savedReports + "/v1-network.json"
	for list, line := range map[string]string{
		"columns.txt":            "report -F csv " + saved,
		"comparison-columns.txt": "compare -F csv " + saved + " " + saved,
	} {
		header, err := csv.NewReader(strings.NewReader(outputOf(t, line))).Read()
		if err != nil {
			t.Fatal(err)
		}
		wantPrefix(t, header, releasedLines(t, list))
	}
}

const savedReports = "../../bench/report/testdata"

// The verdicts of a saved report are worked out again, and may be corrected. What it measured must stay.
func TestSavedReportsKeepTheirReadingsInEveryFormat(t *testing.T) {
	names, _ := filepath.Glob(savedReports + "/*.json")
	if len(names) == 0 {
		t.Fatal("no saved report")
	}
	for _, name := range names {
		saved, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		shown := map[string]string{}
		for _, format := range []string{"text", "json", "csv", "prometheus", "html"} {
			shown[format] = outputOf(t, "report -F "+format+" "+name)
		}
		diff := cmp.Diff(readingsIn(t, saved), readingsIn(t, []byte(shown["json"])))
		if diff != "" {
			t.Errorf("%s (-saved +shown):\n%s", name, diff)
		}
	}
}

// readings is the part of a report that does not depend on how it is judged.
type readings struct {
	Nodes []struct {
		Name       string
		GPUs, NICs []struct{ Name, PCI string }
		History    struct {
			Periods []report.Period
			Paths   []report.PathHistory
			GPUs    []report.GPUHistory
		}
	}
	Racks []struct{ Nodes []string }
	Tests []struct {
		Name  string
		Cells []struct {
			Src, Dst, By, Status  string
			Bytes, Value, Reverse float64
			Samples               []float64
		}
	}
}

func readingsIn(t *testing.T, document []byte) readings {
	t.Helper()
	var r readings
	if err := json.Unmarshal(document, &r); err != nil {
		t.Fatal(err)
	}
	return r
}

// Each line of fields.txt is a type of a report or a comparison, and then the JSON names of its fields.
func TestReleasedJSONFields(t *testing.T) {
	fields := map[string][]string{}
	addJSONFields(fields, reflect.TypeFor[report.Report]())
	addJSONFields(fields, reflect.TypeFor[report.Comparison]())
	for _, line := range releasedLines(t, "fields.txt") {
		typeName, names, _ := strings.Cut(line, " ")
		for name := range strings.FieldsSeq(names) {
			if !slices.Contains(fields[typeName], name) {
				t.Errorf("%s has lost its field %q", typeName, name)
			}
		}
	}
}

// addJSONFields adds the JSON names in each struct that a value of the type can hold.
func addJSONFields(fields map[string][]string, of reflect.Type) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		addJSONFields(fields, of.Elem())
	case reflect.Struct:
		if fields[of.Name()] != nil {
			return
		}
		for _, field := range reflect.VisibleFields(of) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && name != "-" {
				fields[of.Name()] = append(fields[of.Name()], name)
				addJSONFields(fields, field.Type)
			}
		}
	default:
	}
}

// Each line of metrics.txt is a metric's name and then its labels.
func TestReleasedMetrics(t *testing.T) {
	text := outputOf(t, "--simulate hgx-h100:2 -t 0,2,8,32,74 --fault pcie-width:gpu=3,lanes=8 -F prometheus")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range releasedLines(t, "metrics.txt") {
		name, labels, _ := strings.Cut(line, " ")
		family, ok := families[name]
		if !ok {
			t.Errorf("the metric %s is gone", name)
			continue
		}
		present := map[string]bool{}
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				present[label.GetName()] = true
			}
		}
		for label := range strings.FieldsSeq(labels) {
			if !present[label] {
				t.Errorf("the metric %s has lost its label %s", name, label)
			}
		}
	}
}
