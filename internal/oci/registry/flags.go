package registry

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"
)

// Flags say how a server reaches the registry.
type Flags struct {
	configFile, caFile string
	plainHTTP          bool
}

// AddFlags declares the flags.
func (f *Flags) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.configFile, "registry-config", "", "Docker config.json `file` with the registry's credential")
	flags.StringVar(&f.caFile, "registry-ca-file", "", "PEM `file` of certificates to trust for the registry, beside the system's")
	flags.BoolVar(&f.plainHTTP, "registry-plain-http", false, "reach the registry without TLS, as is always done on loopback")
}

// Options reads the files that the flags name.
func (f *Flags) Options() (options Options, err error) {
	options.PlainHTTP = f.plainHTTP
	if f.configFile != "" {
		options.Credentials = DockerCredentials(f.configFile)
	}
	if f.caFile != "" {
		if options.CA, err = os.ReadFile(f.caFile); err != nil {
			return options, fmt.Errorf("--registry-ca-file: %w", err)
		}
	}
	return options, nil
}
