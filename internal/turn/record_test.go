package turn

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

func storedRecord(t testing.TB) string {
	stored, err := os.ReadFile("testdata/record-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(stored)
}

func TestVersion1OpensWhole(t *testing.T) {
	record, err := ParseRecord(storedRecord(t))
	if err != nil {
		t.Fatal(err)
	}
	again, err := record.Encode()
	var want, got any
	if err != nil || json.Unmarshal([]byte(storedRecord(t)), &want) != nil || json.Unmarshal([]byte(again), &got) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("written again, it is %s (%v)", again, err)
	}
}

func TestVersion2OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/record-v2.json")
	if err != nil {
		t.Fatal(err)
	}
	read, err := ParseRecord(string(stored))
	if err != nil {
		t.Fatal(err)
	}
	// Otherwise a field that is no longer understood would be written again as an unknown one.
	read.original = Record{}.original
	again, err := read.Encode()
	var want, got any
	if err != nil || json.Unmarshal(stored, &want) != nil || json.Unmarshal([]byte(again), &got) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("written again, it is %s (%v)", again, err)
	}
}

func TestOnlyWhatTheFirstReleaseWouldGetWrongRaisesTheVersion(t *testing.T) {
	for name, c := range map[string]struct {
		value Record
		want  int
	}{
		"a request":               {Record{Trail: Trail{Asked: Asked{Requested: true}}}, 1},
		"a hold":                  {Record{Hold: &Hold{}}, 2},
		"a hook":                  {Record{Hooks: Hooks{Began: time.Unix(1, 0)}}, 2},
		"a blocked node's cordon": {Record{CordonedBlocked: true}, 2},
	} {
		if got := c.value.lowestVersion(); got != c.want {
			t.Errorf("%s: got version %d, want %d", name, got, c.want)
		}
	}
}

func TestRecordsThatMustNotBeOverwritten(t *testing.T) {
	for stored, cause := range map[string]string{
		`{"version":3,"phase":{"new":"shape"}}`: "version 3",
		`{"version":2,"phase":"held"}`:          "no hold",
		`{"version":1,"phase":"napping"}`:       "napping",
		`{"phase":"waiting"}`:                   "no version",
		`null`:                                  "no version",
		`{"version":1,`:                         "JSON",
	} {
		if _, err := ParseRecord(stored); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", stored, err, cause)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(storedRecord(f))
	f.Add(`{"version":1,"phase":"waiting","queue":{"setbacks":-9,"gaveWay":9999}}`)
	f.Fuzz(func(t *testing.T, stored string) {
		record, err := ParseRecord(stored)
		if err != nil {
			return
		}
		facts := in(record.Phase)
		facts.Record = record
		if Next(facts).Action == "" {
			t.Errorf("no step for %s", stored)
		}
		if record.Queue.SetBack(noon, closed); !record.Queue.HoldUntil.After(noon) {
			t.Errorf("no back-off for %s", stored)
		}
		first, err := record.Encode()
		if err != nil {
			return // a zone offset that Go reads but does not write
		}
		record, err = ParseRecord(first)
		if second, _ := record.Encode(); err != nil || second != first {
			t.Errorf("%s became %s (%v)", first, second, err)
		}
	})
}

func TestFieldsOfALaterReleaseSurviveATurn(t *testing.T) {
	record, err := ParseRecord(`{"version":1,"phase":"draining","pool":"web","queue":{"urgent":true},"drain":{"started":"2030-01-07T12:00:00Z","hook":1}}`)
	if err != nil {
		t.Fatal(err)
	}
	record = record.After(setBack(closed), in(Draining))
	during, _ := record.Encode()
	after, _ := record.After(do(Restore), in(RollingBack)).Encode()
	if !strings.Contains(during, `"hook":1`) || strings.Contains(after, "hook") || !strings.Contains(after, `"pool":"web"`) || !strings.Contains(after, `"urgent":true`) {
		t.Errorf("rolling back: %s\nwaiting again: %s", during, after)
	}
}

func TestAFirstReleasesWaitForAQuorumStillKeepsTheDrainsTime(t *testing.T) {
	record, err := ParseRecord(`{"version":1,"phase":"draining","since":"2030-01-07T10:00:00Z","blocked":{"gate":"quorum","reason":"short"}}`)
	f := in(Draining)
	f.Record, f.Drain, f.Settings = record, heldByPDB, Settings{ForceReboot: true, DrainTimeout: time.Minute}
	if got := Next(f).Action; got != NoteGateOpen || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestADrainThatAQuorumHeldUpComesToRestAndKeepsItsTimeout(t *testing.T) {
	for name, c := range map[string]struct {
		settings Settings
		later    Finding
		want     Action
	}{
		"the quorum is back":                {Settings{}, heldByPDB, Wait},
		"it is back, and the time runs out": {Settings{DrainTimeout: time.Minute}, heldByPDB, RollBack},
		"it stays short":                    {Settings{DrainTimeout: time.Minute}, short, RollBack},
		"it is back, and force has waited":  {Settings{DrainTimeout: time.Minute, ForceReboot: true}, heldByPDB, EndDrain},
	} {
		f := in(Draining)
		f.Settings = c.settings
		// Each step goes through the stored form, as the agent's do.
		rest := func(drain Finding, after time.Duration) Action {
			f.Drain, f.Now = drain, noon.Add(after)
			for range 3 {
				step := Next(f)
				if step.Action != Wait && step.Action != NoteGateClosed && step.Action != NoteGateOpen {
					return step.Action
				}
				record := f.Record.After(step, f)
				if step.Action == Wait {
					record.Blocked = step.Block
				}
				text, err := record.Encode()
				if err == nil {
					f.Record, err = ParseRecord(text)
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			return Next(f).Action
		}
		got := []Action{rest(short, time.Second), rest(c.later, 2*time.Second), rest(c.later, 2*time.Minute)}
		if want := []Action{Wait, Wait, c.want}; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestADaemonIsKnownByItsKindAndName(t *testing.T) {
	cni := Daemon{Namespace: "kube-system", Name: "cni", Run: "a", Revision: "1"}
	for other, want := range map[Daemon]bool{
		{Namespace: "kube-system", Name: "cni", Run: "b", Revision: "2", MinReadySeconds: 5}: true,
		{Namespace: "kube-system", Name: "cni", Static: true}:                                false,
		{Namespace: "kube-system", Name: "csi"}:                                              false,
		{Namespace: "default", Name: "cni"}:                                                  false,
	} {
		if got := cni.Is(other); got != want {
			t.Errorf("Is(%+v) = %t", other, got)
		}
	}
}
