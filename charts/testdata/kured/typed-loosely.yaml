# Texts for numbers and switches, as Terraform and --set-string give them, and limits with no requests.
revisionHistoryLimit: "3"
hostNetwork: "true"
service: {create: "true", port: "9180"}
resources:
  limits: {cpu: 5m, memory: 64M}
extraEnvVars: [{name: OPENS, value: 3am}]
configuration:
  startTime: $(OPENS)
  concurrency: "2"
  rebootDays: mon,tue
