package node

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/wait"
)

// elected lists the programs whose replicas choose a leader.
func elected() []string { return []string{"fleet-controller", "fleet-builder", "fleet-agent"} }

// awaitPrograms waits until only pods of that version are left, all Ready. None may have been restarted.
func (n *node) awaitPrograms(t *testing.T, version string, replicas int) {
	t.Helper()
	counts := map[string]int{"fleet-registry": 1}
	for _, program := range elected() {
		counts[program] = replicas
	}
	for program, count := range counts {
		want := regexp.MustCompile(fmt.Sprintf(`^(\S+:%s ready=true restarts=0;){%d}$`, regexp.QuoteMeta(version), count))
		wait.For(t, program, func() error {
			got, err := n.tryKubectl("get", "pods", system, "--selector=app="+program, "--output=jsonpath={range .items[*]}{.spec.containers[0].image}"+
				" ready={.status.containerStatuses[0].ready} restarts={.status.containerStatuses[0].restartCount};{end}")
			if err == nil && !want.MatchString(got) {
				err = fmt.Errorf("its pods are %s, want %s", got, want)
			}
			return err
		})
	}
}

// leader returns the pod that holds a program's Lease.
func (n *node) leader(t *testing.T, program string) string {
	t.Helper()
	holders := n.kubectl(t, "get", "leases", system, "--output=jsonpath={.items[*].spec.holderIdentity}")
	for holder := range strings.FieldsSeq(holders) {
		if pod, _, _ := strings.Cut(holder, "_"); strings.HasPrefix(pod, program+"-") {
			return pod
		}
	}
	t.Fatalf("no pod of %s is among the leaders %s", program, holders)
	return ""
}

// processOf returns the ID, on the node, of a pod's program. Its workers have no environment.
func (n *node) processOf(t *testing.T, pod string) string {
	t.Helper()
	found := n.sh(t, "grep -lszx HOSTNAME="+pod+" /proc/[0-9]*/environ | cut -d/ -f3")
	if len(strings.Fields(found)) != 1 {
		t.Fatalf("the processes of %s are %q, want one", pod, found)
	}
	return found
}

// checkConfinement asks the kernel, not the pods' specs.
func (n *node) checkConfinement(t *testing.T) {
	for pod := range strings.FieldsSeq(n.kubectl(t, "get", "pods", system, "--output=jsonpath={.items[*].metadata.name}")) {
		state := n.sh(t, "cd /proc/"+n.processOf(t, pod)+" && cat status mounts")
		for what, pattern := range map[string]string{
			"a user that is not root": `Uid:\s+65532\s`,
			"no capabilities":         `CapBnd:\s+0+$`,
			"no new privileges":       `NoNewPrivs:\s+1$`,
			"a seccomp filter":        `Seccomp:\s+2$`,
			"a read-only root":        `\S+ / \S+ ro,`,
		} {
			if !regexp.MustCompile("(?m)^" + pattern).MatchString(state) {
				t.Errorf("%s should have %s:\n%s", pod, what, state)
			}
		}
	}
}
