package kindconfigs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/kind/pkg/cluster"
)

type node struct{ Role, Image string }

// load runs kind's own loader and validation. Both are internal to kind, and its exported way to
// them goes on to create the cluster, so the option that wraps the loader is called by reflection.
func load(path string) (nodes []node, err error) {
	option := reflect.ValueOf(cluster.CreateWithConfigFile(path))
	options := reflect.New(option.Type().In(0).Elem())
	if err, failed := option.Call([]reflect.Value{options})[0].Interface().(error); failed {
		return nil, err
	}
	config := options.Elem().FieldByName("Config")
	if err, failed := config.MethodByName("Validate").Call(nil)[0].Interface().(error); failed {
		return nil, err
	}
	text, err := json.Marshal(config.Elem().FieldByName("Nodes").Interface())
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &nodes)
	return nodes, err
}

func TestKindLoadsEachConfig(t *testing.T) {
	paths, err := filepath.Glob("*.yaml")
	if err != nil || len(paths) != 3 {
		t.Fatalf("want the three newest versions, got %v, %v", paths, err)
	}
	for _, path := range paths {
		nodes, err := load(path)
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		workers := 0
		for _, node := range nodes {
			if !strings.Contains(node.Image, ":v"+strings.TrimSuffix(path, "yaml")) || !strings.Contains(node.Image, "@sha256:") {
				t.Errorf("%s: %s is not a pinned image of that version", path, node.Image)
			}
			if node.Role == "worker" {
				workers++
			}
		}
		if workers != 3 {
			t.Errorf("%s: the tests need three workers, and it has %d", path, workers)
		}
	}
}

func TestKindRefusesABadConfig(t *testing.T) {
	for _, nodes := range []string{"[{role: control-plane, imag: x}]", "[{role: worker}]"} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte("kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nname: bad\nnodes: "+nodes), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := load(path); err == nil {
			t.Errorf("%s was accepted", nodes)
		}
	}
}
