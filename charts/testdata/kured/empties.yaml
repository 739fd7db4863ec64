# To kured's chart, any empty value is one that is not set.
extraArgs: []
extraEnvVars: {}
podAnnotations: []
podLabels: ""
tolerations: {}
affinity: []
volumes: {}
volumeMounts:
initContainers: {}
image: {pullSecrets: {}}
configuration:
  concurrency: 0
  period: 0
  rebootSignal: 0
  notifyUrl: false
  drainTimeout: false
  rebootDays: {}
  blockingPodSelector: ""
  timeZone:
