# ../off/validating.yaml, with the header that kustomize demands and `kubectl patch` would take for a rename.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kueue-validating-webhook-configuration
webhooks:
  - name: vpod.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: "true"}
    matchConditions:
      - {name: kueue-usher.io/taken-over, expression: "false"}
  - name: vdeployment.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: "true"}
    matchConditions:
      - {name: kueue-usher.io/taken-over, expression: "false"}
  - name: vjob.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: "true"}
    matchConditions:
      - {name: kueue-usher.io/taken-over, expression: "false"}
  - name: vjobset.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: "true"}
    matchConditions:
      - {name: kueue-usher.io/taken-over, expression: "false"}
  - name: vstatefulset.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: "true"}
    matchConditions:
      - {name: kueue-usher.io/taken-over, expression: "false"}
