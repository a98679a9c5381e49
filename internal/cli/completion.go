package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/listing"
)

// completionTimeout keeps a hub that is away from freezing the shell.
const completionTimeout = 5 * time.Second

func newCompletionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print the script with which a shell completes commands, flags and names on the hub",
		Example: `  source <(fleet completion bash)
  fleet completion zsh > ~/.zfunc/_fleet
  fleet completion fish > ~/.config/fish/completions/fleet.fish`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		Args:      cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(out)
			}
			return fmt.Errorf("there is no script for %q; use one of %s", args[0], strings.Join(cmd.ValidArgs, ", "))
		},
	}
}

// addCompletions works out a command's completions from the words of its usage line and the names of its flags.
func addCompletions(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil {
		cmd.ValidArgsFunction = completeArgument
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if complete := flagCompletion(flag); complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // It fails for a flag that has its own.
		}
	})
}

// flagCompletion returns nil for a flag that may take a file, which the shell completes.
func flagCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	placeholder, usage := pflag.UnquoteUsage(flag)
	switch output, isOutput := flag.Value.(*outputFlag); {
	case isOutput:
		return cobra.FixedCompletions(output.choices, cobra.ShellCompDirectiveNoFileComp)
	case strings.HasSuffix(flag.Name, "namespace") || flag.Name == "scope":
		return completeNames(corev1.SchemeGroupVersion.WithKind("Namespace"))
	case flag.Name == "cluster":
		return completeNames(v1alpha1.GroupVersion().WithKind("Cluster"))
	case flag.Name == "context":
		return completeContexts
	case placeholder == "directory":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case strings.Contains(usage, "file"):
		return nil
	}
	return cobra.NoFileCompletions
}

func completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	words := strings.Fields(cmd.Use)[1:]
	if i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }); i >= 0 {
		words = words[:i]
	}
	if len(words) == 0 || len(args) >= len(words) && !strings.Contains(words[len(words)-1], "...") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	switch strings.Trim(words[min(len(args), len(words)-1)], "[.]") {
	case "BUNDLE":
		return completeNames(v1alpha1.GroupVersion().WithKind("Bundle"))(cmd, args, typed)
	case "CLUSTER":
		return completeNames(v1alpha1.GroupVersion().WithKind("Cluster"))(cmd, args, typed)
	case "PATH", "DIR":
		return nil, cobra.ShellCompDirectiveFilterDirs
	case "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func completeStatus(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	kind := v1alpha1.GroupVersion().WithKind
	subjects := map[string][]schema.GroupVersionKind{"bundle": {kind("Bundle")}, "cluster": {kind("Cluster")}}
	for _, source := range v1alpha1.SourceKinds() {
		subjects[strings.ToLower(string(source))] = []schema.GroupVersionKind{kind(string(source))}
		subjects["source"] = append(subjects["source"], kind(string(source)))
	}
	switch len(args) {
	case 0:
		return slices.Sorted(maps.Keys(subjects)), cobra.ShellCompDirectiveNoFileComp
	case 1:
		return completeNames(subjects[strings.TrimSuffix(strings.ToLower(args[0]), "s")]...)(cmd, args, typed)
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// typedFlag returns what the command line has for a flag so far. The command need not have the flag.
func typedFlag(cmd *cobra.Command, name string) string {
	if !cmd.Flags().Changed(name) {
		return ""
	}
	return cmd.Flag(name).Value.String()
}

func typedKube(cmd *cobra.Command) *kubeFlags {
	return &kubeFlags{kubeconfig: typedFlag(cmd, "kubeconfig"), context: typedFlag(cmd, "context")}
}

func completeContexts(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	raw, _ := typedKube(cmd).loader().RawConfig() // Without a kubeconfig there are none.
	return slices.Sorted(maps.Keys(raw.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

// completeNames offers the names of the hub's objects, or NAMESPACE/NAME once a slash is typed. Any failure gives none.
func completeNames(kinds ...schema.GroupVersionKind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		namespace, _, qualified := strings.Cut(typed, "/")
		if !qualified {
			namespace = ""
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		hub, err := completionClient(cmd)
		for i := 0; err == nil && i < len(kinds); i++ {
			list := &metav1.PartialObjectMetadataList{}
			list.SetGroupVersionKind(kinds[i].GroupVersion().WithKind(kinds[i].Kind + "List"))
			err = listing.Each(ctx, hub, list, func(object *metav1.PartialObjectMetadata) {
				if name := strings.TrimPrefix(namespace+"/"+object.Name, "/"); strings.HasPrefix(name, typed) {
					names = append(names, name)
				}
			}, client.InNamespace(cmp.Or(namespace, typedFlag(cmd, "namespace"))))
		}
		slices.Sort(names)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

func completionClient(cmd *cobra.Command) (client.Reader, error) {
	config, err := typedKube(cmd).restConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout = completionTimeout // Discovery takes no context.
	return client.New(config, client.Options{})
}
