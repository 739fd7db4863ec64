package config

import (
	"encoding/json"
	"testing"
	"time"
)

func TestQuorumNeeded(t *testing.T) {
	for text, byReplicas := range map[string][6]int{
		"deploy/a/b":       {0, 1, 1, 1, 1, 1},
		"ds/a/b":           {0, 1, 2, 2, 3, 3},
		"sts/a/b=majority": {0, 1, 2, 2, 3, 3},
		"sts/a/b=2":        {2, 2, 2, 2, 2, 2},
		"ds/a/b=30%":       {0, 1, 1, 1, 2, 2},
		"ds/a/b=100%":      {0, 1, 2, 3, 4, 5},
	} {
		quorum, err := ParseQuorum(text)
		for replicas, want := range byReplicas {
			if got := quorum.Needed(replicas); got != want || err != nil {
				t.Errorf("%s of %d: got %d, %v; want %d", text, replicas, got, err, want)
			}
		}
	}
}

func TestALimitRoundsDown(t *testing.T) {
	limit, _ := ParseLimit("10%")
	expectEqual(t, "10% of 9, 10 and 5000", []int{limit.Of(9), limit.Of(10), limit.Of(5000)}, []int{0, 1, 500})
}

func TestGatesSurviveBeingPublished(t *testing.T) {
	agent, _ := load(t, list{"--quorum=ds/a/b=50%", "--max-cordoned-nodes=2", "--blocking-pod-selector=a", "--topology-key=z", "--window=sat", "--blackout=2026-12-26"}, nil)
	data, err := json.Marshal(agent.Gates)
	var read Gates
	if err != nil || json.Unmarshal(data, &read) != nil {
		t.Fatalf("%s: %v", data, err)
	}
	expectEqual(t, "gates", read, agent.Gates)
	reason, _ := read.Calendar.Closed(time.Date(2026, 12, 26, 1, 0, 0, 0, time.UTC))
	expectEqual(t, "reason", reason, "in the blackout 2026-12-26; the next window opens Sat 2027-01-02 00:00 UTC")
}

func FuzzQuorum(f *testing.F) {
	for _, seed := range (list{"deploy/a/b", "StatefulSet.apps/a/b = 67 %", "ds/a/b=Majority", "sts/a/b=+3", "a/b=", "//="}) {
		f.Add(seed, uint16(3))
	}
	f.Fuzz(func(t *testing.T, text string, replicas uint16) {
		quorum, err := ParseQuorum(text)
		if err != nil {
			return
		}
		if again, err := ParseQuorum(quorum.String()); err != nil || again != quorum {
			t.Fatalf("%q prints as %q, which reads as %v, %v", text, quorum, again, err)
		}
		if needed := quorum.Needed(int(replicas)); (replicas > 0 && needed < 1) || needed > quorum.Needed(int(replicas)+1) {
			t.Fatalf("%s of %d needs %d", quorum, replicas, needed)
		}
	})
}
