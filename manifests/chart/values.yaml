image:
  # The repository that you pushed the result of `make image` to. A released chart names the released image.
  repository: kueue-usher
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:…; takes precedence over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Shadow mode: while Kueue's webhooks are enabled, only log and count what would be mutated or denied.
shadow: false

# Let the server manage its webhook configurations. If false, apply the output of `kueue-usher webhooks` yourself, and
# set certManager.enabled or tls.existingSecret.
register: true

# Kueue's version, such as v0.19.2. Empty means that the server reads it from Kueue's Deployment.
kueueVersion: ""

# The policy file's content. The server reloads it without a restart.
policy: {}

# The kinds in Kueue's integrations.externalFrameworks, so that the server can follow owner references to them:
#   - {group: example.com, resource: trainingruns}
externalFrameworks: []

# Additional user names to trust as the Job or JobSet controller.
jobControllers: []

# The maximum size of an AdmissionReview; null uses the server's default. If you raise it, raise the memory limit too.
maxBodyMiB: null

# A CA certificate in PEM. The server accepts only client certificates signed by it, so configure the API server first.
clientCA: ""

# Without certManager.enabled or tls.existingSecret, the server issues and renews its own certificates.
certManager:
  enabled: false
  # An issuer that populates ca.crt, such as {kind: ClusterIssuer, name: internal}. If empty, the chart adds a CA.
  issuerRef: {}
tls:
  # A Secret with tls.crt, tls.key and ca.crt for kueue-usher.<namespace>.svc.
  existingSecret: ""

# Run in the node's network namespace, for a control plane that cannot reach Pod IPs. Each replica needs its own node.
hostNetwork: false
# Empty means ClusterFirst, or ClusterFirstWithHostNet with hostNetwork.
dnsPolicy: ""
# The container's ports. The Service's ports are always 443 and 8080.
ports:
  reviews: 9443
  admin: 8080

networkPolicy:
  enabled: false
  # The peers that the API server's calls come from, such as [{ipBlock: {cidr: 10.0.0.0/28}}]. Required if enabled.
  apiServer: []
  # The peers that may scrape metrics.
  metrics: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# A PrometheusRule with the alerts in alerts.yaml.
prometheusRule:
  enabled: false
  labels: {}

replicas: 2

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# No CPU limit, since a throttled replica delays every job in the cluster.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 256Mi

podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

# Each constraint gets a labelSelector for the server's Pods unless it has one.
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway

priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
extraArgs: []
extraEnv: []
