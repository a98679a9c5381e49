package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// Save writes the result to a file in dir that is named for its scenario and size.
func (r *Result) Save(dir string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%dx%d.json", r.Scenario, r.Clusters, r.Bundles)), append(data, '\n'), 0o644)
}

// Load reads the results in some files, each of which may hold several.
func Load(files []string) ([]Result, error) {
	var results []Result
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
			var result Result
			if err := decoder.Decode(&result); err != nil {
				return nil, fmt.Errorf("%s is not what fleet-bench -o json prints: %w", file, err)
			}
			results = append(results, result)
		}
	}
	return results, nil
}
