# Every key that kured's chart reads, in the shapes that it takes, empty ones included.
image: {repository: noderota, tag: "", pullPolicy: Always, pullSecrets: [{name: pull}]}
nameOverride: ""
fullnameOverride: ""
revisionHistoryLimit: 3
updateStrategy: RollingUpdate
maxUnavailable: 25%
podAnnotations:
  container.apparmor.security.beta.kubernetes.io/kured: unconfined
  prometheus.io/scrape: true
dsAnnotations: {owner: platform}
extraArgs: {drain-timeout: 20m, annotate-nodes: null}
extraEnvVars:
  - {name: RETRIES, value: 3}
configuration:
  useRebootSentinelHostPath: true
  metricsHost: ""
  metricsPort: 9180
  lockTtl: 0
  alertFilterRegexp: "^(Watchdog|RebootRequired)$"
  alertFiringOnly: true
  alertFilterMatchOnly: false
  blockingPodSelector: ["app=backup,stage in (copy, verify)", "!idle"]
  endTime: 5am
  lockAnnotation: ""
  period: 10m
  forceReboot: true
  drainGracePeriod: ""
  drainPodSelector: "app!=storage"
  drainDelay: 0
  drainTimeout: ""
  skipWaitForDeleteTimeout: "60"
  prometheusUrl: http://prometheus.example:9090
  rebootDays: [Mon, tuesday, 3, "th,fr"]
  rebootSentinel: /run/reboot-needed
  rebootSentinelCommand: ""
  rebootCommand: /bin/systemctl reboot
  rebootDelay: 30s
  rebootMethod: signal
  rebootSignal: 39
  slackChannel: ""
  slackHookUrl: ""
  slackUsername: "{{ .Release.Name }}-bot"
  notifyUrl: ""
  messageTemplateDrain: 'Leert: "%s" # jetzt'
  messageTemplateReboot: ""
  messageTemplateUncordon: ""
  startTime: "22:00"
  timeZone: America/New_York
  annotateNodes: false
  lockReleaseDelay: 0
  preferNoScheduleTaint: example.com/rebooting
  logFormat: json
  preRebootNodeLabels: [db=leaving]
  postRebootNodeLabels: []
  concurrency: 2
rbac: {create: true}
serviceAccount: {create: true, name: null, extraAnnotations: {example.com/role: reboots}}
podSecurityPolicy: {create: false}
containerSecurityContext:
  privileged: false
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {add: [CAP_KILL], drop: ["*"]}
resources: {}
hostNetwork: false
metrics: {create: true, namespace: monitoring, labels: {release: prometheus}, interval: 60s, scrapeTimeout: ""}
service: {create: true, port: 8080, annotations: {}, name: reboot-metrics, type: NodePort, nodePort: 30080}
livenessProbe: {httpGet: {path: /metrics, port: metrics, scheme: HTTP}, initialDelaySeconds: 10}
readinessProbe: {httpGet: {path: /metrics, port: metrics, scheme: HTTP}, initialDelaySeconds: 10}
podLabels: {tier: 1}
priorityClassName: ""
tolerations: [{operator: Exists}]
affinity: {}
nodeSelector: {kubernetes.io/os: linux}
volumeMounts: [{name: scratch, mountPath: /tmp}]
volumes: [{name: scratch, emptyDir: {}}]
initContainers: {}
