{{- if and .Values.prepuller.enabled .Values.prepuller.images }}
{{- $name := printf "%s-prepuller" (include "noderota.fullname" .) }}
{{- $class := .Values.prepuller.priorityClassName | default (printf "%s.%s" $name .Release.Namespace) }}
{{- $puller := dict "root" . "component" "prepuller" "priorityClass" $class }}
{{- if not .Values.prepuller.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $class }}
  labels:
    {{- include "noderota.prepullerLabels" $puller | nindent 4 }}
description: The image pre-puller gives way to every workload.
value: -100
preemptionPolicy: Never
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "noderota.prepullerLabels" $puller | nindent 4 }}
  {{- with include "noderota.recount" . }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
spec:
  revisionHistoryLimit: 2
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ .Values.prepuller.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "noderota.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: prepuller
  template:
    {{- include "noderota.prepullerPod" $puller | nindent 4 }}
{{- end }}
