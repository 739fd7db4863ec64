package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// clusterFlags find the cluster as kubectl does, or by the pod's service account.
type clusterFlags struct {
	kubeconfig, context, namespace string
}

// cluster is a way to the API server.
type cluster struct {
	config *rest.Config
	client kubernetes.Interface
	// namespace comes from -n, else from the context or the pod.
	namespace string
}

func addClusterFlags(flags *pflag.FlagSet) *clusterFlags {
	f := &clusterFlags{}
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file; else KUBECONFIG, ~/.kube/config or the pod's service account")
	flags.StringVar(&f.context, "context", "", "kubeconfig context")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "namespace of named workloads; never that of the lock")
	return f
}

// connect sends no request.
func (f *clusterFlags) connect(process Process) (cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	for _, variable := range process.Env {
		if paths, ok := strings.CutPrefix(variable, clientcmd.RecommendedConfigPathEnvVar+"="); ok && paths != "" {
			rules.Precedence = filepath.SplitList(paths)
		}
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	overrides.Context.Namespace = f.namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if err != nil {
		return cluster{}, usageError(fmt.Errorf("--kubeconfig: %w", err))
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return cluster{}, usageError(fmt.Errorf("--namespace: %w", err))
	}
	// client-go's default of 5 requests a second would pace a drain of a full node.
	config.QPS, config.Burst = 100, 200
	config.UserAgent = "noderota"
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return cluster{}, usageError(fmt.Errorf("--kubeconfig: %w", err))
	}
	return cluster{config: config, client: client, namespace: namespace}, nil
}
