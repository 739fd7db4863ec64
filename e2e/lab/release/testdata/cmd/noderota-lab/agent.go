package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/noderota/noderota/internal/agent"
	"github.com/noderota/noderota/internal/config"
	"github.com/noderota/noderota/internal/host"
)

// runAgent is started by e2e/lab/fleet, which sets the variables and passes the metrics listener as file 3.
func runAgent(ctx context.Context, args []string) error {
	settings, err := config.ParseAgent(args, nil)
	if err != nil {
		return err
	}
	cluster, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	cluster.UserAgent, cluster.QPS, cluster.Burst = os.Getenv("LAB_USER_AGENT"), 100, 200
	cluster.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(cluster)
	if err != nil {
		return err
	}
	listener, err := net.FileListener(os.NewFile(3, "metrics"))
	if err != nil {
		return err
	}
	log := logrus.New()
	log.SetOutput(os.Stdout)
	return agent.Run(ctx, agent.Options{
		Config: settings, Client: client, Host: simulatedHost(os.Getenv("LAB_HOST")), Listener: listener,
		Log: log.WithFields(logrus.Fields{"agent": settings.NodeID, "released": true}),
	})
}

// simulatedHost is the URL at which the test answers for the host.
type simulatedHost string

func ask[T any](h simulatedHost, path string) (answer T, err error) {
	response, err := http.Post(string(h)+path, "", nil)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&answer)
		return answer, err
	case http.StatusForbidden:
		return answer, fmt.Errorf("%w by the simulated host", host.ErrRefused)
	}
	return answer, errors.New(response.Status)
}

func (h simulatedHost) Boot() (host.Boot, error) { return ask[host.Boot](h, "/boot") }

func (h simulatedHost) RebootRequired(context.Context) (bool, error) { return ask[bool](h, "/due") }

func (h simulatedHost) WatchSentinel(ctx context.Context, changed func()) {
	go func() {
		for ctx.Err() == nil {
			if _, err := ask[bool](h, "/next-change"); err != nil {
				return
			}
			changed()
		}
	}()
}

func (h simulatedHost) Reboot(context.Context) error {
	_, err := ask[bool](h, "/reboot")
	return err
}
