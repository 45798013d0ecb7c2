# TLS must reach the pod unopened, so this is a plain TCP balancer. Metrics stay inside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: evenhand
spec:
  type: LoadBalancer
  selector: {app.kubernetes.io/name: evenhand}
  ports:
    - {name: grpc, port: 7443, targetPort: grpc}
