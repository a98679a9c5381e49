package webhook

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// maxRepositories bounds the lookups that one call can cause before it is verified.
const maxRepositories = 100

// newPush takes addresses that may be empty or repeat.
func newPush(key func(string) string, addresses ...string) Push {
	var push Push
	for _, address := range addresses {
		if k := key(address); k != "" && len(push.Repositories) < maxRepositories && !slices.Contains(push.Repositories, k) {
			push.Repositories = append(push.Repositories, k)
		}
	}
	return push
}

// parseGitHub also reads Gitea, Forgejo and Gogs. An event that is no push, such as a ping, moves no reference.
func parseGitHub(body []byte) (Push, error) {
	var event struct {
		Ref        string `json:"ref"`
		RefType    string `json:"ref_type"`
		Repository struct {
			HTML          string `json:"html_url"`
			Clone         string `json:"clone_url"`
			SSH           string `json:"ssh_url"`
			DefaultBranch string `json:"default_branch"`
		} `json:"repository"`
	}
	err := json.Unmarshal(body, &event)
	push := newPush(gitKey, event.Repository.HTML, event.Repository.Clone, event.Repository.SSH)
	push.Refs, push.DefaultBranch = []string{fullRef(event.RefType, event.Ref)}, event.Repository.DefaultBranch
	return push, err
}

func fullRef(kind, name string) string {
	switch {
	case strings.HasPrefix(name, "refs/"):
		return name
	case kind == "branch":
		return "refs/heads/" + name
	case kind == "tag" || kind == "annotated_tag":
		return "refs/tags/" + name
	}
	return ""
}

func parseGitLab(body []byte) (Push, error) {
	var event struct {
		Ref     string `json:"ref"`
		Project struct {
			Web           string `json:"web_url"`
			HTTP          string `json:"git_http_url"`
			SSH           string `json:"git_ssh_url"`
			DefaultBranch string `json:"default_branch"`
		} `json:"project"`
	}
	err := json.Unmarshal(body, &event)
	push := newPush(gitKey, event.Project.Web, event.Project.HTTP, event.Project.SSH)
	push.Refs, push.DefaultBranch = []string{event.Ref}, event.Project.DefaultBranch
	return push, err
}

type link struct {
	Href string `json:"href"`
}

func parseBitbucket(body []byte) (Push, error) {
	type ref struct{ Type, Name string }
	var event struct {
		Repository struct{ Links struct{ HTML link } }
		Push       struct{ Changes []struct{ Old, New ref } }
	}
	err := json.Unmarshal(body, &event)
	push := newPush(gitKey, event.Repository.Links.HTML.Href)
	for _, change := range event.Push.Changes {
		moved := cmp.Or(change.New, change.Old)
		push.Refs = append(push.Refs, fullRef(moved.Type, moved.Name))
	}
	return push, err
}

func parseBitbucketServer(body []byte) (Push, error) {
	var event struct {
		Repository struct {
			Slug    string
			Project struct{ Key string }
			Links   struct{ Clone []link }
		}
		Changes []struct {
			RefID string
			Ref   struct{ ID string }
		}
	}
	err := json.Unmarshal(body, &event)
	var addresses []string
	for _, clone := range event.Repository.Links.Clone {
		addresses = append(addresses, clone.Href)
	}
	push := newPush(gitKey, addresses...)
	if repository := event.Repository; len(addresses) == 0 && repository.Slug != "" {
		push = newPush(slugKey, repository.Project.Key+"/"+repository.Slug)
	}
	for _, change := range event.Changes {
		push.Refs = append(push.Refs, cmp.Or(change.RefID, change.Ref.ID))
	}
	return push, err
}

func parseAzure(body []byte) (Push, error) {
	var event struct {
		Resource struct {
			RefUpdates []struct{ Name string }
			Repository struct{ RemoteURL, SSHURL, DefaultBranch string }
		}
	}
	err := json.Unmarshal(body, &event)
	repository := event.Resource.Repository
	push := newPush(gitKey, repository.RemoteURL, repository.SSHURL)
	for _, update := range event.Resource.RefUpdates {
		push.Refs = append(push.Refs, update.Name)
	}
	push.DefaultBranch = repository.DefaultBranch
	return push, err
}

type gitHubPackage struct {
	Version struct {
		URL string `json:"package_url"`
	} `json:"package_version"`
}

type harborData struct {
	Resources []struct {
		URL string `json:"resource_url"`
	}
}

// registryEvent has the fields of each registry's notice.
type registryEvent struct {
	// Distribution, and so GitLab's registry.
	Events []struct {
		Action  string
		Target  struct{ Repository string }
		Request struct{ Host string }
	}
	// Harbor, in its default format and as CloudEvents.
	Type      string
	EventData harborData `json:"event_data"`
	Data      harborData
	// Quay.
	DockerURL string `json:"docker_url"`
	// Docker Hub has an object here, and Quay a string.
	Repository json.RawMessage
	// GitHub's two events.
	Package         gitHubPackage
	RegistryPackage gitHubPackage `json:"registry_package"`
}

func parseRegistry(body []byte) (Push, error) {
	var event registryEvent
	err := json.Unmarshal(body, &event)
	addresses := []string{event.DockerURL, event.Package.Version.URL, event.RegistryPackage.Version.URL}
	for _, notice := range event.Events {
		if notice.Action == "push" { // A poll is a pull, and must not cause the next.
			addresses = append(addresses, notice.Request.Host+"/"+notice.Target.Repository)
		}
	}
	for _, resource := range slices.Concat(event.EventData.Resources, event.Data.Resources) {
		if event.Type == "PUSH_ARTIFACT" || event.Type == "harbor.artifact.pushed" {
			addresses = append(addresses, resource.URL)
		}
	}
	var dockerHub struct {
		Name string `json:"repo_name"`
	}
	if json.Unmarshal(event.Repository, &dockerHub) == nil && dockerHub.Name != "" {
		addresses = append(addresses, "docker.io/"+dockerHub.Name)
	}
	push := newPush(RegistryKey, addresses...)
	push.Registry = true
	return push, err
}
