package labtest

import (
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
)

func TestPlanAndDrainNeedNoMoreThanTheDocumentedRights(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	l.deployOn("a", lab.Deployment("web", 1))
	l.startAgents()
	l.create(
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "beyond-the-agent"}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"persistentvolumes", "resourcequotas"}, Verbs: []string{"list"}},
		}},
	)
	ci := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "ci"}}
	for _, role := range []string{"noderota", "beyond-the-agent"} {
		l.create(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "ci-" + role}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: ci})
	}
	l.create(&rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "ci"}, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "noderota"}, Subjects: ci})
	l.eventually("the last binding is in effect", func() bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: "ci", ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: "kube-system", Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Name: "noderota",
		}}}
		review, err := l.Client.AuthorizationV1().SubjectAccessReviews().Create(l.ctx, review, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed
	})
	for _, command := range []string{"plan --all", "plan --retire a", "drain a --timeout 1m"} {
		if output := l.expectCLI(0, command+" --as ci").output(); strings.Contains(output, "forbidden") {
			t.Errorf("%s:\n%s", command, output)
		}
	}
}

func TestTheViewerRoleShowsATeamItsOwnPodsAndNoOthers(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c")
	r := l.installAgents(fleet.Options{Manifest: l.chartManifest(`{configuration: {blockingPodSelector: [app=payroll], canarySoak: "0"}, pools: [{name: all, selector: kubernetes.io/hostname}]}`)})
	r.addAgents()
	r.makeDue("c")
	r.awaitRebooted("c")
	ours, team := lab.Pod("cart", "a"), rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "shop-team"}
	ours.Namespace = "shop"
	bind := func(namespace, kind, role string) *rbacv1.RoleBinding {
		return &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "team"}, RoleRef: rbacv1.RoleRef{Kind: kind, Name: role}, Subjects: []rbacv1.Subject{team}}
	}
	r.create(
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, bind("shop", "ClusterRole", "view"), bind("kube-system", "Role", "noderota-viewer"),
		&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "team"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "noderota-viewer"}, Subjects: []rbacv1.Subject{team}},
	)
	r.eventuallyOK(func() error { return r.Create(r.ctx, ours) })
	r.placePod("payroll", "a")
	r.makeDue("a")
	r.awaitExplained("a", "blocking-pod", "default/payroll")

	const as = " --as dev --as-group shop-team"
	for _, format := range []string{"text", "json"} {
		if output := r.expectCLI(0, "plan -n shop --pods -o "+format+as, "cart", "moves", "blocking-pod").output(); strings.Contains(output, "payroll") || strings.Contains(output, "warning") {
			t.Errorf("the team sees:\n%s", output)
		}
	}
	r.expectCLI(1, "plan -n default --pods"+as, "forbidden")
	r.expectCLI(1, "pause --reason mine"+as, "forbidden")
}
