# Undoes off/mutating.yaml of kueue-usher 0.1.0, which replaced objectSelector.matchExpressions.
webhooks:
  - name: mdeployment.kb.io
    objectSelector: {matchExpressions: null}
  - name: mjob.kb.io
    objectSelector: {matchExpressions: null}
  - name: mjobset.kb.io
    objectSelector: {matchExpressions: null}
  - name: mpod.kb.io
    objectSelector: {matchExpressions: null}
  - name: mstatefulset.kb.io
    objectSelector: {matchExpressions: null}
