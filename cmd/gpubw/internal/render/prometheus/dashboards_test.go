package prometheus

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/common/model"

	"gpubw/cmd/gpubw/internal/render/rendertest"
	"gpubw/internal/testenv"
)

var (
	alertsFile    = rendertest.RepositoryFile("deploy/dashboards/alerts.yml")
	dashboardFile = rendertest.RepositoryFile("deploy/dashboards/grafana.json")
)

// dashboardQueries returns the panels' queries and those that fill the variables.
func dashboardQueries(t *testing.T) (panels, variables []string) {
	t.Helper()
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct{ List []struct{ Query string } }
	}
	if err := json.Unmarshal([]byte(rendertest.ReadFile(t, dashboardFile)), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			panels = append(panels, target.Expr)
		}
	}
	if len(panels) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	for _, variable := range dashboard.Templating.List {
		variables = append(variables, variable.Query)
	}
	return panels, variables
}

func TestQueriesNameOnlyMetricsAndLabelsThatExist(t *testing.T) {
	families := metricsFor(t, rendertest.EveryMetric().Report)
	panels, variables := dashboardQueries(t)
	text := strings.Join(panels, "\n") + strings.Join(variables, "\n") + rendertest.ReadFile(t, alertsFile)
	for _, selector := range regexp.MustCompile(`(gpubw_\w+)(\{.*?["']\})?`).FindAllStringSubmatch(text, -1) {
		family := families[selector[1]]
		if family == nil {
			t.Errorf("there is no metric %s", selector[1])
			continue
		}
		for _, matcher := range regexp.MustCompile(`(\w+)[=!]~?"`).FindAllStringSubmatch(selector[2], -1) {
			label := matcher[1]
			if label != "instance" && labelsOf(family.GetMetric()[0])[model.LabelName(label)] == "" {
				t.Errorf("%s has no label %s", selector[1], label)
			}
		}
	}
}

func TestDocsNameEveryMetricAndAlert(t *testing.T) {
	var names []string
	for name := range metricsFor(t, rendertest.EveryMetric().Report) {
		names = append(names, name)
	}
	rules := rendertest.ReadFile(t, alertsFile)
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1) {
		names = append(names, alert[1])
	}
	rendertest.WantDocumented(t, names)
}

func promtoolTest(t *testing.T, file string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), testenv.Program(t, "promtool"), "test", "rules", file).CombinedOutput()
	if err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}

func TestAlertRules(t *testing.T) {
	promtoolTest(t, rendertest.RepositoryFile("deploy/dashboards/alerts_test.yml"))
}

// Prometheus's own engine runs each panel's query over what the timer's recipe writes.
func TestEveryPanelHasData(t *testing.T) {
	healthy := rendertest.New(1, 2).EveryLayout().Summarized()
	healthy.Nodes[0].NICs = rendertest.EveryMetric().Nodes[0].NICs
	t.Run("healthy", func(t *testing.T) { checkPanels(t, healthy.Command("check")) })
	t.Run("faulty", func(t *testing.T) { checkPanels(t, rendertest.EveryMetric().Command("check")) })
}

func checkPanels(t *testing.T, f *rendertest.Fixture) {
	var test strings.Builder
	test.WriteString("tests:\n- interval: 1m\n  input_series:\n")
	series := map[string]float64{}
	addSeries(series, parseMetrics(t, rendertest.Output(t, WriteVerdicts, f.Report)))
	for name, value := range series {
		fmt.Fprintf(&test, "  - {series: %q, values: '%f'}\n", name, value)
	}
	test.WriteString("  promql_expr_test:\n")
	choices := strings.NewReplacer(
		"$instance", ".*", "$node", "n0", "$command", "check", "$simulated", "false", "$test", "host_to_device_memcpy_ce",
	)
	panels, _ := dashboardQueries(t)
	for _, query := range panels {
		hasData := "count(" + choices.Replace(query) + ") > bool 0"
		fmt.Fprintf(&test, "  - {expr: %q, exp_samples: [{labels: '{}', value: 1}]}\n", hasData)
	}
	file := filepath.Join(t.TempDir(), "panels.yml")
	rendertest.WriteFile(t, file, test.String())
	promtoolTest(t, file)
}
