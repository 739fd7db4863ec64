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
{{- fail (printf "gracefulDrain.%s: %q is not a duration between 1s and 10m" (first .) $text) -}}
{{- end -}}
{{ $text }}
{{- end -}}
