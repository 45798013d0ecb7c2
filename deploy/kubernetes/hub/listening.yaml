apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: evenhand
spec:
  template:
    spec:
      containers:
        - name: evenhand
          ports:
            - {name: grpc, containerPort: 7443}
            - {name: metrics, containerPort: 9100}
          # Kubernetes' own gRPC probe cannot present a client certificate.
          startupProbe:
            exec:
              command: [evenhand, health, --kit=/own/kit, "--via=127.0.0.1:7443"]
            periodSeconds: 5
            timeoutSeconds: 30
            failureThreshold: 120
          readinessProbe:
            exec:
              command: [evenhand, health, --kit=/own/kit, "--via=127.0.0.1:7443"]
            periodSeconds: 10
            timeoutSeconds: 30
          livenessProbe:
            exec:
              command: [evenhand, health, --kit=/own/kit, "--via=127.0.0.1:7443"]
