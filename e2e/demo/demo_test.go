package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestDemoShowsTheWaitAndEndsWithItsSummary(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatalf("%v, after:\n%s", err, &out)
	}
	for _, line := range []string{
		`node-1: waiting: quorum: deployment/default/dns .*`,
		`node-5: draining.*`,
		`node-1 +1 +\w+ -> \w+ +no +no +as before, plus its probation`,
		`node-4 +1 +\w+ -> \w+ +yes +yes +as before, plus its probation`,
		`Most nodes out at once: +1`,
		`Fewest ready web pods: +4 of 5.*`,
		`Fewest ready dns pods: +1 of 2.*`,
	} {
		if !regexp.MustCompile("(?m)^" + line + "$").MatchString(out.String()) {
			t.Fatalf("no line is %s:\n%s", line, &out)
		}
	}
}
