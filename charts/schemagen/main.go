// Command schemagen writes the values.schema.json of each chart that it is given.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/charts/internal/schema"
)

func main() {
	for _, dir := range os.Args[1:] {
		data, err := schema.Generate(os.DirFS(dir))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, schema.File), data, 0o644)
		}
		if err != nil {
			fmt.Fprintf(os.Stderr, "schemagen: %s: %v\n", dir, err)
			os.Exit(1)
		}
	}
}
