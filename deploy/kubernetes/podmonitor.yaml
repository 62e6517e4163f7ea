# For the Prometheus Operator.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: collectd-intel-gpu
  labels: {app.kubernetes.io/name: collectd-intel-gpu}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: collectd-intel-gpu}
  podMetricsEndpoints:
    - port: metrics
      honorLabels: true  # keeps the node's host name as "instance"
      # At most the plugin's Interval, or the 0 that a total starts with is missed.
      interval: 10s
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
      # The rules of conf/prometheus-scrape.yml, which explains them.
      metricRelabelings:
        - {action: labeldrop, regex: 'namespace|pod|container'}
        - {action: labelmap, regex: 'intel_gpu(?:_.+)?', replacement: gpu}
        - {sourceLabels: [gpu], regex: '([^-]+)-.*', targetLabel: gpu}
        - {sourceLabels: [intel_gpu_namespace], regex: '[^-]+-([^_]+)_?', targetLabel: namespace}
        - {sourceLabels: [intel_gpu_namespace], regex: '[^-]+-(?:other|[0-9a-f]{32})', targetLabel: namespace, replacement: ''}
        - {sourceLabels: [intel_gpu_pod], regex: '[^-]+-([^_]+)_.+', targetLabel: namespace}
        - {sourceLabels: [intel_gpu_pod], regex: '[^-]+-[^_]+_(.+)', targetLabel: pod}
        - {sourceLabels: [intel_gpu_pod], regex: &uid '[^-]+-[0-9a-f]{8}(?:_[0-9a-f]{4}){3}_[0-9a-f]{12}', targetLabel: namespace, replacement: ''}
        - {sourceLabels: [intel_gpu_pod], regex: *uid, targetLabel: pod, replacement: ''}
        - {sourceLabels: [node, intel_gpu_container], regex: '.+;[^-]+-([^_]+)_.+_[^_]+', targetLabel: namespace}
        - {sourceLabels: [node, intel_gpu_container], regex: '.+;[^-]+-[^_]+_(.+)_[^_]+', targetLabel: pod}
        - {sourceLabels: [node, intel_gpu_container], regex: '.+;[^-]+-[^_]+_.+_([^_]+)', targetLabel: container}
        - {sourceLabels: [intel_gpu_pod, intel_gpu_container], regex: &cut ';?[^-]+-.{86}_[0-9a-f]{8};?', targetLabel: pod, replacement: ''}
        - {sourceLabels: [intel_gpu_container], regex: *cut, targetLabel: container, replacement: ''}
        - &dot {sourceLabels: [pod], regex: '(.*)_(.*)', targetLabel: pod, replacement: '$1.$2'}
        - *dot
        - *dot
        - *dot
        - *dot
        - *dot
        - {sourceLabels: [pod], regex: '.*_.*', targetLabel: pod, replacement: ''}
        - {sourceLabels: [node, instance], regex: ';(.+)', targetLabel: node}
