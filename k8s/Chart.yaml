apiVersion: v2
name: sammi
description: Video analytics for sites with many fixed cameras
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
