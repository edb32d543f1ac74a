# The match condition disables the webhook. The label spares the API server from evaluating it, which would copy each
# object. Both are merged into what the webhook already has.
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
