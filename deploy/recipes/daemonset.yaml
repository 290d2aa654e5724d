# Runs gpubw-health every hour on each GPU node, as a plugin of a node-problem-detector of its own.
# A fault sets the node's condition GPULinkProblem.
# The namespace must be the GPU Operator's: its NRI plugin gives unreserved GPUs to no other.
apiVersion: v1
kind: ConfigMap
metadata: {name: gpubw, namespace: gpu-operator}
data:
  # Further options of gpubw check. A baseline can be another entry here, which the pod finds in /etc/gpubw.
  settings: |
    GPUBW_OPTIONS=""
  monitor.json: |
    {
      "plugin": "custom",
      "source": "gpubw",
      "pluginConfig": {
        "invoke_interval": "1h",
        "timeout": "1m",
        "max_output_length": 1000,
        "skip_initial_status": true,
        "enable_message_change_based_condition_update": true
      },
      "conditions": [{"type": "GPULinkProblem", "reason": "NoFaultFound", "message": "gpubw found no fault"}],
      "rules": [{
        "type": "permanent",
        "condition": "GPULinkProblem",
        "reason": "FaultFound",
        "path": "/usr/local/bin/gpubw-health",
        "args": []
      }]
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: gpubw, namespace: gpu-operator}
spec:
  selector:
    matchLabels: {app: gpubw}
  template:
    metadata:
      labels: {app: gpubw}
      # With the GPU Operator's NRI plugin, this gives the pod the GPUs. Otherwise nothing reads it.
      annotations: {nvidia.cdi.k8s.io/container.detector: management.nvidia.com/gpu=all}
    spec:
      serviceAccountName: gpubw
      # Remove this line if the GPU Operator has cdi.nriPluginEnabled. It then makes no such runtime class.
      runtimeClassName: nvidia
      # The GPU Operator sets this label.
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      # NVML lists other pods' processes only in the host's PID namespace.
      hostPID: true
      containers:
        - name: detector
          image: YOUR-IMAGE
          args: [--config.custom-plugin-monitor=/etc/gpubw/monitor.json]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # The pod sees every GPU and reserves none.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
          securityContext:
            # This lets gpubw choose the NUMA node of its buffers.
            capabilities: {add: [SYS_NICE]}
          volumeMounts:
            - {name: config, mountPath: /etc/gpubw, readOnly: true}
      volumes:
        - {name: config, configMap: {name: gpubw}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpubw, namespace: gpu-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpubw}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-problem-detector"}
subjects:
  - {kind: ServiceAccount, name: gpubw, namespace: gpu-operator}
