#!/bin/bash
# Writes $WORK/usr (programs, shared read-only) and each node's own disk.
. "$(dirname "$0")/../lib.sh"
usr=$WORK/usr

copy_libs() {
  { ldd "$@" 2>/dev/null || true; } | awk '$2 == "=>" && $3 ~ /^\// {print $3}' | sort -u |
    xargs -r cp -Lu -t "$usr/lib"
}

mkdir -p "$usr"/{bin,lib,cni}
for p in busybox containerd containerd-shim-runc-v2 ctr runc nft xtables-nft-multi \
  mount umount kubelet kube-proxy; do
  path=$(command -v "$p") || die "$p is not installed"
  # A link saves the copy, and shares the page cache with the last cluster.
  ln -L "$path" "$usr/bin/$p" 2>/dev/null || cp -L "$path" "$usr/bin/$p"
done
cp "$CNI_BIN"/{bridge,host-local,loopback,portmap} "$usr/cni/"
cp -a /usr/lib/*/xtables "$usr/lib/"
cp -L /lib*/ld-linux*.so.* "$usr/lib/"
copy_libs "$usr"/bin/* "$usr"/cni/* "$usr"/lib/xtables/*
ln -s . "$usr/lib/$(uname -m)-linux-gnu"
for p in iptables{,-save,-restore} ip6tables{,-save,-restore}; do ln -s xtables-nft-multi "$usr/bin/$p"; done
install "$HERE"/node/{init,systemctl,container-hook} "$usr/bin/"
for p in $(busybox --list); do [[ -e $usr/bin/$p ]] || ln -s busybox "$usr/bin/$p"; done

# containerd's default container spec, plus our hook.
spec=$(ctr oci spec | jq 'del(.process.rlimits) |
  .hooks.createContainer = [{path: "/usr/bin/container-hook", args: ["container-hook"]}]')

for i in $(seq "$NODES"); do
  root=$WORK/nodes/node$i/root
  mkdir -p "$root"/{usr,proc,sys,dev,run,tmp,var/{lib,log},etc/{kubernetes,cni/net.d,containerd/certs.d/registry.test}}
  cd "$root" || exit
  ln -s usr/bin bin; ln -s usr/bin sbin; ln -s usr/lib lib; ln -s usr/lib lib64; ln -s ../run var/run

  echo 'root:x:0:0::/:/bin/sh' >etc/passwd
  echo 'root:x:0:' >etc/group
  echo "127.0.0.1 localhost" >etc/hosts
  echo 'PRETTY_NAME="e2e namespace node"' >etc/os-release
  : >etc/resolv.conf # there is no DNS
  printf 'tcp 6 TCP\nudp 17 UDP\nsctp 132 SCTP\n' >etc/protocols
  tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
  cp "$WORK"/pki/{ca.crt,kube-proxy.kubeconfig} etc/kubernetes/
  for ext in crt key kubeconfig; do cp "$WORK/pki/node$i.$ext" "etc/kubernetes/kubelet.$ext"; done

  echo "$spec" >etc/containerd/base-spec.json
  # containerd 1.6 ignores a hosts.toml that has no [host] table.
  printf 'server = "%s"\n[host."%s"]\n' "http://$REGISTRY"{,} >etc/containerd/certs.d/registry.test/hosts.toml
  cat >etc/containerd/config.toml <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "registry.test/pause:1"
  restrict_oom_score_adj = true # lowering the score needs CAP_SYS_RESOURCE
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/cni"
  [plugins."io.containerd.grpc.v1.cri".registry]
    config_path = "/etc/containerd/certs.d"
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    base_runtime_spec = "/etc/containerd/base-spec.json"
TOML

  # Leases live in /run, so that a reboot frees the pod addresses.
  cat >etc/cni/net.d/10-pods.conflist <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "subnet": "$(pod_cidr "$i")", "dataDir": "/run/cni-ipam"}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
JSON

  cat >etc/kubernetes/kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: /etc/kubernetes/ca.crt}}
tlsCertFile: /etc/kubernetes/kubelet.crt
tlsPrivateKeyFile: /etc/kubernetes/kubelet.key
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true # check sysctls, never write them; node-boot.sh fakes the values
oomScoreAdj: 0
evictionHard: {memory.available: "0%", nodefs.available: "0%", imagefs.available: "0%"}
imageGCHighThresholdPercent: 100 # the disk is the host's and may be quite full
nodeLeaseDurationSeconds: 20
nodeStatusUpdateFrequency: 2s # the default can add 10s of NotReady to a reboot
nodeStatusReportFrequency: 5m
localStorageCapacityIsolation: false
# Containers restart with every reboot, and tests reboot often.
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 2s}
volumePluginDir: /var/lib/kubelet-plugins # /usr is read-only
YAML
  echo "--node-ip=$(node_ip "$i") --housekeeping-interval=60s" >etc/kubernetes/kubelet.flags

  cat >etc/kubernetes/kube-proxy.yaml <<YAML
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: /etc/kubernetes/kube-proxy.kubeconfig}
mode: nftables
clusterCIDR: $CLUSTER_CIDR
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s} # 0: leave as is
YAML
done
