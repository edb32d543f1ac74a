apiVersion: v1
kind: ServiceAccount
metadata:
  name: kueue-usher
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-usher
  labels:
    {{- include "usher.label" . | nindent 4 }}
rules:
  # What decides whether a job is queued, and whether it can start.
  - apiGroups: [""]
    resources: [namespaces, limitranges]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources:
      - admissionchecks
      - clusterqueues
      - cohorts
      - localqueues
      - multikueueclusters
      - multikueueconfigs
      - provisioningrequestconfigs
      - resourceflavors
      - topologies
      - workloadpriorityclasses
    verbs: [get, list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes, trainingruntimes]
    verbs: [get, list, watch]
  # To notice a kind that is installed later. The server asks only for their metadata.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # Too many to cache, so each is read when a review needs it.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get]
  # Whether a requester may write an owner reference, nodeName or role-hash.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Owners. The server asks only for their metadata, which RBAC cannot grant alone.
  {{- .Files.Get "owner-rules.yaml" | trim | nindent 2 }}
  {{- range .Values.externalFrameworks }}
  - apiGroups: [{{ .group | quote }}]
    resources: [{{ .resource | quote }}]
    verbs: [get, list, watch]
  {{- end }}
  # To see whether Kueue's webhooks are enabled, and what their selectors exclude.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch]
  {{- if .Values.register }}
  # The server deletes nothing, but OwnerReferencesPermissionEnforcement requires `delete` for removing the owner
  # reference that version 0.1.0 set.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [kueue-usher, zz-kueue-usher]
    verbs: [update, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [kueue-usher]
    verbs: [update, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kueue-usher
  labels:
    {{- include "usher.label" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kueue-usher
subjects:
  - kind: ServiceAccount
    name: kueue-usher
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kueue-usher
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
rules:
  # The name of Kueue's ConfigMap depends on how Kueue was installed.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  {{- if not (include "usher.mountedSecret" .) }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kueue-usher-tls]
    verbs: [get, list, watch, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kueue-usher
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kueue-usher
subjects:
  - kind: ServiceAccount
    name: kueue-usher
    namespace: {{ .Release.Namespace | quote }}
{{- define "usher.queueReaderRules" -}}
- apiGroups: [""]
  resources: [namespaces, limitranges]
  verbs: [get, list]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get, list]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [get, list]
- apiGroups: [kueue.x-k8s.io]
  resources:
    - admissionchecks
    - clusterqueues
    - cohorts
    - localqueues
    - multikueueclusters
    - multikueueconfigs
    - provisioningrequestconfigs
    - resourceflavors
    - topologies
    - workloadpriorityclasses
  verbs: [get, list]
- apiGroups: [trainer.kubeflow.org]
  resources: [clustertrainingruntimes]
  verbs: [get, list]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list]
# The installed policy, and Kueue's Configuration under its default name.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [kueue-usher, kueue-manager-config]
  verbs: [get]
{{- end }}
---
# Not bound. It grants no job and no Pod, so it can be bound cluster-wide for every user.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-usher-queue-reader
  labels:
    {{- include "usher.label" . | nindent 4 }}
rules:
  {{- include "usher.queueReaderRules" . | nindent 2 }}
---
# Not bound. It grants what why, audit, queues, pods, snapshot and check --cluster read. That includes Pod templates,
# whose environment variables may hold credentials, so bind it for tenants only with a RoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-usher-reader
  labels:
    {{- include "usher.label" . | nindent 4 }}
rules:
  {{- include "usher.queueReaderRules" . | nindent 2 }}
  - apiGroups: [""]
    resources: [events, pods]
    verbs: [get, list]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get, list]
  - apiGroups: [visibility.kueue.x-k8s.io]
    resources: [clusterqueues/pendingworkloads, localqueues/pendingworkloads]
    verbs: [get]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainingruntimes]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list]
  {{- range .Files.Get "owner-rules.yaml" | fromYamlArray }}
  - apiGroups: [{{ join ", " .apiGroups }}]
    resources: [{{ join ", " .resources }}]
    verbs: [get, list]
  {{- end }}
  {{- range .Values.externalFrameworks }}
  - apiGroups: [{{ .group | quote }}]
    resources: [{{ .resource | quote }}]
    verbs: [get, list]
  {{- end }}
---
# Not bound. Kueue's Deployment names its ConfigMap, and has its version and feature gates.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kueue-usher-settings-reader
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
