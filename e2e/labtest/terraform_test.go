package labtest

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderota/noderota/e2e/lab"
)

const (
	terraformModule = "../../deploy/terraform"
	// terraformDestroysGroup is how OpenTofu begins every line about destroying a replaced group.
	terraformDestroysGroup = "terraform_data.group (deposed object"
)

// terraformCommand finds a program in K8S_BIN, else on PATH.
func terraformCommand(t *testing.T, program string, args ...string) *exec.Cmd {
	if path, err := exec.LookPath(filepath.Join(os.Getenv("K8S_BIN"), program)); err == nil {
		program = path
	}
	return exec.CommandContext(t.Context(), program, args...)
}

// terraformRoot is a configuration that uses the module.
type terraformRoot struct {
	l    *testLab
	dir  string
	vars []string
}

func (l *testLab) newTerraformRoot() *terraformRoot {
	l.t.Helper()
	dir := l.t.TempDir()
	l.must(os.CopyFS(dir, os.DirFS("testdata/terraform")))
	l.must(os.CopyFS(filepath.Join(dir, "module"), os.DirFS(terraformModule)))
	// A shell would stumble over these paths, and leave a file behind.
	odd := filepath.Join(dir, `it's a "dir" $(touch hacked); touch hacked`)
	l.must(os.Mkdir(odd, 0o700))
	program, kubeconfig := filepath.Join(odd, "noderota"), filepath.Join(odd, "kubeconfig")
	l.must(os.Symlink(l.Kubeconfig, kubeconfig))
	root := &terraformRoot{l: l, dir: dir, vars: []string{"-var=noderota=" + program, "-var=kubeconfig=" + kubeconfig}}
	build := exec.CommandContext(l.ctx, "go", "build", "-ldflags=-s -w", "-o", program, "../../cmd/noderota")
	// The race detector's cgo would make this a build of its own, from nothing.
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	for _, command := range []*exec.Cmd{
		build,
		terraformCommand(l.t, "tofu", "-chdir="+dir, "init", "-no-color"),
	} {
		if output, err := command.CombinedOutput(); err != nil {
			l.t.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
	return root
}

// apply adds the group's nodes, if it has to, only once the drain waits for them.
func (r *terraformRoot) apply(generation string, args ...string) (log string, succeeded bool) {
	r.l.t.Helper()
	var output syncBuffer
	command := terraformCommand(r.l.t, "tofu", slices.Concat(
		[]string{"-chdir=" + r.dir, "apply", "-auto-approve", "-no-color", "-input=false", "-var=generation=" + generation}, r.vars, args)...)
	command.Stdout, command.Stderr, command.WaitDelay = &output, &output, time.Second
	r.l.must(command.Start())
	if r.l.Node(generation+"-1") == nil {
		r.l.eventuallyOK(func() error {
			if log := output.String(); !strings.Contains(log, "waiting for the replacement nodes: 0 of 3") {
				return errors.New("the drain does not wait for the new nodes:\n" + log)
			}
			return nil
		})
		r.l.retireAddGroup(generation, 3)
	}
	err := command.Wait()
	// The plan, which comes first, also speaks of what will be destroyed.
	_, log, _ = strings.Cut(output.String(), "\nPlan: ")
	if log == "" {
		r.l.t.Fatalf("tofu apply made no plan: %v\n%s", err, output.String())
	}
	return log, err == nil
}

func (r *terraformRoot) holdsGroup(generation string) bool {
	r.l.t.Helper()
	state, err := os.ReadFile(filepath.Join(r.dir, "terraform.tfstate"))
	r.l.must(err)
	return bytes.Contains(state, []byte(`"input":{"value":"`+generation+`"`))
}

func TestTerraformDestroysAGroupOnlyOnceItIsDrained(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	root := l.newTerraformRoot()
	if log, ok := root.apply("old"); !ok {
		t.Fatalf("the first apply failed:\n%s", log)
	}
	l.drainDeploy(lab.Deployment("web", 2))
	l.create(lab.PDB("web", 1))
	l.retireBlock("db", "old-3")
	for _, node := range []string{"new-1", "new-2", "new-3"} {
		l.SteerImage("web:1", lab.Behaviour{StartTime: 200 * time.Millisecond}, node)
	}
	history := l.drainRecord("web")

	// A loaded machine may time out before it gets to the pod; each further apply must spare the group too.
	for attempt, named := 1, 0; named < 2; attempt++ {
		log, ok := root.apply("new", "-var=timeout=4s")
		if ok || strings.Contains(log, terraformDestroysGroup) || !root.holdsGroup("old") || attempt > 10 {
			t.Fatalf("apply %d should fail for the pod and destroy nothing:\n%s", attempt, log)
		}
		if strings.Contains(log, "timed out after 4s: node old-3: pod default/db is held by budget default/db") {
			named++
		}
	}
	l.awaitReady("db", 1)
	if l.isCordoned("old-3") {
		t.Error("the blocked node was not restored")
	}

	l.drainDeletePDB("db")
	log, ok := root.apply("new")
	drained, destroyed := strings.Index(log, "3 of 3 nodes drained"), strings.Index(log, terraformDestroysGroup)
	if !ok || drained < 0 || destroyed < drained || root.holdsGroup("old") || !root.holdsGroup("new") {
		t.Fatalf("the old group should be drained, then destroyed:\n%s", log)
	}
	l.retireExpectDrained("old-1", "old-2", "old-3")
	moves := history.newNodes()
	if history.lowest() < 1 || len(moves) != 2 || slices.ContainsFunc(moves, func(node string) bool { return strings.HasPrefix(node, "old") }) {
		t.Errorf("ready pods fell to %d; new pods came on %v", history.lowest(), moves)
	}

	log, ok = root.apply("newer")
	drained, destroyed = strings.Index(log, "6 of 6 nodes drained"), strings.Index(log, terraformDestroysGroup)
	if !ok || drained < 0 || destroyed < drained || history.lowest() < 1 || len(history.newNodes()) != 4 {
		t.Errorf("a replacement in one apply moved pods to %v, with at least %d ready:\n%s", history.newNodes(), history.lowest(), log)
	}
	if _, err := os.Stat(filepath.Join(root.dir, "hacked")); err == nil {
		t.Error("an input was run by a shell")
	}
}

func TestTerraformFilesAreWellFormed(t *testing.T) {
	t.Parallel()
	for _, command := range []*exec.Cmd{
		terraformCommand(t, "tofu", "fmt", "-check", "-diff", "-recursive", terraformModule),
		terraformCommand(t, "helm", "template", "../../charts/noderota", "--values", terraformModule+"/examples/chart/values.yaml"),
	} {
		if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", command, err, output)
		}
	}
}
