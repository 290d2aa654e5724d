package verdict

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpubw/bench/report"
)

// findingCodes returns the code of every finding, sorted, from the file that declares them.
func findingCodes(t *testing.T) []string {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "../../report/codes.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	var codes []string
	for node := range ast.Preorder(file) {
		literal, ok := node.(*ast.BasicLit)
		if !ok {
			continue
		}
		code, err := strconv.Unquote(literal.Value)
		if err != nil {
			t.Fatal(err)
		}
		if code != report.CodeIncomparable {
			codes = append(codes, code)
		}
	}
	slices.Sort(codes)
	return codes
}

func TestEveryFindingHasItsSection(t *testing.T) {
	doc, err := os.ReadFile("../../../TROUBLESHOOTING.md")
	if err != nil {
		t.Fatal(err)
	}
	var sections []string
	for _, match := range regexp.MustCompile("(?m)^### `(.+)`$").FindAllStringSubmatch(string(doc), -1) {
		sections = append(sections, match[1])
	}
	slices.Sort(sections)
	if diff := cmp.Diff(findingCodes(t), sections); diff != "" {
		t.Errorf("-codes +sections:\n%s", diff)
	}
}

func TestEveryFindingHasAdvice(t *testing.T) {
	ownAdvice := []string{report.CodeImported, report.CodeMeasuredTwice, report.CodeSameHostname, report.CodeGPUReplaced}
	for _, code := range findingCodes(t) {
		if Finding(code, report.SeverityInfo, "").Advice == "" && !slices.Contains(ownAdvice, code) {
			t.Errorf("%s has no advice", code)
		}
	}
}
