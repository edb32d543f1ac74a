# The match condition disables the webhook. The label spares the API server from evaluating it, which would copy each
# object. Both are merged into what the webhook already has.
# In the order of Kueue's release manifest, since a patch imposes its order.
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
