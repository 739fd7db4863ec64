package labtest

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/lab"
)

// trustedSerial is that of the replica's certificate. It fails unless the configuration vouches for it.
func (r *webhookReplica) trustedSerial() (string, error) {
	// The bundle is read second, since a certificate enters it before it is served.
	connection, err := tls.Dial("tcp", r.address, &tls.Config{InsecureSkipVerify: true})
	if err != nil {
		return "", err
	}
	defer connection.Close()
	leaf := connection.ConnectionState().PeerCertificates[0]
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.rig.configuration().Webhooks[0].ClientConfig.CABundle)
	_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "127.0.0.1", CurrentTime: leaf.NotAfter})
	return leaf.SerialNumber.String(), err
}

func TestReplicasThatStartTogetherRotateTheirCertificates(t *testing.T) {
	t.Parallel()
	w := newLab(t).newWebhookRig(time.Minute)
	w.settings.CertificateLifetime = 8 * time.Second
	replicas := w.startReplicas(4)
	serials := map[*webhookReplica]map[string]bool{}
	w.eventually("each replica has served a second certificate", func() bool {
		done := true
		for _, replica := range replicas {
			serial, err := replica.trustedSerial()
			w.must(err)
			if serials[replica] == nil {
				serials[replica] = map[string]bool{}
			}
			serials[replica][serial] = true
			done = done && len(serials[replica]) > 1
		}
		return done
	})
	if count := strings.Count(string(w.configuration().Webhooks[0].ClientConfig.CABundle), "BEGIN"); count > 2*len(replicas) {
		t.Errorf("the bundle has grown to %d certificates", count)
	}
}

func TestBundleSurvivesASyncAndIsMendedAfterAReplace(t *testing.T) {
	t.Parallel()
	w := newLab(t).newWebhookRig(time.Minute)
	replica := w.startReplicas(1)[0]
	before := w.configuration()
	_, err := w.Apply(w.ctx, w.chart)
	w.must(err)
	after := w.configuration()
	if after.Generation != before.Generation {
		t.Errorf("applying the chart again changed %v to %v", before.Webhooks, after.Webhooks)
	}

	for i := range after.Webhooks {
		after.Webhooks[i].ClientConfig.CABundle = nil
	}
	_, err = w.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Update(w.ctx, after, metav1.UpdateOptions{})
	w.must(err)
	w.eventuallyOK(func() error { _, err := replica.trustedSerial(); return err })
}

func TestReplicaIsReadyOnlyOnceTheAPIServerReachesIt(t *testing.T) {
	t.Parallel()
	w := newLab(t, "a").newWebhookRig(time.Minute)
	pod := &w.createExposed("web", 1, lab.Pod("web", "a"))[0]
	replica := w.launchReplica()
	w.eventually("the replica says why it is not ready", func() bool { return strings.Contains(replica.get("/readyz"), "firewall") })

	w.probeService.add(replica.address)
	replica.awaitReady()
	w.expectIsolation(pod)
}
