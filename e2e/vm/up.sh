#!/bin/bash
# up.sh COMMAND...: PID 1 of the namespaces that run.sh makes. No interface leads out of them.
. "$(dirname "$0")/lib.sh"
[[ $$ == 1 && $(ip -oneline link show up) == "" && $(ip route) == "" ]] || die "start this with run.sh"

mount -t tmpfs -o mode=700 tmpfs "$WORK"
pki=$WORK/pki
export KUBECONFIG=$pki/admin.kubeconfig KUBECACHEDIR=$WORK/cache HELM_CACHE_HOME=$WORK/cache TMPDIR=$WORK/tmp
mkdir "$pki" "$TMPDIR"
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
"$VM/make-pki.sh"
"$VM/make-disk.sh"

ip -batch - <<IP
link set lo up
tuntap add tap0 mode tap
addr add $GATEWAY/24 dev tap0
addr add $API_IP/32 dev tap0
link set tap0 up
route add $POD_CIDR via $NODE_IP
IP

start() { "$@" </dev/null &>"$LOGS/$1.log" & }

# Software emulation, so that no KVM is needed. There is no boot loader: qemu loads the kernel at each reset.
start qemu-system-x86_64 -accel tcg -machine q35 -cpu Nehalem -smp 1 -m 2048 -nodefaults -display none \
  -serial "file:$LOGS/console.log" -serial "file:$LOGS/boots" -device virtio-rng-pci \
  -drive "file=$WORK/disk.raw,format=raw,if=virtio,cache=unsafe" \
  -netdev tap,id=n,ifname=tap0,script=no,downscript=no -device virtio-net-pci,netdev=n,romfile= \
  -kernel "$GUEST_ROOT"/boot/vmlinuz-* -initrd "$GUEST_ROOT"/boot/initrd.img-* \
  -append 'root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off no_timer_check quiet systemd.show_status=1'
start etcd --data-dir "$WORK/etcd" --logger zap
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --secure-port=443 \
  --bind-address=$API_IP --advertise-address=$API_IP --service-cluster-ip-range=$API_IP/16 \
  --tls-cert-file="$pki/apiserver.crt" --tls-private-key-file="$pki/apiserver.key" --client-ca-file="$pki/ca.crt" \
  --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction --allow-privileged \
  --service-account-issuer=https://kubernetes.default.svc --service-account-{,signing-}key-file="$pki/sa.key" \
  --kubelet-client-certificate="$pki/admin.crt" --kubelet-client-key="$pki/admin.key" \
  --kubelet-certificate-authority="$pki/ca.crt" --kubelet-preferred-address-types=InternalIP
wait_for 300 kubectl get --raw /readyz
start kube-controller-manager --kubeconfig="$pki/controller-manager.kubeconfig" \
  --leader-elect=false --secure-port=0 --use-service-account-credentials --root-ca-file="$pki/ca.crt" \
  --service-account-private-key-file="$pki/sa.key" --flex-volume-plugin-dir="$WORK/flexvolume"
start kube-scheduler --kubeconfig="$pki/scheduler.kubeconfig" --leader-elect=false --secure-port=0

mkdir -p "$WORK"/images/{busybox/bin,noderota}
cd "$WORK/images"
cp "$GUEST_ROOT/bin/busybox" busybox/bin/
for program in sh sleep cat; do ln -s busybox "busybox/bin/$program"; done
# It is the pods' pause image too.
printf 'FROM scratch\nCOPY bin /bin\nENV PATH=/bin\nCMD ["sh", "-c", "trap exit TERM; sleep 2147483647 & wait"]\n' >busybox/Dockerfile
cp "$VM"/../../bin/noderota{,-idle} noderota/
printf 'FROM scratch\nCOPY noderota noderota-idle /\nENTRYPOINT ["/noderota"]\n' >noderota/Dockerfile
cd "$OLDPWD"
wait_for 900 "$VM/guest.sh" systemctl is-active containerd
"$VM/push.sh" busybox:1 "$WORK/images/busybox"
"$VM/push.sh" noderota:e2e "$WORK/images/noderota"
wait_for 900 kubectl wait --for=condition=Ready node/vm1 --timeout=0s
log "vm1 is Ready, with $("$VM/guest.sh" 'systemctl --version | sed -n 1p')"

status=0
E2E_CLUSTER=vm "$@" || status=$?
((status == 0)) || "$VM/guest.sh" journalctl --no-pager &>"$LOGS/journal.log" || true
exit "$status"
