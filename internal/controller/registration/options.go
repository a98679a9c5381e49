package registration

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// Options configure registration.
type Options struct {
	// APIServerURL tells agents where the hub is.
	APIServerURL string
	// APIServerCAFile holds what they check its certificate against. A change to it reaches running agents.
	APIServerCAFile string
	AgentTLSMode    protocol.TLSMode
	// AgentsOnLoopback says that the agents run on the hub's machine.
	AgentsOnLoopback bool
	// Namespace is where agents collect their credentials.
	Namespace string
	// AgentImage is what the hub installs, and upgrades agents to. Without it, it does neither.
	AgentImage string
	// UpgradesAtOnce is how many clusters may be in the middle of an upgrade. At 0 no agent is upgraded.
	UpgradesAtOnce int
	// BeatsPerSecond is what the hub holds all heartbeats together to. At 0 it sets no pace.
	BeatsPerSecond float64
	// IgnoreAgentLabels creates a Cluster without the labels that its agent asks for.
	IgnoreAgentLabels bool
	// RequireTTL refuses a token that would never expire.
	RequireTTL bool
	// SystemNamespace is where the controller runs.
	SystemNamespace string
	Local           Local
}

// AddFlags declares the options on flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.APIServerURL, "api-server-url", "", "`URL` by which agents reach the hub")
	flags.StringVar(&o.APIServerCAFile, "api-server-ca-file", "", "PEM `file` that agents check the hub's certificate against; running agents follow a change")
	flags.StringVar((*string)(&o.AgentTLSMode), "agent-tls-mode", "", "`mode` for new agents: system-store, the default, or strict to accept that CA alone")
	flags.BoolVar(&o.AgentsOnLoopback, "agents-on-loopback", false, "take a loopback --api-server-url for usable, since the agents run on this machine")
	flags.StringVar(&o.Namespace, "registration-namespace", v1alpha1.RegistrationNamespace, "where agents collect their credentials")
	flags.StringVar(&o.AgentImage, "agent-image", "", "`image` that the hub installs, and upgrades agents to")
	flags.IntVar(&o.UpgradesAtOnce, "agent-upgrades-at-once", 5, "how many clusters may be in the middle of an agent upgrade; 0 turns upgrades off")
	flags.Float64Var(&o.BeatsPerSecond, "heartbeats-per-second", DefaultBeatsPerSecond, "lengthen the agents' heartbeat interval to stay under this rate")
	flags.BoolVar(&o.IgnoreAgentLabels, "ignore-registration-labels", false, "create a Cluster without the labels that its agent asks for")
	flags.BoolVar(&o.RequireTTL, "require-token-ttl", false, "refuse a ClusterRegistrationToken that has no spec.ttl")
	o.Local.addFlags(flags)
}

func (o *Options) check() error {
	switch {
	case o.AgentTLSMode != "" && o.AgentTLSMode != protocol.TLSSystemStore && o.AgentTLSMode != protocol.TLSStrict:
		return fmt.Errorf("--agent-tls-mode is %q: use system-store or strict", o.AgentTLSMode)
	case o.AgentTLSMode == protocol.TLSStrict && o.APIServerCAFile == "":
		return errors.New("--agent-tls-mode strict accepts the hub's CA alone: give --api-server-ca-file")
	case o.UpgradesAtOnce < 0 || o.BeatsPerSecond < 0:
		return errors.New("--agent-upgrades-at-once and --heartbeats-per-second cannot be negative")
	case o.APIServerURL != "" && hostOf(o.APIServerURL) == "":
		return errors.New("--api-server-url must have the form https://HOST[:PORT][/PATH]")
	}
	return nil
}

// hostOf returns the host in a hub's URL, or nothing if that is malformed.
func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" || parsed.User != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
}

// urlProblem says why other clusters cannot reach the hub at address, if they cannot. The message ends in a next step,
// to which the caller may add another.
func (o *Options) urlProblem(address string) *v1alpha1.Problem {
	const next = "; give fleet-controller an --api-server-url that other clusters can reach"
	host := hostOf(address)
	ip, _ := netip.ParseAddr(host)
	switch {
	case host == "":
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonHubURLMissing, Message: "the hub has no https:// URL to give to agents" + next}
	case !o.AgentsOnLoopback && (ip.IsLoopback() || ip.IsUnspecified() || strings.HasSuffix("."+host, ".localhost")):
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonHubURLLoopback, Message: "the hub's URL " + address + " leads an agent to its own pod" + next}
	}
	return nil
}

// imageFor returns the agent's image as cluster pulls it.
func imageFor(cluster *v1alpha1.Cluster, image string) string {
	if cluster.Spec.PrivateRepoURL == "" || image == "" {
		return image
	}
	if host, path, found := strings.Cut(image, "/"); found && (strings.ContainsAny(host, ".:") || host == "localhost") {
		image = path
	}
	return strings.TrimSuffix(cluster.Spec.PrivateRepoURL, "/") + "/" + image
}
