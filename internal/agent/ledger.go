package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/agent/release"
)

const (
	ledgerLabel = "fleet.cattle.io/agent-ledger"
	// ledgerKey names the format too. A later one gets another key.
	ledgerKey = "v1"
	// failedJobsKey holds a line for each of a release's Jobs that expire and have failed.
	failedJobsKey = "failed-jobs"
	// removedName is the ConfigMap that holds the Stamp and Entry of each removed bundle, under the name of the
	// ConfigMap that it had. A hub from a backup must not install it again.
	removedName = v1alpha1.AgentName + "-removed"
	// maxRemoved keeps that under 300 KB.
	maxRemoved = 3000
)

// memory is what the agent knows of one bundle without the hub. Its Stamp and Entry outlive the bundle's removal.
type memory struct {
	Bundle string `json:"bundle"`
	// Stamp is that of the last entry that the agent began to act on, and Applied that of the last that it deployed.
	Stamp   int64 `json:"stamp"`
	Applied int64 `json:"applied,omitempty"`
	// Entry, if it is known, is the digest of the entry that had Stamp.
	Entry string `json:"entry,omitempty"`
	// Differed is the stamp of the first entry that differed from a release of Rancher Fleet's. A later one upgrades it.
	Differed int64 `json:"differed,omitempty"`
	// Release describes what Applied gave.
	Release *release.Watch `json:"release,omitempty"`
}

// admits tells whether an entry is the last that was acted on, or a later one.
func (m memory) admits(entry hub.Entry) bool {
	return entry.Stamp > m.Stamp || entry.Stamp == m.Stamp && (m.Entry == "" || m.Entry == entry.Digest())
}

func (m memory) correctsDrift() bool { return m.Release != nil && m.Release.CorrectDrift.Enabled }

// ledger keeps each bundle's memory in a ConfigMap of the agent's namespace.
type ledger struct {
	client corev1client.ConfigMapInterface
}

func ledgerName(bundle string) string {
	sum := sha256.Sum256([]byte(bundle))
	return fmt.Sprintf("%s-bundle-%x", v1alpha1.AgentName, sum[:10])
}

// readMemory takes a damaged ConfigMap for none, since the next entry writes it anew.
func readMemory(stored *corev1.ConfigMap) (m memory) {
	if json.Unmarshal([]byte(stored.Data[ledgerKey]), &m) != nil {
		return memory{}
	}
	return m
}

// read returns nil if there is no such ConfigMap.
func (l ledger) read(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	stored, err := l.client.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the agent's ConfigMap %s: %w", name, err)
	}
	return stored, nil
}

func (l ledger) load(ctx context.Context, bundle string) (m memory, err error) {
	stored, err := l.read(ctx, ledgerName(bundle))
	if stored != nil {
		m = readMemory(stored)
	} else if err == nil {
		if stored, err = l.read(ctx, removedName); stored != nil {
			m = readRetired(stored.Data[ledgerName(bundle)])
		}
	}
	m.Bundle = bundle
	return m, err
}

// readRetired reads a stamp, which a space and a digest may follow. It takes a damaged stamp for none.
func readRetired(text string) memory {
	number, digest, _ := strings.Cut(text, " ")
	stamp, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return memory{}
	}
	return memory{Stamp: stamp, Entry: digest}
}

func (l ledger) list(ctx context.Context) ([]memory, error) {
	stored, err := l.client.List(ctx, metav1.ListOptions{LabelSelector: ledgerLabel})
	if err != nil {
		return nil, err
	}
	var all []memory
	for i := range stored.Items {
		if m := readMemory(&stored.Items[i]); m.Bundle != "" {
			all = append(all, m)
		}
	}
	return all, nil
}

// save writes a memory. first says that the bundle is likely to have no ConfigMap yet, which spares a request.
func (l ledger) save(ctx context.Context, m memory, first bool) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if first {
		fresh := newLedgerPage(ledgerName(m.Bundle))
		fresh.Data[ledgerKey] = string(data)
		if _, err := l.client.Create(ctx, fresh, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return writeFailure(fresh.Name, err)
		}
	}
	return l.set(ctx, ledgerName(m.Bundle), map[string]*string{ledgerKey: new(string(data))})
}

func (l ledger) failedJobs(ctx context.Context, bundle string) ([]string, error) {
	stored, err := l.read(ctx, ledgerName(bundle))
	if stored == nil || stored.Data[failedJobsKey] == "" {
		return nil, err
	}
	return strings.Split(stored.Data[failedJobsKey], "\n"), nil
}

func (l ledger) saveFailedJobs(ctx context.Context, bundle string, jobs []string) error {
	return l.set(ctx, ledgerName(bundle), map[string]*string{failedJobsKey: new(strings.Join(jobs, "\n"))})
}

// retire deletes a bundle's ConfigMap, and keeps its stamp and digest among those of the latest removals.
func (l ledger) retire(ctx context.Context, m memory) error {
	name := ledgerName(m.Bundle)
	if stored, err := l.read(ctx, name); stored == nil {
		return err
	}
	removed, err := l.read(ctx, removedName)
	if err != nil {
		return err
	}
	changes := map[string]*string{}
	if removed != nil && len(removed.Data) >= maxRemoved {
		oldestFirst := slices.SortedFunc(maps.Keys(removed.Data), func(a, b string) int {
			return cmp.Compare(readRetired(removed.Data[a]).Stamp, readRetired(removed.Data[b]).Stamp)
		})
		for _, key := range oldestFirst[:len(oldestFirst)-maxRemoved+1] {
			changes[key] = nil
		}
	}
	changes[name] = new(fmt.Sprintf("%d %s", m.Stamp, m.Entry))
	if err := l.set(ctx, removedName, changes); err != nil {
		return err
	}
	if err := l.client.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the agent's ConfigMap %s: %w", name, err)
	}
	return nil
}

// set writes some keys of a ConfigMap, and deletes those that are nil. Other keys may be written at the same time.
func (l ledger) set(ctx context.Context, name string, changes map[string]*string) error {
	fresh := newLedgerPage(name)
	for key, value := range changes {
		if value != nil {
			fresh.Data[key] = *value
		}
	}
	patch, err := json.Marshal(map[string]any{"metadata": fresh.ObjectMeta, "data": changes})
	if err != nil {
		return err
	}
	err = retry.OnError(retry.DefaultRetry, apierrors.IsAlreadyExists, func() error {
		_, err := l.client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		if apierrors.IsNotFound(err) {
			_, err = l.client.Create(ctx, fresh, metav1.CreateOptions{})
		}
		return err
	})
	return writeFailure(name, err)
}

func newLedgerPage(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{ledgerLabel: "true"}}, Data: map[string]string{}}
}

func writeFailure(name string, err error) error {
	if err != nil {
		return fmt.Errorf("write the agent's ConfigMap %s: %w", name, err)
	}
	return nil
}
