{{- with .Values.prometheusRule }}
{{- if .create }}
{{- $group := first ($.Files.Get "files/rules.yaml" | fromYaml).groups -}}
{{- $names := list -}}
{{- $rules := list -}}
{{- range $group.rules -}}
{{- $names = append $names .alert -}}
{{- if not (has .alert ($.Values.prometheusRule.disabled | default list)) -}}
{{- $added := include "noderota.stringMap" $.Values.prometheusRule.alertLabels | fromYaml -}}
{{- $rules = append $rules (set . "labels" (merge $added .labels)) -}}
{{- end -}}
{{- end -}}
{{- range .disabled -}}
{{- if not (has . $names) }}{{ fail (printf "prometheusRule.disabled: no alert is named %q; there are %s" . (join ", " $names)) }}{{ end -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "noderota.fullname" $ }}
  namespace: {{ .namespace | default $.Release.Namespace }}
  labels:
    {{- include "noderota.labelsWith" (list $ .labels) | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}
