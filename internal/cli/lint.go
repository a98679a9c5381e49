package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/lint"
	"github.com/fleet/fleet/internal/bundle/render"
)

const outputGitHub = "github"

type lintFlags struct {
	sourceName  string
	optionsFile string
	render      render.Options
	output      *outputFlag
}

func newLintCommand() *cobra.Command {
	var l lintFlags
	cmd := &cobra.Command{
		Use:   "lint [PATH...]",
		Short: "Check a repository's bundles for mistakes, offline",
		Long: `Find the bundles in each PATH as a GitRepo would, read them, and render the base and each
customization. The default PATH is the current directory.

An error is a mistake, also one that the builder tolerates, such as an unknown key. With any
error the exit status is 1. A warning is advice. Nothing is fetched, so a bundle with a remote
chart or base is read but not rendered.`,
		Example: `  # Check every bundle below the current directory.
  fleet lint

  # Annotate a pull request in GitHub Actions.
  fleet lint -o github --name shop 'apps/*'

  # Check a bundle of spec.bundles, which has an options file of its own.
  fleet lint -f options/prod.yaml apps/web`,
		RunE: l.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&l.sourceName, "name", "", "the GitRepo's `name`, with which bundle names start; the default is inferred from dependsOn")
	flags.StringVarP(&l.optionsFile, "file", "f", "", "take each PATH as one bundle, with this options `file` in it")
	l.output = addOutputFlag(flags, outputGitHub)
	l.render.Limits.AddFlags(flags)
	l.render.AddFlags(flags)
	return cmd
}

func (l *lintFlags) run(cmd *cobra.Command, paths []string) error {
	local, err := build.OpenLocal(paths)
	if err != nil {
		return err
	}
	defer local.Close()
	report, err := l.check(cmd.Context(), local)
	if err != nil {
		return err
	}
	switch out := cmd.OutOrStdout(); l.output.value {
	case outputJSON:
		err = printJSON(out, report)
	case outputGitHub:
		err = report.WriteGitHub(out)
	default:
		err = report.WriteText(out, local.WorkDir)
	}
	if err != nil {
		return err
	}
	if report.Errors > 0 {
		return errors.New(report.Summary())
	}
	_, err = fmt.Fprintln(cmd.ErrOrStderr(), report.Summary())
	return err
}

func (l *lintFlags) check(ctx context.Context, local *build.Local) (lint.Report, error) {
	limits := l.render.Limits
	scan := bundle.Scan{Name: cmp.Or(l.sourceName, "repo"), Paths: local.Paths, Limits: limits}
	if l.optionsFile != "" {
		for _, path := range local.Paths {
			scan.Bundles = append(scan.Bundles, v1alpha1.BundlePath{Base: path, Options: l.optionsFile})
		}
	}
	renderer := render.New(l.render)
	defer renderer.Close()
	locations, findings := bundle.Discover(local.FS, scan)
	result, err := build.Locations(ctx, local.FS, locations, findings, build.Options{Renderer: renderer, Limits: limits})
	if err != nil {
		return lint.Report{}, err
	}
	return lint.Check(lint.Request{Repo: local.FS, SourceName: l.sourceName, Locations: locations, Findings: result.AllFindings(), Limits: limits}), nil
}
