{{- define "noderota.agentSelector" -}}
{{ include "noderota.selectorLabels" . }}
app.kubernetes.io/component: agent
{{- end -}}

{{- define "noderota.agentLabels" -}}
{{ include "noderota.labels" . }}
app.kubernetes.io/component: agent
{{- end -}}

{{- define "noderota.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "noderota.fullname" .) "default") -}}
{{- end -}}

{{/* Not empty if the agent has to enter the host's mount namespace. */}}
{{- define "noderota.runsHostCommands" -}}
{{- $signals := eq (include "noderota.setting" (list . "rebootMethod") | lower) "signal" -}}
{{- if or (not $signals) (include "noderota.setting" (list . "rebootSentinelCommand")) -}}yes{{- end -}}
{{- end -}}

{{/* The least that the reboot method needs, with containerSecurityContext laid over it. */}}
{{- define "noderota.agentContext" -}}
{{- $given := deepCopy (.Values.containerSecurityContext | default dict) -}}
{{- $context := dict "readOnlyRootFilesystem" true "runAsUser" 0 -}}
{{- $privileged := hasKey $given "privileged" | ternary $given.privileged (not (empty (include "noderota.runsHostCommands" .))) -}}
{{- $_ := set $context "privileged" $privileged -}}
{{- if and (not $privileged) (not (include "noderota.runsHostCommands" .)) -}}
{{- $_ := set $context "allowPrivilegeEscalation" false -}}
{{- $_ := set $context "capabilities" (dict "drop" (list "ALL") "add" (list "KILL")) -}}
{{- $_ := set $context "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- /* The runtime's default AppArmor profile lets no signal out of the container. */ -}}
{{- $annotated := include "noderota.agentAnnotations" . | contains "container.apparmor.security.beta.kubernetes.io/agent" -}}
{{- if and (not $annotated) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) -}}
{{- $_ := set $context "appArmorProfile" (dict "type" "Unconfined") -}}
{{- end -}}
{{- end -}}
{{- /* kured's chart suggests CAP_KILL and '*', which runtimes do not know. */ -}}
{{- range $verb, $names := $given.capabilities -}}
{{- $known := list -}}
{{- range $names }}{{ $known = append $known (. | trimPrefix "CAP_" | replace "*" "ALL") }}{{ end -}}
{{- $_ := set $given.capabilities $verb $known -}}
{{- end -}}
{{- range $key, $value := $given }}{{ $_ := set $context $key $value }}{{ end -}}
{{- toYaml $context -}}
{{- end -}}

{{- define "noderota.agentAnnotations" -}}
{{- $annotations := dict -}}
{{- range $key, $value := .Values.podAnnotations -}}
{{- /* The API server refuses a profile for a container that the pod does not have. */ -}}
{{- $_ := set $annotations (regexReplaceAll "^(container\\.[a-z.]+kubernetes\\.io)/kured$" $key "${1}/agent") $value -}}
{{- end -}}
{{- with include "noderota.inlineSecrets" . | fromYaml -}}
{{- $_ := set $annotations "noderota.io/secret-checksum" (toJson . | sha256sum) -}}
{{- end -}}
{{- include "noderota.stringMap" $annotations -}}
{{- end -}}

{{- define "noderota.agentEnv" -}}
- name: NODEROTA_NODE_ID
  valueFrom:
    fieldRef:
      fieldPath: spec.nodeName
{{- $sources := deepCopy (.Values.fromSecret | default dict) }}
{{- range $key, $secret := include "noderota.inlineSecrets" . | fromYaml }}
{{- $_ := set $sources $key (dict "name" (include "noderota.fullname" $) "key" $key) }}
{{- end }}
{{- range $key, $source := $sources }}
{{- if not (hasSuffix "File" $key) }}
- name: NODEROTA_{{ snakecase $key | upper }}
  valueFrom:
    secretKeyRef:
      name: {{ $source.name | quote }}
      key: {{ $source.key | quote }}
{{- end }}
{{- end }}
{{- range .Values.extraEnvVars }}
{{- $variable := deepCopy . }}
{{- if hasKey . "value" }}{{ $_ := set $variable "value" (include "noderota.text" .value) }}{{ end }}
{{ list $variable | toYaml }}
{{- end }}
{{- end -}}

{{/* {volumes, mounts} of the agent's pod, as YAML. */}}
{{- define "noderota.agentStorage" -}}
{{- $volumes := list -}}
{{- $mounts := list -}}
{{- with include "noderota.mountedSentinel" . -}}
{{- $volumes = append $volumes (dict "name" "sentinel" "hostPath" (dict "path" (dir .) "type" "Directory")) -}}
{{- $mounts = append $mounts (dict "name" "sentinel" "mountPath" "/sentinel" "readOnly" true) -}}
{{- end -}}
{{- $files := list -}}
{{- range $key, $source := .Values.fromSecret -}}
{{- if hasSuffix "File" $key -}}
{{- $files = append $files (dict "secret" (dict "name" $source.name "items" (list (dict "key" $source.key "path" (kebabcase $key))))) -}}
{{- end -}}
{{- end -}}
{{- with $files -}}
{{- $volumes = append $volumes (dict "name" "noderota-secrets" "projected" (dict "sources" .)) -}}
{{- $mounts = append $mounts (dict "name" "noderota-secrets" "mountPath" "/secrets" "readOnly" true) -}}
{{- end -}}
{{- range .Values.volumes }}{{ $volumes = append $volumes . }}{{ end -}}
{{- range .Values.volumeMounts }}{{ $mounts = append $mounts . }}{{ end -}}
{{- toYaml (dict "volumes" $volumes "mounts" $mounts) -}}
{{- end -}}

{{- define "noderota.agentTolerations" -}}
{{- with .Values.tolerations -}}
{{- toYaml . -}}
{{- else -}}
- key: node-role.kubernetes.io/control-plane
  operator: Exists
  effect: NoSchedule
- key: node-role.kubernetes.io/master
  operator: Exists
  effect: NoSchedule
- key: node.kubernetes.io/unschedulable
  operator: Exists
  effect: NoSchedule
{{- end -}}
{{- end -}}
