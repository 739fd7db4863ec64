{{- define "noderota.gracefulDrain.name" -}}
{{ include "noderota.fullname" . }}-graceful-drain
{{- end -}}

{{- define "noderota.gracefulDrain.selector" -}}
{{ include "noderota.selectorLabels" . }}
app.kubernetes.io/component: graceful-drain
{{- end -}}

{{- define "noderota.gracefulDrain.labels" -}}
{{ include "noderota.labels" . }}
app.kubernetes.io/component: graceful-drain
{{- end -}}

{{- define "noderota.gracefulDrain.metadata" -}}
name: {{ include "noderota.gracefulDrain.name" . }}
namespace: {{ .Release.Namespace }}
labels:
  {{- include "noderota.gracefulDrain.labels" . | nindent 2 }}
{{- end -}}

{{/* Takes (list NAME VALUE). Fails unless the value is from 1s to 10m, which a pattern cannot tell. */}}
{{- define "noderota.gracefulDrain.span" -}}
{{- $text := include "noderota.text" (last .) | nospace | lower -}}
{{- $seconds := toDate "2006" "2000" | dateModify $text | unixEpoch | int64 | add (mul -1 (toDate "2006" "2000" | unixEpoch | int64)) -}}
{{- if or (lt $seconds 1) (gt $seconds 600) -}}
{{- fail (printf "gracefulDrain.%s must be a duration from 1s to 10m, such as 90s. It has %q." (first .) $text) -}}
{{- end -}}
{{ $text }}
{{- end -}}

{{/* {webhook, metrics} as YAML. On the host's network, 10250 is the kubelet's, and 8080 is often taken. */}}
{{- define "noderota.gracefulDrain.ports" -}}
{{- with .Values.gracefulDrain -}}
{{- $onHost := .hostNetwork | default false -}}
{{- $ports := dict "webhook" (.port | default (ternary 10271 10250 $onHost) | toString | trim | int) "metrics" (.metricsPort | default (ternary 10272 8080 $onHost) | toString | trim | int) -}}
{{- if eq $ports.webhook $ports.metrics -}}
{{- fail (printf "gracefulDrain.port and gracefulDrain.metricsPort are both %d. They must differ, such as 10271 and 10272." $ports.webhook) -}}
{{- end -}}
{{- if and $onHost (has 10250 (values $ports)) -}}
{{- fail "With gracefulDrain.hostNetwork, 10250 is the kubelet's port. Give gracefulDrain.port and gracefulDrain.metricsPort others, such as 10271 and 10272." -}}
{{- end -}}
{{- toYaml $ports -}}
{{- end -}}
{{- end -}}
