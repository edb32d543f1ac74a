# Disables Kueue's webhooks for the kinds that kueue-usher takes over.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
# By label, since Helm puts the release's name into the configurations' names.
patches:
  - path: mutating.yaml
    target: {kind: MutatingWebhookConfiguration, labelSelector: app.kubernetes.io/name=kueue}
  - path: validating.yaml
    target: {kind: ValidatingWebhookConfiguration, labelSelector: app.kubernetes.io/name=kueue}
