package turn

import (
	"reflect"
	"testing"
	"time"
)

func TestTheLongestWaitIsATotalByGateAndCausesNoWrite(t *testing.T) {
	r, now := Record{Phase: Waiting, Since: noon}, noon
	for _, then := range []struct {
		block   Block
		minutes int
	}{{Block{Gate: GateAlerts, Subject: "a"}, 4}, {Block{}, 5}, {Block{Gate: GateAlerts, Subject: "b"}, 3}, {Block{Gate: GateWindow}, 6}} {
		changed := r
		changed.Blocked = then.block
		r, now = changed.Following(r, now), now.Add(time.Duration(then.minutes)*time.Minute)
		if same := r.Following(r, now); !reflect.DeepEqual(same, r) {
			t.Errorf("time alone changes %+v to %+v", r, same)
		}
	}
	if got, want := r.LongestWait(now), (GateTime{GateAlerts, "b", 7 * 60}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
