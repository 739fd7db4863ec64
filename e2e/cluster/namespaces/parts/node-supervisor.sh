#!/bin/bash
# node-supervisor.sh INDEX: the node's power supply. Boots it again whenever its
# PID 1 exits, unless and for as long as $WORK/nodes/NODE/hold exists.
. "$(dirname "$0")/../lib.sh"
require_inside
i=$1 node=node$1

plug_in() {
  local j
  ip netns add "$node"
  # A fixed MAC address keeps the neighbours' ARP entries valid across reboots.
  ip link add "$node" type veth peer name eth0 address "$(printf '02:00:00:00:01:%02x' "$i")" netns "$node"
  ip link set "$node" master br0 up
  {
    echo "link set lo up"
    echo "link set eth0 up"
    echo "addr add $(node_ip "$i")/24 dev eth0"
    echo "route add default via $API_IP" # Service addresses need some route
    for j in $(seq "$NODES"); do
      ((j == i)) || echo "route add $(pod_cidr "$j") via $(node_ip "$j")"
    done
  } | ip -n "$node" -batch -
}

while :; do
  while [[ -e $WORK/nodes/$node/hold ]]; do sleep 0.2; done
  plug_in
  for c in "${CONTROLLERS[@]}"; do make_cgroup "/sys/fs/cgroup/$c/$node"; done
  echo "$(date +%T.%3N) power on"
  (
    for c in "${CONTROLLERS[@]}"; do echo "$BASHPID" >"/sys/fs/cgroup/$c/$node/cgroup.procs"; done
    # The time namespace makes the node's uptime start again from zero.
    exec nsenter --net="/run/netns/$node" \
      unshare --pid --mount --uts --ipc --cgroup --time --boottime "-$(cut -d. -f1 /proc/uptime)" \
      --propagation private --mount-proc --kill-child "$HERE/parts/node-boot.sh" "$node"
  ) &
  echo $! >"/run/$node.pid"
  status=0; wait $! || status=$?
  echo "$(date +%T.%3N) power off, status $status"
  rm "/run/$node.pid"
  ip link del "$node" # the kernel frees a namespace's devices late; don't wait for it
  ip netns del "$node"
  for c in "${CONTROLLERS[@]}"; do wait_for 30 remove_cgroup "/sys/fs/cgroup/$c/$node"; done
  sleep 1
done
