{{/* The name of the policy's ConfigMap, or nothing if the agents have no policy. */}}
{{- define "noderota.policyName" -}}
{{- include "noderota.setting" (list . "policy") -}}
{{- end -}}
