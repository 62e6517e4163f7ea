# A scrape configuration for Prometheus. Copy the job into prometheus.yml.
#
# It gives the series the labels `node` and `gpu`. Those of namespaces, pods and
# their containers also get `namespace`, `pod` and `container`, as Kubernetes spells
# them, if the agent has ReadableNames true. An owner that has kept its id, and the
# sum called "other", get none of those three.

scrape_configs:
  - job_name: collectd
    honor_labels: true  # keeps collectd's host name as "instance"
    # At most the plugin's Interval, or the 0 that a total starts with is missed.
    scrape_interval: 10s
    static_configs:
      - targets: ["node1.example:9103"]
      # Give a node of Kubernetes its name there. Only then are its containers
      # labelled, since a name such as Docker's "shop_web_1" looks like theirs.
      # - {targets: ["node2.example:9103"], labels: {node: node2}}

    metric_relabel_configs:
      # Service discovery may have set these to those of collectd's own pod.
      - {action: labeldrop, regex: 'namespace|pod|container'}

      # Each kind of series has a label of its own, which starts with the GPU.
      - {action: labelmap, regex: 'intel_gpu(?:_.+)?', replacement: gpu}
      - {source_labels: [gpu], regex: '([^-]+)-.*', target_label: gpu}

      # A namespace is <gpu>-<namespace>. One that is really called "other" is "other_".
      - {source_labels: [intel_gpu_namespace], regex: '[^-]+-([^_]+)_?', target_label: namespace}
      - {source_labels: [intel_gpu_namespace], regex: '[^-]+-(?:other|[0-9a-f]{32})', target_label: namespace, replacement: ''}

      # A pod is <gpu>-<namespace>_<pod>. A UID is no name.
      - {source_labels: [intel_gpu_pod], regex: '[^-]+-([^_]+)_.+', target_label: namespace}
      - {source_labels: [intel_gpu_pod], regex: '[^-]+-[^_]+_(.+)', target_label: pod}
      - {source_labels: [intel_gpu_pod], regex: &uid '[^-]+-[0-9a-f]{8}(?:_[0-9a-f]{4}){3}_[0-9a-f]{12}', target_label: namespace, replacement: ''}
      - {source_labels: [intel_gpu_pod], regex: *uid, target_label: pod, replacement: ''}

      # A container is <gpu>-<namespace>_<pod>_<container>.
      - {source_labels: [node, intel_gpu_container], regex: '.+;[^-]+-([^_]+)_.+_[^_]+', target_label: namespace}
      - {source_labels: [node, intel_gpu_container], regex: '.+;[^-]+-[^_]+_(.+)_[^_]+', target_label: pod}
      - {source_labels: [node, intel_gpu_container], regex: '.+;[^-]+-[^_]+_.+_([^_]+)', target_label: container}

      # A name that was too long ends in a hash, and only its namespace is whole.
      - {source_labels: [intel_gpu_pod, intel_gpu_container], regex: &cut ';?[^-]+-.{86}_[0-9a-f]{8};?', target_label: pod, replacement: ''}
      - {source_labels: [intel_gpu_container], regex: *cut, target_label: container, replacement: ''}

      # No pod has an underscore in its name, so each was a dot. Six are put back.
      - &dot {source_labels: [pod], regex: '(.*)_(.*)', target_label: pod, replacement: '$1.$2'}
      - *dot
      - *dot
      - *dot
      - *dot
      - *dot
      - {source_labels: [pod], regex: '.*_.*', target_label: pod, replacement: ''}

      # A target without the label `node` gets collectd's host name.
      - {source_labels: [node, instance], regex: ';(.+)', target_label: node}
