package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	servingCert = "serving.crt"
	servingKey  = "serving.key"
	signingKey  = "signing.key"
	tokenFile   = "tokens.csv"

	// Each controller costs watches at the start, so those that need a cloud or a disk are left out.
	controllers = "deployment,replicaset,statefulset,daemonset,job,ttl-after-finished,disruption,endpoint,endpointslice," +
		"garbagecollector,namespace,nodelifecycle,taint-eviction-controller,podgc,serviceaccount,resourcequota," +
		"root-ca-cert-publisher,clusterrole-aggregation,persistentvolume-binder,pvc-protection,pv-protection"
)

type controlPlane struct {
	dir                      string
	programs                 programs
	etcdURL, peerURL, apiURL string
	apiPort                  string
	admin                    *rest.Config
	client                   kubernetes.Interface

	etcd, apiServer, controllerManager, scheduler *Process
}

func newControlPlane(dir string, programs programs) (_ *controlPlane, err error) {
	var addresses [3]string
	for i := range addresses {
		if addresses[i], err = ReserveAddress(); err != nil {
			return nil, err
		}
	}
	c := &controlPlane{
		dir: dir, programs: programs,
		etcdURL: "http://" + addresses[0], peerURL: "http://" + addresses[1], apiURL: "https://" + addresses[2],
	}
	if _, c.apiPort, err = net.SplitHostPort(addresses[2]); err != nil {
		return nil, err
	}
	if c.admin, err = c.writeSecrets(); err != nil {
		return nil, err
	}
	c.client, err = newClient(c.admin)
	return c, err
}

func (c *controlPlane) writeSecrets() (admin *rest.Config, err error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return nil, err
	}
	signer, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	token := rand.Text()
	write := func(name string, content []byte) error { return os.WriteFile(c.path(name), content, 0o600) }
	err = errors.Join(write(servingCert, certificate), write(servingKey, key), write(signingKey, signer),
		write(tokenFile, []byte(token+",admin,admin,system:masters\n")))
	return &rest.Config{
		Host: c.apiURL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		QPS: -1, DisableCompression: true, WarningHandler: rest.NoWarnings{},
	}, err
}

func (c *controlPlane) path(name string) string { return filepath.Join(c.dir, name) }

func (c *controlPlane) run(program string, args ...string) (*Process, error) {
	command := exec.Command(program, args...)
	// Memory is cheaper than the CPU that collecting it takes. No proxy or ETCD_* setting is inherited.
	command.Env = []string{"GOGC=300", "GOMEMLIMIT=4GiB", "ETCD_UNSUPPORTED_ARCH=arm64"}
	return StartProcess(command, c.path(filepath.Base(program)+".log"))
}

func (c *controlPlane) startAPI(ctx context.Context) (err error) {
	c.etcd, err = c.run(c.programs.etcd, "--data-dir="+c.path("etcd"), "--unsafe-no-fsync",
		"--heartbeat-interval=50", "--election-timeout=250", "--quota-backend-bytes=4000000000",
		"--listen-client-urls="+c.etcdURL, "--advertise-client-urls="+c.etcdURL, "--listen-peer-urls="+c.peerURL,
		"--initial-advertise-peer-urls="+c.peerURL, "--initial-cluster=default="+c.peerURL)
	if err != nil {
		return err
	}
	err = c.etcd.Until(ctx, func(context.Context) error {
		connection, err := net.Dial("tcp", strings.TrimPrefix(c.etcdURL, "http://"))
		if err != nil {
			return err
		}
		return connection.Close()
	})
	if err != nil {
		return err
	}
	c.apiServer, err = c.run(c.programs.apiServer, "--etcd-servers="+c.etcdURL,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+c.apiPort,
		"--tls-cert-file="+c.path(servingCert), "--tls-private-key-file="+c.path(servingKey),
		"--token-auth-file="+c.path(tokenFile), "--authorization-mode=RBAC",
		"--service-account-issuer="+c.apiURL, "--service-account-key-file="+c.path(signingKey),
		"--service-account-signing-key-file="+c.path(signingKey),
		// A call to a webhook's Service then stays on this machine.
		"--service-cluster-ip-range=127.96.0.0/16", "--endpoint-reconciler-type=none",
		// Simulated nodes register Ready.
		"--disable-admission-plugins=TaintNodesByCondition",
		// As on OpenShift. It only refuses more, so what works with it works without.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--allow-privileged", "--enable-priority-and-fairness=false", "--profiling=false")
	if err != nil {
		return err
	}
	return c.apiServer.Until(ctx, func(ctx context.Context) error {
		if err := c.client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		_, err := c.client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
		return err
	})
}

func (c *controlPlane) startControllers(ctx context.Context, kubeconfig string) (err error) {
	common := []string{"--kubeconfig=" + kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=2000"}
	if c.scheduler, err = c.run(c.programs.scheduler, common...); err != nil {
		return err
	}
	c.controllerManager, err = c.run(c.programs.controllerManager, append(common, "--controllers="+controllers,
		"--root-ca-file="+c.path(servingCert), "--node-monitor-period=500ms",
		// The lab marks a node that is down itself, so that a starved heartbeat cannot.
		"--node-monitor-grace-period=10m", "--node-startup-grace-period=10m")...)
	if err != nil {
		return err
	}
	return c.controllerManager.Until(ctx, func(ctx context.Context) error {
		_, err := c.client.CoreV1().ServiceAccounts(corev1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (c *controlPlane) stop() {
	c.scheduler.Kill()
	c.controllerManager.Kill()
	c.apiServer.Kill()
	c.etcd.Kill()
}
