# The API, the dashboard and pushed frames. Clients in the cluster depend on this name.
apiVersion: v1
kind: Service
metadata:
  name: events
spec:
  selector: {app.kubernetes.io/name: sammi, app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8080, targetPort: http}
