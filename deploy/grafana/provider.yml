apiVersion: 1
providers:
  - name: sammi
    type: file
    options: {path: /etc/sammi}
