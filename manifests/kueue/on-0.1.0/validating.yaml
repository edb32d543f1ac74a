# Undoes off/validating.yaml of kueue-usher 0.1.0, which replaced objectSelector.matchExpressions.
webhooks:
  - name: vpod.kb.io
    objectSelector: {matchExpressions: null}
  - name: vdeployment.kb.io
    objectSelector: {matchExpressions: null}
  - name: vjob.kb.io
    objectSelector: {matchExpressions: null}
  - name: vjobset.kb.io
    objectSelector: {matchExpressions: null}
  - name: vstatefulset.kb.io
    objectSelector: {matchExpressions: null}
