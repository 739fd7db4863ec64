# Keys that kured's chart never read, of the kinds that its users' files have.
controller:
  nodeSelector: {kubernetes.io/os: linux}
serviceMonitor: {create: true}
autolock: {enabled: false}
startTime: "3:00"
image: {registry: example.com}
metrics: {enabled: true}
serviceAccount: {annotations: {owner: ops}}
prometheusRule: {enabled: true}
configuration:
  message-template-uncordon: "back: %s"
  force_reboot: true
  lockTTL: 5m
