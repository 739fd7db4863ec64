#!/bin/bash
# registry.sh start|stop: switches the cluster's registry. Its images are kept.
. "$(dirname "$0")/lib.sh"
require_inside

answers() { curl -fsS "http://$REGISTRY/v2/"; }
is_gone() { ! answers; }

case ${1:-} in
  start)
    [[ ! -e /run/registry.pid ]] || exit 0
    cat >/run/registry.yaml <<YAML
version: 0.1
log: {level: warn}
storage: {filesystem: {rootdirectory: "$WORK/registry"}}
http: {addr: "$REGISTRY"}
YAML
    env -i PATH="$PATH" docker-registry serve /run/registry.yaml </dev/null >>"$WORK/logs/registry.log" 2>&1 &
    echo $! >/run/registry.pid
    wait_for 60 answers
    ;;
  stop)
    [[ -e /run/registry.pid ]] || exit 0
    kill -KILL "$(</run/registry.pid)"
    rm /run/registry.pid
    wait_for 60 is_gone
    ;;
  *) die "usage: registry.sh start|stop" ;;
esac
