package lease

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSettingsOfVersion1OpenWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/settings-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	rules, found, err := PolicyOf(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{SettingsAnnotation: string(text)}}})
	if !found || err != nil {
		t.Fatal(found, err)
	}
	again, err := EncodePolicy(rules)
	var want, got any
	if err != nil || json.Unmarshal(text, &want) != nil || json.Unmarshal([]byte(again), &got) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("written again, they are %s (%v)", again, err)
	}
}
