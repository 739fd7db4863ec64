package kernel

import (
	"strings"
	"testing"
)

func mustParse(t *testing.T, text string) Version {
	t.Helper()
	k, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestKernelsOfEachDistributionAreInOrder(t *testing.T) {
	for system, rising := range map[string]string{
		"Debian":       "5.10.0-0.bpo.9-amd64 5.10.0-0.bpo.15-amd64 6.1.0-0.deb11.7-amd64 6.1.0-0.deb11.21-amd64 6.1.0-9-amd64 6.1.0-28-cloud-amd64 6.12.9+bpo-amd64 6.12.48+deb13-amd64 6.12.48+deb13+1-amd64 6.12.57+deb13-amd64",
		"Ubuntu":       "5.4.0-216-generic 5.15.0-91-generic 5.15.0-130-generic 6.8.0-51-generic 6.11.0-9-generic",
		"RHEL":         "3.10.0-1160.119.1.el7.x86_64 4.18.0-553.el8_10.x86_64 4.18.0-553.5.1.el8_10.x86_64 4.18.0-553.16.1.el8_10.x86_64 5.14.0-70.13.1.el9_0.aarch64 5.14.0-427.13.1.el9_4.x86_64+rt",
		"Amazon Linux": "5.10.230-223.885.amzn2.x86_64 6.1.94-99.176.amzn2023.x86_64 6.1.119-129.201.amzn2023.x86_64",
		"SUSE":         "5.14.21-150500.55.7-default 5.14.21-150500.55.83-default 6.4.0-150600.21-default",
		"Flatcar":      "5.15.148-flatcar 6.6.9-flatcar 6.6.65-flatcar",
		"Azure Linux":  "5.15.173.1-1.cm2 5.15.173.1-2.cm2 5.15.176.3-1.cm2 6.6.57.1-5.azl3",
		"others":       "6.1 6.1.100+ 6.6.51+rpt-rpi-v8 6.6.60-talos 6.12.7-arch1-1 6.13.0-rc2 6.13.0-0.rc3.29.fc42.x86_64 6.13.0-rc10 6.13 6.13.1",
	} {
		versions := strings.Fields(rising)
		for i, a := range versions {
			for j, b := range versions {
				if got := mustParse(t, a).IsBelow(mustParse(t, b)); got != (i < j) {
					t.Errorf("%s: %s below %s is %t", system, a, b, got)
				}
			}
		}
	}
}

func TestAKernelIsNotBelowAnotherSpellingOfItself(t *testing.T) {
	for running, limits := range map[string][]string{
		"5.15.0-130-aws":               {"5.15", "5.15.0-130", "5.15.0-130-generic", "5.15.0-130.140", "\ufeff V5.15.0-130-GENERIC\r\n"},
		"5.14.0-427.13.1.el9_4.x86_64": {"5.14.0-427", "5.14.0-427.13.1", "5.14.0-427.13.1.el9_4"},
		"6.6.65-flatcar":               {"6.6.65"},
	} {
		for _, limit := range limits {
			if mustParse(t, running).IsBelow(mustParse(t, limit)) {
				t.Errorf("%s is below %q", running, limit)
			}
		}
	}
}

func TestWhatIsNoKernelVersionIsRefused(t *testing.T) {
	for _, text := range []string{"", "6", "latest", "linux-image-6.1.0-28", "6,1", "6.1 or newer", "6.99999999999999999999", "6.1.x", "6.8.O-51"} {
		if k, err := Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, k.upstream)
		}
	}
}
