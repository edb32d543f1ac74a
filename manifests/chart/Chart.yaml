apiVersion: v2
name: kueue-usher
description: Admission webhooks for Kueue, as a small separate server
type: application
version: 0.1.0
appVersion: 0.1.0
# Webhook matchConditions are stable since 1.30. "-0" admits provider versions such as v1.30.4-eks-a737599.
kubeVersion: ">=1.30.0-0"
keywords: [kueue, admission, webhook, batch]
