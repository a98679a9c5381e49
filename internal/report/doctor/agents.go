package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/snapshot"
	"github.com/fleet/fleet/internal/text"
)

// checkVersions compares this program's version with the tags of the hub's images, and with what the agents report.
func (e *examination) checkVersions(ctx context.Context) error {
	users := map[string][]string{strings.TrimPrefix(e.Version, "v"): {"this command"}}
	add := func(version, user string) {
		if version = strings.TrimPrefix(version, "v"); version != "" {
			users[version] = append(users[version], user)
		}
	}
	for _, name := range programs() {
		var deployment appsv1.Deployment
		if err := e.Hub.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: name}, &deployment); err == nil {
			add(tagOf(deployment.Spec.Template.Spec.Containers[0].Image), name)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	err := snapshot.Each(ctx, e.Hub, &v1alpha1.ClusterList{}, func(c *v1alpha1.Cluster) {
		add(c.Status.Agent.Version, "the agent of "+client.ObjectKeyFromObject(c).String())
	})
	if err != nil {
		return err
	}
	var lines []string
	for _, version := range slices.Sorted(maps.Keys(users)) {
		lines = append(lines, version+" ("+text.Some(users[version])+")")
	}
	if len(lines) == 1 {
		e.say(OK, "%s", lines[0])
	} else {
		e.say(Warning, "they differ: %s; upgrade the older ones", text.Some(lines))
	}
	return nil
}

// tagOf is empty for an image with no tag.
func tagOf(image string) string {
	name, _, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], "@")
	_, tag, _ := strings.Cut(name, ":")
	return tag
}

// symptom is something to say of all the clusters whose agents show it.
type symptom struct {
	result   Result
	shows    func(v1alpha1.AgentStatus) bool
	meaning  string
	clusters []string
}

func symptoms() []symptom {
	type agent = v1alpha1.AgentStatus
	return []symptom{
		{result: Failed, shows: func(a agent) bool { return a.Offline }, meaning: "the heartbeat has stopped; check that the cluster runs, and that its agent can reach the hub"},
		{result: Warning, shows: func(a agent) bool { return a.LastSeen == nil }, meaning: `no agent has registered; see "fleet status cluster NAME"`},
		{result: Failed, shows: func(a agent) bool { return a.UpgradeFailure != "" }, meaning: "the new agent does not start; see status.agent.upgradeFailure"},
		{result: Warning, shows: func(a agent) bool { return a.VerificationDisabled }, meaning: "signatures are not checked; run the agent without --insecure-skip-verify"},
		{result: Warning, shows: func(a agent) bool { return a.InsecureSkipTLSVerify }, meaning: "the hub's certificate is not checked; give the agent the hub's CA"},
		{result: Warning, shows: func(a agent) bool { return a.ShortCredential }, meaning: "the credential would not outlast a long time offline; if this lasts, see the controller's log"},
	}
}

func (e *examination) checkAgents(ctx context.Context) error {
	found, online, all := symptoms(), 0, 0
	err := snapshot.Each(ctx, e.Hub, &v1alpha1.ClusterList{}, func(c *v1alpha1.Cluster) {
		if all++; c.Status.Agent.LastSeen != nil && !c.Status.Agent.Offline {
			online++
		}
		for i := range found {
			if found[i].shows(c.Status.Agent) {
				found[i].clusters = append(found[i].clusters, client.ObjectKeyFromObject(c).String())
			}
		}
	})
	switch {
	case err != nil:
		return err
	case all == 0:
		e.say(Warning, `there are no Clusters; "fleet cluster token" says how to register one`)
	case online > 0:
		e.say(OK, "%d of %d are online", online, all)
	}
	for _, s := range found {
		if len(s.clusters) > 0 {
			e.say(s.result, "%s (%s): %s", text.Count(len(s.clusters), "cluster"), text.Some(s.clusters), s.meaning)
		}
	}
	return nil
}
