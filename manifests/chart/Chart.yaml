apiVersion: v2
name: countersign
description: AI agents look after Kubernetes from inside Slack, and a person countersigns the exact change.
type: application
version: 0.1.0
appVersion: 0.1.0
