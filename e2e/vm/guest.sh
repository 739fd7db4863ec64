#!/bin/bash
# guest.sh SHELL_TEXT: runs it as root in the guest. Only that guest has this run's host key.
. "$(dirname "$0")/lib.sh"
exec ssh -F /dev/null -i "$WORK/pki/ssh" -o BatchMode=yes -o LogLevel=ERROR -o ConnectTimeout=60 -o ServerAliveInterval=20 \
  -o StrictHostKeyChecking=yes -o UserKnownHostsFile="$WORK/pki/known_hosts" -o GlobalKnownHostsFile=/dev/null \
  -o KexAlgorithms=curve25519-sha256 "root@$NODE_IP" "$@"
