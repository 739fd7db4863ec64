package labtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/noderota/noderota/e2e/lab"
)

const playbook = "../../docs/examples/maintain-nodes.yaml"

// Every host is this machine by name only: the connection is local, and the work is the workshop's script.
const inventory = `[nodes]
a
b
c
[nodes:vars]
reason="new firmware: \"2.1\""
[all:vars]
ansible_connection=local
ansible_python_interpreter="{{ ansible_playbook_python }}"
`

func TestAnsibleWorksThroughTheNodesWhileSentinelsAskForReboots(t *testing.T) {
	t.Parallel()
	bin := filepath.Dir(builtProgram(t))
	r := newLab(t, "a", "b", "c").startAgents()
	w, nodes := r.newWorkshop(), []string{"a", "b", "c"}
	goOn := map[string]func(){}
	for _, name := range nodes {
		goOn[name] = w.set("stall-" + name)
	}
	hosts, settings := filepath.Join(w.dir, "inventory.ini"), filepath.Join(w.dir, "ansible.cfg")
	r.must(os.WriteFile(hosts, []byte(inventory+"work=/usr/bin/env NODE={{ inventory_hostname }} /bin/sh "+w.script+"\n"), 0o600))
	r.must(os.WriteFile(settings, nil, 0o600))
	command := terraformCommand(t, "ansible-playbook", "--inventory", hosts, playbook)
	command.Env = []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "KUBECONFIG=" + r.Kubeconfig, "LC_ALL=C.UTF-8", "PYTHONDONTWRITEBYTECODE=1",
		"HOME=" + w.dir, "TMPDIR=" + w.dir, "ANSIBLE_CONFIG=" + settings, "ANSIBLE_HOME=" + w.dir,
		"ANSIBLE_LOCAL_TEMP=" + w.dir, "ANSIBLE_REMOTE_TEMP=" + w.dir, "ANSIBLE_PIPELINING=true",
	}
	ansible, err := lab.StartProcess(command, filepath.Join(w.dir, "output"))
	r.must(err)
	defer func() {
		if ansible.Kill(); t.Failed() {
			t.Log(ansible.LogTail())
		}
	}()

	// While each node is worked on, the next one's sentinel asks for a reboot, which must wait.
	for i, name := range nodes {
		r.eventually("Ansible works on "+name, func() bool { return w.log() == strings.Join(nodes[:i+1], " ") })
		next := nodes[(i+1)%len(nodes)]
		r.makeDue(next)
		r.expectHeld(name)
		goOn[name]()
	}
	r.eventually("Ansible ends", func() bool {
		select {
		case <-ansible.Exited():
			return true
		default:
			return false
		}
	})
	if !command.ProcessState.Success() {
		t.Fatal(command.ProcessState)
	}
	r.awaitRebooted(nodes...)
	r.expectNoTraceOfRun(nodes...)
	if together := r.cordonedTogether(); len(together) > 0 {
		t.Errorf("these were cordoned at one time: %q", together)
	}
}

func TestTheDocsShowThePlaybookThatIsTested(t *testing.T) {
	page, pageErr := os.ReadFile("../../docs/maintenance.md")
	tested, err := os.ReadFile(playbook)
	if err != nil || pageErr != nil || !strings.Contains(string(page), "```yaml\n"+string(tested)+"```") {
		t.Errorf("docs/maintenance.md does not have the text of %s (%v, %v)", playbook, pageErr, err)
	}
}
