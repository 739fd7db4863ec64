{{- if .Values.gracefulDrain.enabled -}}
{{- $name := include "noderota.gracefulDrain.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "noderota.gracefulDrain.metadata" . | nindent 2 }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "noderota.gracefulDrain.labels" . | nindent 4 }}
rules:
  # To isolate and remove pods.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets/status]
    verbs: [update]
  - apiGroups: [apps]
    resources: [daemonsets, statefulsets]
    verbs: [get]
  # To keep them listed as terminating endpoints meanwhile.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, create, update, delete]
  # To surge them.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list]
  # To know which are covered, and which labels must stay.
  - apiGroups: [""]
    resources: [namespaces, services]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [grpcroutes, httproutes]
    verbs: [list, watch]
  - apiGroups: [eks.amazonaws.com, elbv2.k8s.aws]
    resources: [targetgroupbindings]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - grpcroutes.gateway.networking.k8s.io
      - httproutes.gateway.networking.k8s.io
      - targetgroupbindings.eks.amazonaws.com
      - targetgroupbindings.elbv2.k8s.aws
    verbs: [list, watch]
  # To publish certificates.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "noderota.gracefulDrain.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace }}
{{- end }}
{{- end }}
