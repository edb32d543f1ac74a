# ../off/mutating.yaml, with the header that kustomize demands and `kubectl patch` would take for a rename.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kueue-mutating-webhook-configuration
webhooks:
  - name: mdeployment.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: "true"}
    matchConditions:
      - {name: kueue-usher.io/taken-over, expression: "false"}
  - name: mjob.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: "true"}
    matchConditions:
      - {name: kueue-usher.io/taken-over, expression: "false"}
  - name: mjobset.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: "true"}
    matchConditions:
      - {name: kueue-usher.io/taken-over, expression: "false"}
  - name: mpod.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: "true"}
    matchConditions:
      - {name: kueue-usher.io/taken-over, expression: "false"}
  - name: mstatefulset.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: "true"}
    matchConditions:
      - {name: kueue-usher.io/taken-over, expression: "false"}
