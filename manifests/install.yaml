---
# Source: kueue-usher/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kueue-usher
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: kueue-usher
spec:
  maxUnavailable: 1
  # An unready replica receives no traffic, so it must not block a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kueue-usher
---
# Source: kueue-usher/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kueue-usher
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: kueue-usher
---
# Source: kueue-usher/templates/certificates.yaml
# The server populates this Secret. The chart creates it because RBAC cannot restrict `create` to one name.
apiVersion: v1
kind: Secret
metadata:
  name: kueue-usher-tls
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: kueue-usher
type: Opaque
---
# Source: kueue-usher/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-usher
  labels:
    app.kubernetes.io/name: kueue-usher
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
      - resourceflavors
      - topologies
      - workloadpriorityclasses
    verbs: [get, list, watch]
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
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [get, list, watch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list, watch]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs, rayservices]
    verbs: [get, list, watch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get, list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch]
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers]
    verbs: [get, list, watch]
  # To see whether Kueue's entries are on, and what their selectors exclude.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch]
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
---
# Source: kueue-usher/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kueue-usher
  labels:
    app.kubernetes.io/name: kueue-usher
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kueue-usher
subjects:
  - kind: ServiceAccount
    name: kueue-usher
    namespace: "kueue-system"
---
# Source: kueue-usher/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kueue-usher
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: kueue-usher
rules:
  # The name of Kueue's ConfigMap depends on how Kueue was installed.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kueue-usher-tls]
    verbs: [get, list, watch, update]
---
# Source: kueue-usher/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kueue-usher
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: kueue-usher
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kueue-usher
subjects:
  - kind: ServiceAccount
    name: kueue-usher
    namespace: "kueue-system"
---
# Source: kueue-usher/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: kueue-usher
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: kueue-usher
spec:
  selector:
    app.kubernetes.io/name: kueue-usher
  ports:
    - name: reviews
      port: 443
      targetPort: reviews
    - name: admin
      port: 8080
      targetPort: admin
---
# Source: kueue-usher/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kueue-usher
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: kueue-usher
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: kueue-usher
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kueue-usher
    spec:
      serviceAccountName: kueue-usher
      # The server drains its connections and exits within 25 s, so it needs no preStop hook.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: "kueue-usher:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --register
            - --kueue-namespace=kueue-system
          ports:
            - name: reviews
              containerPort: 9443
            - name: admin
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/name: kueue-usher
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
        - labelSelector:
            matchLabels:
              app.kubernetes.io/name: kueue-usher
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
---
# Source: kueue-usher/templates/webhooks.yaml
# The server adds the webhooks once it is serving. Even an empty `webhooks` key here would remove them at each apply.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kueue-usher
  labels:
    app.kubernetes.io/name: kueue-usher
---
# Source: kueue-usher/templates/webhooks.yaml
# The server adds the webhooks once it is serving. Even an empty `webhooks` key here would remove them at each apply.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zz-kueue-usher
  labels:
    app.kubernetes.io/name: kueue-usher
---
# Source: kueue-usher/templates/webhooks.yaml
# The server adds the webhooks once it is serving. Even an empty `webhooks` key here would remove them at each apply.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kueue-usher
  labels:
    app.kubernetes.io/name: kueue-usher
