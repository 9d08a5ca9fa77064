# First push the image and name it below. Then make a Secret for each key, from a folder that holds
# its versions as 1.pem, 2.pem and so on, and one for TLS:
#   kubectl create secret generic rnsign-key-tokens --from-file=keys/tokens/
#   kubectl create secret generic rnsign-tls --from-file=tls.crt --from-file=tls.key --from-file=ca.crt
# Clients connect to rnsign.NAMESPACE.svc:50051, which the certificate must name.
# docs/kubernetes.md says how to add a key, and how to rotate one.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rnsign
data:
  rnsignd.toml: |
    key_folder = "../keys"
    listen = "0.0.0.0:50051"
    health_listen = "0.0.0.0:50052"
    metrics_listen = "0.0.0.0:9464"
    # jwks_listen = "0.0.0.0:8080"
    tls_cert = "../tls/tls.crt"
    tls_key = "../tls/tls.key"
    tls_client_ca = "../tls/ca.crt"
    log_format = "json"
    threads = 4
    # on_gpu_loss = "fail-liveness"  # Restart the container when only that can bring its GPU back.

    [keys.tokens]
    # publish = true  # Give its JWK Set to anyone who can reach jwks_listen.

    [callers.billing]
    uri = "spiffe://example.org/billing"
    keys = ["tokens"]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rnsign
spec:
  selector:
    matchLabels: {app: rnsign}
  # Longer than cluster DNS keeps an answer (30 s), so that clients can find a new replica before the
  # next old one goes.
  minReadySeconds: 45
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1} # A spare GPU may not exist.
  template:
    metadata:
      labels: {app: rnsign} # The alerts know the replicas by this label.
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 55 # grace_seconds, and time to wipe the keys.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: rnsign}
      containers:
        - name: rnsignd
          image: rnsign:0.1.0
          args: [--config, /etc/rnsign/config/rnsignd.toml, --reload-seconds, "10"]
          env:
            # For a GPU that is newer than the build, the driver compiles the kernels, and keeps them here.
            - {name: CUDA_CACHE_PATH, value: /var/cache/rnsign}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          # 1 GiB for calls, and the rest for keys, connections and CUDA. A container that requests all
          # of its memory limit is never given swap, even where it may not lock its keys.
          resources:
            requests: {cpu: "4", memory: 2Gi}
            limits: {memory: 2Gi, nvidia.com/gpu: "1"}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # The kubelet has no client certificate, so probes use the port without TLS.
          startupProbe:
            grpc: {port: 50052, service: liveness}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            timeoutSeconds: 5
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            timeoutSeconds: 2
          volumeMounts:
            - {name: config, mountPath: /etc/rnsign/config, readOnly: true}
            # A folder for each key. With subPath, the kubelet would never update its files.
            - {name: key-tokens, mountPath: /etc/rnsign/keys/tokens, readOnly: true}
            - {name: tls, mountPath: /etc/rnsign/tls, readOnly: true}
            - {name: cuda-cache, mountPath: /var/cache/rnsign}
      volumes:
        - name: config
          configMap: {name: rnsign}
        - name: key-tokens
          secret: {secretName: rnsign-key-tokens, defaultMode: 288} # 0440
        - name: tls
          secret: {secretName: rnsign-tls, defaultMode: 288}
        - name: cuda-cache
          emptyDir: {}
---
# Headless, so that clients see every replica and spread their calls.
apiVersion: v1
kind: Service
metadata:
  name: rnsign
spec:
  clusterIP: None
  selector: {app: rnsign}
  ports:
    - {name: grpc, port: 50051}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rnsign
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: rnsign}
---
# A busy GPU hardly shows in processor time, so this follows the queue. It needs an adapter that
# offers Prometheus's metrics to Kubernetes.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: rnsign
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: rnsign}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric: {name: rnsign_queue_depth}
        target: {type: AverageValue, averageValue: "32768"}
