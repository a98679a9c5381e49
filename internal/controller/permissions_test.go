package controller_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// rights asks the API server for all that a token may do in a namespace, each as VERB RESOURCE NAME.
func (w workspace) rights(token, namespace string) (rights []string) {
	review, err := authorizationclient.NewForConfigOrDie(hub.TokenConfig(token)).SelfSubjectRulesReviews().Create(w.Context(),
		&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}, metav1.CreateOptions{})
	must.OK(w, err)
	for _, rule := range review.Status.ResourceRules {
		names := rule.ResourceNames
		if len(names) == 0 {
			names = []string{"any"}
		}
		for _, resource := range rule.Resources {
			// Kubernetes gives these to every account.
			if !strings.HasPrefix(resource, "selfsubject") && resource != "clustertrustbundles" {
				rights = append(rights, product(rule.Verbs, resource, names)...)
			}
		}
	}
	return rights
}

func product(verbs []string, resource string, names []string) (rights []string) {
	for _, verb := range verbs {
		for _, name := range names {
			rights = append(rights, verb+" "+resource+" "+name)
		}
	}
	return rights
}

// documentedRights reads the manual's table: who, where, resource, names, verbs.
func documentedRights(w workspace) map[string]bool {
	page, err := os.ReadFile("../../docs/clusters.md")
	must.OK(w, err)
	_, section, _ := strings.Cut(strings.ReplaceAll(string(page), "`", ""), "\n## Permissions")
	section, _, _ = strings.Cut(section, "\n## ")
	rights := map[string]bool{}
	for line := range strings.Lines(section) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		if len(cells) != 5 || cells[0] == "Who" {
			continue
		}
		for who := range strings.SplitSeq(cells[0], ", ") {
			for _, right := range product(strings.Split(cells[4], ", "), cells[2], strings.Split(cells[3], ", ")) {
				rights[fmt.Sprintf("%s in %s: %s", who, cells[1], right)] = true
			}
		}
	}
	return rights
}

func TestCredentialsCanDoOnlyWhatTheManualLists(t *testing.T) {
	w := newWorkspace(t, "rights")
	values := w.tokenValues("join", "{}")
	own, other := w.newSite(values, "id-1").start(), w.newSite(values, "id-2").start()
	places := map[string]string{
		"its cluster's namespace": own.awaitReady().Status.Namespace, "another cluster's namespace": other.awaitReady().Status.Namespace,
		"its own namespace": w.namespace, "the registration namespace": v1alpha1.RegistrationNamespace,
		"Fleet's namespace": v1alpha1.SystemNamespace, "any namespace": metav1.NamespaceDefault,
	}
	own.stop()
	granted := map[string]bool{}
	for who, token := range map[string]string{"token": values.Token, "agent": own.state.Credential.Token} {
		for place, namespace := range places {
			for _, right := range w.rights(token, namespace) {
				granted[fmt.Sprintf("%s in %s: %s", who, place, right)] = true
			}
		}
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(documentedRights(w))), slices.Sorted(maps.Keys(granted))); diff != "" || len(granted) == 0 {
		t.Errorf("(-docs/clusters.md +granted):\n%s", diff)
	}
}

func TestDeletingLeavesNothingBehindOnTheHub(t *testing.T) {
	t.Parallel()
	for _, what := range []string{"objects", "namespace"} {
		t.Run(what, func(t *testing.T) {
			w := newWorkspace(t, "gone-"+what)
			token := w.token("join", "{}")
			joined := w.join(token, w.ask(token, "id-1", nil))
			uncollected := w.ask(token, "id-2", nil)
			home := string(w.collect(token, uncollected, protocol.GrantTokenKey)[protocol.GrantNamespaceKey])
			w.kubeconfig("edge", "", "")
			w.apply("Cluster", "edge", "spec: {kubeConfigSecret: edge, agentNamespace: agent-"+what+"}")
			await(w, w.key("edge"), importState, "Imported")

			if what == "namespace" {
				must.OK(w, admin.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}}))
				w.awaitGone(client.ObjectKey{Name: w.namespace}, &corev1.Namespace{})
			} else {
				must.OK(w, admin.DeleteAllOf(t.Context(), &v1alpha1.Cluster{}, client.InNamespace(w.namespace)))
				must.OK(w, admin.Delete(t.Context(), &v1alpha1.ClusterRegistrationToken{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "join"}}))
			}
			w.awaitGone(client.ObjectKey{Name: joined.home}, &corev1.Namespace{})
			w.awaitGone(client.ObjectKey{Name: home}, &corev1.Namespace{})
			w.awaitGone(client.ObjectKey{Namespace: v1alpha1.RegistrationNamespace, Name: protocol.GrantSecretName(&uncollected.Spec, w.namespace)}, &corev1.Secret{})
			wait.For(t, "all else to go", w.checkEmpty)
		})
	}
}

func (w workspace) checkEmpty() error {
	here, ours := client.InNamespace(w.namespace), client.HasLabels{v1alpha1.ManagedLabel}
	var clusters v1alpha1.ClusterList
	var tokens v1alpha1.ClusterRegistrationTokenList
	var requests v1alpha1.ClusterRegistrationList
	var accounts corev1.ServiceAccountList
	var secrets corev1.SecretList
	var bindings rbacv1.RoleBindingList
	for _, list := range []client.ObjectList{&clusters, &tokens, &requests} {
		must.OK(w, admin.List(w.Context(), list, here))
	}
	must.OK(w, admin.List(w.Context(), &accounts, here, ours))
	must.OK(w, admin.List(w.Context(), &secrets, here, ours))
	must.OK(w, admin.List(w.Context(), &bindings, ours))
	bindings.Items = slices.DeleteFunc(bindings.Items, func(b rbacv1.RoleBinding) bool { return b.Subjects[0].Namespace != w.namespace })
	counts := []int{len(clusters.Items), len(tokens.Items), len(requests.Items), len(accounts.Items), len(secrets.Items), len(bindings.Items)}
	if slices.Max(counts) > 0 {
		return fmt.Errorf("there are %v Clusters, tokens, registrations, accounts, Secrets and bindings", counts)
	}
	return nil
}
