// Package dump writes a support archive: Fleet's objects, and the logs and metrics of its programs, with no secret
// in it. It reads no Secret and no ConfigMap, and changes nothing.
package dump

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/report/doctor"
	"github.com/fleet/fleet/internal/text"
	"github.com/fleet/fleet/internal/version"
)

// Options say what to collect.
type Options struct {
	// Config and Reader both reach the cluster.
	Config *rest.Config
	Reader client.Reader
	// Namespace, if set, is the only one whose Fleet objects are read.
	Namespace string
	// ProgramNamespaces are where Fleet's pods run.
	ProgramNamespaces []string
	// LogLines is how much of the end of each log is read. With 0, all is.
	LogLines int64
	// Examine runs the doctor. It is not called for a cluster that is no hub.
	Examine func(context.Context) *doctor.Report
}

// Summary describes an archive, and is its file summary.json.
type Summary struct {
	Time       time.Time    `json:"time"`
	CLI        version.Info `json:"cli"`
	Kubernetes string       `json:"kubernetes"`
	// Objects counts those in each file.
	Objects map[string]int `json:"objects"`
	// Gaps are what could not be read.
	Gaps []Gap `json:"gaps"`
}

// Gap is a file that is missing or incomplete.
type Gap struct {
	File  string `json:"file"`
	Cause string `json:"cause"`
}

// collection is one run.
type collection struct {
	Options
	redactor
	core    corev1client.CoreV1Interface
	archive *zip.Writer
	summary Summary
}

// Write streams a zip archive to out. What cannot be read is a gap in the summary. An error means that the cluster
// does not answer, that out has failed or that ctx has ended, and what was written is then of no use.
func Write(ctx context.Context, out io.Writer, options Options) (_ *Summary, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := &collection{
		Options: options, redactor: redactor{learnt: map[string]bool{}}, archive: zip.NewWriter(stopOnError{out, stop}),
		summary: Summary{Time: time.Now().UTC().Truncate(time.Second), CLI: version.Get(), Objects: map[string]int{}, Gaps: []Gap{}},
	}
	if c.core, err = corev1client.NewForConfig(options.Config); err != nil {
		return nil, err
	}
	kinds, err := c.discover(ctx)
	if err != nil {
		return nil, fmt.Errorf("reach the cluster: %w", err)
	}
	if len(kinds) > 0 {
		c.addFleetObjects(ctx, kinds)
		c.addDoctor(ctx)
	}
	for _, namespace := range options.ProgramNamespaces {
		c.addPrograms(ctx, namespace)
	}
	err = errors.Join(c.addJSON("summary.json", c.summary), c.archive.Close())
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return &c.summary, err
}

// stopOnError ends the collection once the disk is full or the pipe is closed.
type stopOnError struct {
	io.Writer
	stop context.CancelCauseFunc
}

func (s stopOnError) Write(data []byte) (int, error) {
	n, err := s.Writer.Write(data)
	if err != nil {
		s.stop(fmt.Errorf("write the archive: %w", err))
	}
	return n, err
}

func (c *collection) addDoctor(ctx context.Context) {
	report := c.Examine(ctx)
	for i, finding := range report.Findings {
		report.Findings[i].Message = c.message(finding.Message)
	}
	c.noteGap("doctor.json", c.addJSON("doctor.json", report))
}

func (c *collection) addJSON(name string, value any) error {
	encoder := json.NewEncoder(c.file(name))
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (c *collection) noteGap(file string, err error) {
	if err != nil {
		c.summary.Gaps = append(c.summary.Gaps, Gap{File: file, Cause: text.Line(c.message(err.Error()), 1024)})
	}
}

// file returns a writer that is good until the next file is written to. A file with no content is not made.
func (c *collection) file(name string) io.Writer {
	return &lazyFile{archive: c.archive, header: zip.FileHeader{Name: "fleet-dump/" + name, Method: zip.Deflate, Modified: c.summary.Time}}
}

type lazyFile struct {
	archive *zip.Writer
	header  zip.FileHeader
	content io.Writer
}

func (f *lazyFile) Write(data []byte) (_ int, err error) {
	if f.content == nil {
		if f.content, err = f.archive.CreateHeader(&f.header); err != nil {
			return 0, err
		}
	}
	return f.content.Write(data)
}
