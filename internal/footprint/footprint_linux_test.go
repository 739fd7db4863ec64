package footprint

import (
	"os"
	"slices"
	"testing"
)

func TestOnlyPagesThatCanComeBackAreChosen(t *testing.T) {
	const smaps = `00400000-00500000 r-xp 00000000 fe:00 7  /noderota
Anonymous:             0 kB
00500000-00600000 r--p 00100000 fe:00 7  /noderota
Anonymous:            12 kB
00600000-00700000 rw-p 00200000 fe:00 7  /noderota
Anonymous:             0 kB
00700000-00800000 r--p 00000000 fe:00 8  /lib/noderota
Anonymous:             0 kB
00800000-00900000 ---p 00000000 00:00 0
Anonymous:             0 kB
`
	if got := cleanMappings(smaps, "/noderota"); !slices.Equal(got, []mapping{{0x400000, 0x500000}}) {
		t.Errorf("got %x", got)
	}
}

func TestThisProgramHasSuchPagesAndOutlivesTheirLoss(t *testing.T) {
	ShedStartUpPages()
	program, _ := os.Executable()
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil || len(cleanMappings(string(smaps), program)) == 0 {
		t.Errorf("no mapping of %s was found (%v)", program, err)
	}
}
