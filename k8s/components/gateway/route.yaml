apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: sammi
spec:
  parentRefs: # Name the HTTPS listener, so that no token travels in clear text.
    - {name: gateway, sectionName: https}
  hostnames: [sammi.example.com]
  rules:
    - matches: # not /metrics or the probes, which are unauthenticated
        - path: {type: Exact, value: /}
        - path: {type: PathPrefix, value: /static}
        - path: {type: PathPrefix, value: /v1}
      timeouts: {request: 0s} # disables the timeout: server-sent events and pushed MJPEG never end
      backendRefs:
        - {name: events, port: 8080}
