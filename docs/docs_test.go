package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/noderota/noderota/internal/cli"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func pages(t *testing.T) []string {
	t.Helper()
	found, err := filepath.Glob("*.md")
	if err != nil || len(found) == 0 {
		t.Fatalf("there are no pages: %v", err)
	}
	return append(found, "../README.md", "../CONTRIBUTING.md")
}

// captures gives the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func anchorsOf(text string) (anchors []string) {
	for _, heading := range captures(`(?m)^#+ (.*)`, text) {
		anchors = append(anchors, regexp.MustCompile(`[^\w-]`).ReplaceAllString(strings.ReplaceAll(strings.ToLower(heading), " ", "-"), ""))
	}
	return anchors
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, link := range captures(`\]\(([^):]+)\)`, read(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(page), file)
			if file == "" {
				target = page
			}
			if _, err := os.Stat(target); err != nil || (anchor != "" && !slices.Contains(anchorsOf(read(t, target)), anchor)) {
				t.Errorf("%s links to %s, which does not exist", page, link)
			}
		}
	}
}

func TestCommandsHaveTheFlagsThatThePagesGiveThem(t *testing.T) {
	for _, page := range pages(t) {
		for _, line := range captures("(?m)(?:^|`|\\$ )noderota ([a-z-]+ [^`#|\n]*)", withoutProse(read(t, page))) {
			ours, _, _ := strings.Cut(line, " -- ")
			var help strings.Builder
			if code := cli.Run(t.Context(), cli.Process{Args: []string{"noderota", strings.Fields(ours)[0], "--help"}, Stdout: &help, Stderr: &help}); code != 0 {
				t.Errorf("%s: noderota %s: %s", page, line, &help)
			}
			for _, flag := range captures(` (--?[a-zA-Z][a-z-]*)`, ours) {
				if !regexp.MustCompile(` ` + flag + `[ ,]`).MatchString(help.String()) {
					t.Errorf("%s: noderota %s: there is no flag %s", page, line, flag)
				}
			}
		}
	}
}

// withoutProse keeps what is written as code.
func withoutProse(text string) string {
	return strings.Join(captures("(?s)(```.*?```|`[^`]*`)", text), "\n")
}

func TestEveryKeyHasARow(t *testing.T) {
	page := read(t, "keys.md")
	err := filepath.WalkDir("../internal", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			for _, key := range captures(`"((?:\w+\.)?noderota\.io/[a-z-]*)"`, read(t, path)) {
				if !strings.Contains(page, "`"+key) {
					t.Errorf("keys.md lacks %s, of %s", key, path)
				}
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
