#!/bin/bash
# power.sh NODE on|off: shuts a node down and keeps it off, or lets it boot again.
. "$(dirname "$0")/lib.sh"
require_inside

node=${1:-}
[[ -n $node && -d $WORK/nodes/$node ]] || die "usage: power.sh NODE on|off"
case ${2:-} in
  on)
    rm -f "$WORK/nodes/$node/hold"
    wait_for 120 "$HERE/node-exec.sh" "$node" true
    ;;
  off)
    touch "$WORK/nodes/$node/hold"
    # The shutdown's SIGTERM can reach the command that asked for it.
    [[ ! -e /run/$node.pid ]] || "$HERE/node-exec.sh" "$node" systemctl reboot || (($? == 143))
    wait_for 120 test ! -e "/run/$node.pid"
    ;;
  *) die "usage: power.sh NODE on|off" ;;
esac
