package dashboard

import (
	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/snapshot"
)

// Agents choose reasons and messages, and each cluster's may differ. These bounds keep the table of causes small, and
// its codes within 16 bits.
const (
	// maxMessagesPerRow is how many messages one bundle adds for each state and reason.
	maxMessagesPerRow = 8
	// Past maxMessages causes a new one loses its message, and past maxReasons its reason too.
	maxMessages = 2000
	maxReasons  = 3000
)

// cells is the map. Clusters that share a fate take two numbers together.
type cells struct {
	// Causes is what each code stands for. Code 0 is a cluster that has nothing to do with the bundle.
	Causes []cause `json:"causes"`
	// Rows holds for each bundle a code, how many columns in a row have it, the next code, and so on.
	Rows [][]int `json:"rows"`
}

type cause struct {
	State   v1alpha1.State  `json:"state,omitempty"`
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
}

// encodeCells takes all three lists in the order of their names. Each deployment has a row and a column.
func encodeCells(deployments []snapshot.Deployment, rows []bundleRow, columns []clusterColumn) cells {
	table := causeTable{list: []cause{{}}, codes: map[cause]int{{}: 0}}
	encoded := make([][]int, len(rows))
	for i, row := range rows {
		table.addedByRow = map[cause]int{}
		runs, bundle, last, code := []int{}, row.Key(), cause{}, 0
		for _, column := range columns {
			var next cause
			if len(deployments) > 0 && deployments[0].Bundle == bundle && deployments[0].Cluster == (snapshot.Key{Namespace: column.Namespace, Name: column.Name}) {
				next = cause{deployments[0].State, deployments[0].Reason, deployments[0].Message}
				deployments = deployments[1:]
			}
			if next != last {
				last, code = next, table.code(next)
			}
			if n := len(runs); n > 0 && runs[n-2] == code {
				runs[n-1]++
			} else {
				runs = append(runs, code, 1)
			}
		}
		encoded[i] = runs
	}
	return cells{Causes: table.list, Rows: encoded}
}

type causeTable struct {
	list  []cause
	codes map[cause]int
	// addedByRow counts the present row's new messages, by state and reason.
	addedByRow map[cause]int
}

func (t *causeTable) code(c cause) int {
	if code, known := t.codes[c]; known {
		return code
	}
	kind := cause{State: c.State, Reason: c.Reason}
	switch {
	case c.Message != "" && (t.addedByRow[kind] >= maxMessagesPerRow || len(t.list) >= maxMessages):
		return t.code(kind)
	case c.Reason != "" && len(t.list) >= maxReasons:
		return t.code(cause{State: c.State})
	}
	t.addedByRow[kind]++
	t.codes[c], t.list = len(t.list), append(t.list, c)
	return t.codes[c]
}
