# Undoes ../off/validating-helm.yaml.
webhooks:
  - name: vdeployment.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: null}
    matchConditions:
      - {name: kueue-usher.io/taken-over, $patch: delete}
  - name: vjob.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: null}
    matchConditions:
      - {name: kueue-usher.io/taken-over, $patch: delete}
  - name: vjobset.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: null}
    matchConditions:
      - {name: kueue-usher.io/taken-over, $patch: delete}
  - name: vpod.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: null}
    matchConditions:
      - {name: kueue-usher.io/taken-over, $patch: delete}
  - name: vstatefulset.kb.io
    objectSelector:
      matchLabels: {kueue-usher.io/taken-over: null}
    matchConditions:
      - {name: kueue-usher.io/taken-over, $patch: delete}
