package meter

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/rest"
)

// Writes counts an API server's requests that can change something, by "VERB resource".
type Writes map[string]int

// Total counts all of them.
func (w Writes) Total() (total int) {
	for _, count := range w {
		total += count
	}
	return total
}

// BesideLeases leaves out heartbeats and leader election.
func (w Writes) BesideLeases() int {
	total := 0
	for kind, count := range w {
		if !strings.HasSuffix(kind, " leases") {
			total += count
		}
	}
	return total
}

func (w Writes) since(before Writes) Writes {
	delta := Writes{}
	for kind, count := range w {
		if count > before[kind] {
			delta[kind] = count - before[kind]
		}
	}
	return delta
}

// Storage is what etcd holds, for all API servers.
type Storage struct {
	// WrittenBytes is the size of the keys and values that were put.
	WrittenBytes int64 `json:"writtenBytes,omitempty"`
	// StoredBytes is in use at the end, with the history that has not been compacted yet.
	StoredBytes int64 `json:"storedBytes"`
	// DatabaseBytes is the size of the file. It never shrinks, and is what the quota applies to.
	DatabaseBytes int64 `json:"databaseBytes,omitempty"`
	QuotaBytes    int64 `json:"quotaBytes,omitempty"`
}

type counters struct {
	hub      Writes
	clusters int
	storage  Storage
}

func (s Subjects) count(ctx context.Context) (c counters, err error) {
	if s.Hub != nil {
		if c.hub, err = CountWrites(ctx, s.Hub); err != nil {
			return c, err
		}
	}
	for _, cluster := range s.Clusters {
		writes, err := CountWrites(ctx, cluster)
		if err != nil {
			return c, err
		}
		c.clusters += writes.Total()
	}
	if s.EtcdURL != "" {
		c.storage, err = readStorage(ctx, s.EtcdURL)
	}
	return c, err
}

// CountWrites returns the writes that an API server has had since it started, by its own metrics.
func CountWrites(ctx context.Context, server rest.Interface) (Writes, error) {
	page, err := server.Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the API server's metrics: %w", err)
	}
	requests, err := series(page, "apiserver_request_total")
	writes := Writes{}
	for _, metric := range requests {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		if verb := labels["verb"]; !slices.Contains([]string{"GET", "LIST", "WATCH", "CONNECT"}, verb) {
			writes[verb+" "+path.Join(labels["resource"], labels["subresource"])] += int(metric.GetUntyped().GetValue())
		}
	}
	return writes, err
}

func readStorage(ctx context.Context, etcdURL string) (s Storage, err error) {
	page, err := get(ctx, http.DefaultClient, etcdURL+"/metrics")
	if err != nil {
		return s, err
	}
	for name, into := range map[string]*int64{
		"etcd_debugging_mvcc_total_put_size_in_bytes": &s.WrittenBytes,
		"etcd_mvcc_db_total_size_in_use_in_bytes":     &s.StoredBytes,
		"etcd_mvcc_db_total_size_in_bytes":            &s.DatabaseBytes,
		"etcd_server_quota_backend_bytes":             &s.QuotaBytes,
	} {
		metrics, err := series(page, name)
		if err != nil {
			return s, err
		}
		*into = int64(metrics[0].GetUntyped().GetValue())
	}
	return s, nil
}

// series returns at least one sample of a metric. It parses no others, of which a page has megabytes.
func series(page []byte, name string) ([]*dto.Metric, error) {
	var samples bytes.Buffer
	for line := range bytes.Lines(page) {
		if bytes.HasPrefix(line, []byte(name)) {
			samples.Write(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&samples)
	if err == nil && len(families[name].GetMetric()) == 0 {
		err = fmt.Errorf("the server has no metric %s", name)
	}
	return families[name].GetMetric(), err
}

func get(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
