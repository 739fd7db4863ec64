#!/bin/bash
# PID 1 of the outer namespaces: bridge, registry, control plane, node supervisors.
. "$(dirname "$0")/../lib.sh"
require_new_pid1
pki=$WORK/pki

hostname control-plane
mount -n -t tmpfs tmpfs /run
mount_sys ""
protect_proc ""
mkdir -p /var/lib/containers
mount --bind "$WORK/containers" /var/lib/containers # buildah's storage and caches
printf '[network]\nnetwork_config_dir = "/run/cni"\n' >/run/containers.conf # or buildah writes to /etc/cni

# No interface leads out of this network namespace, and it has no default route.
ip link set lo up
ip link add br0 address 02:00:00:00:00:01 type bridge
ip addr add "$API_IP/24" dev br0
ip link set br0 up
echo 0 >/proc/sys/net/bridge/bridge-nf-call-iptables
for i in $(seq "$NODES"); do ip route add "$(pod_cidr "$i")" via "$(node_ip "$i")"; done
readlink /proc/self/ns/pid >/run/cluster-pidns

start() { local name=$1; shift; env -i PATH="$PATH" GOGC=400 "$@" >>"$WORK/logs/$name.log" 2>&1 & }

"$HERE/registry.sh" start
start etcd etcd --data-dir "$WORK/etcd" --logger zap --unsafe-no-fsync \
  --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379

# The control plane has no kube-proxy, so it reaches webhooks by their endpoints.
start apiserver kube-apiserver --etcd-servers=http://127.0.0.1:2379 \
  --bind-address="$API_IP" --advertise-address="$API_IP" --service-cluster-ip-range="$SERVICE_CIDR" \
  --tls-cert-file="$pki/apiserver.crt" --tls-private-key-file="$pki/apiserver.key" \
  --client-ca-file="$pki/ca.crt" --authorization-mode=Node,RBAC \
  --enable-admission-plugins=NodeRestriction --allow-privileged \
  --service-account-issuer=https://kubernetes.default.svc \
  --service-account-key-file="$pki/sa.key" --service-account-signing-key-file="$pki/sa.key" \
  --kubelet-client-certificate="$pki/admin.crt" --kubelet-client-key="$pki/admin.key" \
  --kubelet-certificate-authority="$pki/ca.crt" --kubelet-preferred-address-types=InternalIP \
  --enable-aggregator-routing --enable-priority-and-fairness=false --profiling=false
wait_for 240 api /readyz

start controller-manager kube-controller-manager --kubeconfig="$pki/controller-manager.kubeconfig" \
  --leader-elect=false --secure-port=0 --use-service-account-credentials \
  --root-ca-file="$pki/ca.crt" --service-account-private-key-file="$pki/sa.key" \
  --flex-volume-plugin-dir=/run/flexvolume --node-monitor-grace-period="$NODE_GRACE"
start scheduler kube-scheduler --kubeconfig="$pki/scheduler.kubeconfig" --leader-elect=false --secure-port=0

for i in $(seq "$NODES"); do "$HERE/parts/node-supervisor.sh" "$i" >>"$WORK/logs/node$i.log" 2>&1 & done
while :; do wait || true; sleep 1; done
