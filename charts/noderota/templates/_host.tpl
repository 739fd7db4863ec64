{{/* The host's sentinel file if its folder is to be mounted, else nothing. */}}
{{- define "noderota.mountedSentinel" -}}
{{- $configuration := .Values.configuration | default dict -}}
{{- $wanted := ne (toString $configuration.useRebootSentinelHostPath) "false" -}}
{{- if and $wanted (not (include "noderota.setting" (list . "rebootSentinelCommand"))) -}}
{{- $configuration.rebootSentinel | default "/var/run/reboot-required" | trim -}}
{{- end -}}
{{- end -}}

{{- define "noderota.hostPID" -}}yes{{- end -}}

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
{{- $annotated := include "noderota.hostAnnotations" . | contains "container.apparmor.security.beta.kubernetes.io/agent" -}}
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

{{/* podAnnotations, with the security profiles that they name. */}}
{{- define "noderota.hostAnnotations" -}}
{{- $annotations := dict -}}
{{- range $key, $value := .Values.podAnnotations -}}
{{- /* The API server refuses a profile for a container that the pod does not have. */ -}}
{{- $_ := set $annotations (regexReplaceAll "^(container\\.[a-z.]+kubernetes\\.io)/kured$" $key "${1}/agent") $value -}}
{{- end -}}
{{- include "noderota.stringMap" $annotations -}}
{{- end -}}

{{/* {volumes, mounts} from the host, as YAML. */}}
{{- define "noderota.hostStorage" -}}
{{- $volumes := list -}}
{{- $mounts := list -}}
{{- with include "noderota.mountedSentinel" . -}}
{{- $volumes = append $volumes (dict "name" "sentinel" "hostPath" (dict "path" (dir .) "type" "Directory")) -}}
{{- $mounts = append $mounts (dict "name" "sentinel" "mountPath" "/sentinel" "readOnly" true) -}}
{{- end -}}
{{- toYaml (dict "volumes" $volumes "mounts" $mounts) -}}
{{- end -}}

{{/* The keys of `configuration` that follow from those mounts, as YAML. */}}
{{- define "noderota.hostSettings" -}}
{{- $settings := dict -}}
{{- with include "noderota.mountedSentinel" . -}}
{{- $_ := set $settings "rebootSentinel" (printf "/sentinel/%s" (base .)) -}}
{{- end -}}
{{- toYaml $settings -}}
{{- end -}}

{{- define "noderota.checkHost" -}}
{{- with include "noderota.mountedSentinel" . -}}
{{- if not (isAbs .) -}}
{{- fail (printf "configuration.rebootSentinel: %q is not an absolute path" .) -}}
{{- end -}}
{{- end -}}

{{- if and (include "noderota.runsHostCommands" .) (not (include "noderota.agentContext" . | fromYaml).privileged) -}}
{{- if not (dig "capabilities" "add" list (include "noderota.agentContext" . | fromYaml) | has "SYS_ADMIN") -}}
{{- fail "containerSecurityContext.privileged: a command on the host needs a privileged container; use configuration.rebootMethod=signal with a sentinel file" -}}
{{- end -}}
{{- end -}}
{{- end -}}
