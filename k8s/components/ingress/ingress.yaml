apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: sammi
  # Server-sent events and pushed MJPEG never end, so neither direction may be buffered or limited in size.
  # These are for ingress-nginx. Set the same in another controller, if it buffers.
  annotations:
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
spec:
  tls:
    - hosts: [sammi.example.com]
      secretName: sammi-tls
  rules:
    - host: sammi.example.com
      http:
        paths: # not /metrics or the probes, which are unauthenticated
          - path: /
            pathType: Exact
            backend: {service: {name: events, port: {name: http}}}
          - path: /static
            pathType: Prefix
            backend: {service: {name: events, port: {name: http}}}
          - path: /v1
            pathType: Prefix
            backend: {service: {name: events, port: {name: http}}}
