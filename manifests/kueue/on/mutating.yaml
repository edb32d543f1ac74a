# Undoes ../off/mutating.yaml.
webhooks:
  - name: mdeployment.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: null}
    matchConditions:
      - {name: kueue-usher.io/taken-over, $patch: delete}
  - name: mjob.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: null}
    matchConditions:
      - {name: kueue-usher.io/taken-over, $patch: delete}
  - name: mjobset.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: null}
    matchConditions:
      - {name: kueue-usher.io/taken-over, $patch: delete}
  - name: mpod.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: null}
    matchConditions:
      - {name: kueue-usher.io/taken-over, $patch: delete}
  - name: mstatefulset.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: null}
    matchConditions:
      - {name: kueue-usher.io/taken-over, $patch: delete}
