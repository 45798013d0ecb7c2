apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: evenhand
spec:
  replicas: 1 # A participant is one process, and its state folder admits no second.
  serviceName: evenhand
  selector:
    matchLabels: {app.kubernetes.io/name: evenhand}
  template:
    metadata:
      labels: {app.kubernetes.io/name: evenhand}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # Or every start would open the state's files to the group.
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: evenhand
          image: evenhand
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 100m, memory: 1Gi} # It idles between jobs, and may use a whole core in one.
          livenessProbe:
            exec:
              command: [evenhand, health, --state=/state]
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 4
          volumeMounts:
            - {name: kit, mountPath: /own/kit, readOnly: true}
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: kit
          secret: {secretName: evenhand-kit, defaultMode: 288} # 0440
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
