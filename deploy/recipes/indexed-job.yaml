# Checks several nodes and the network between them, with one pod on each and no MPI. Rank 0's log has the report.
# Set the image, the secret, and the number of nodes in its three places. docs/cluster.md has the commands.
apiVersion: v1
kind: Secret
metadata: {name: gpubw-check}
stringData:
  # gpubw refuses this one, as too short.
  secret: "YOUR-SECRET"
---
# It gives rank 0's pod the name gpubw-check-0.gpubw-check.
apiVersion: v1
kind: Service
metadata: {name: gpubw-check}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: gpubw-check}
---
apiVersion: batch/v1
kind: Job
metadata: {name: gpubw-check}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A verdict is final. With backoffLimit instead, the first pod to exit 1 could have rank 0 deleted with its log.
  backoffLimitPerIndex: 0
  template:
    metadata:
      labels: {app: gpubw-check}
    spec:
      subdomain: gpubw-check
      restartPolicy: Never
      automountServiceAccountToken: false
      # Shared RDMA devices have their addresses in the host's network. With it the report also has the nodes' own names.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: gpubw-check}
      containers:
        - name: gpubw
          # It needs gpubw, and NCCL for the network.
          image: YOUR-IMAGE
          # The timeout lets the slowest node pull the image.
          command: [gpubw, check, --timeout, 5m]
          env:
            - {name: WORLD_SIZE, value: "4"}
            - {name: MASTER_ADDR, value: gpubw-check-0.gpubw-check}
            - name: RANK
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
            - name: GPUBW_JOB_SECRET
              valueFrom:
                secretKeyRef: {name: gpubw-check, key: secret}
          resources:
            # Add the RDMA devices, as your training jobs ask for them.
            limits: {nvidia.com/gpu: 8}
          securityContext:
            # These let gpubw choose the NUMA node of its buffers, and RDMA pin memory.
            capabilities: {add: [SYS_NICE, IPC_LOCK]}
