apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: /etc/kubernetes/ca.crt}}
tlsCertFile: /etc/kubernetes/kubelet.crt
tlsPrivateKeyFile: /etc/kubernetes/kubelet.key
cgroupDriver: systemd
makeIPTablesUtilChains: false
runtimeRequestTimeout: 10m
localStorageCapacityIsolation: false
evictionHard: {memory.available: "0%"}
# Graceful node shutdown.
shutdownGracePeriod: 180s
shutdownGracePeriodCriticalPods: 60s
