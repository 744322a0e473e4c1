---
# Two A3 Mega machines have 16 H100 GPUs, and are billed by the hour until gpuready.k8s.teardown removes them.
# The project and the credentials come from GCP_PROJECT and GCP_AUTH_KIND, or from gke_* variables.
# It makes nine networks, and many projects' quota is five.
gpu_clusters:
  hosts:
    a3-mega:
      gpu_provider: gke
      gpu_region: us-central1
      gpu_cluster_create: true
      gke_zones: [us-central1-a]
      gke_kubernetes_account: {namespace: default, name: trainer}
      # gke_authorized_networks: [203.0.113.0/24]
      gpu_pools:
        - name: train
          instance_type: a3-megagpu-8g
          count: 2
          compact_placement: true
          disk: {size_gb: 200, type: pd-ssd}
          taints: ["dedicated=training:NoSchedule"]
          gke: {max_distance: 2}
        - name: serve
          instance_type: g2-standard-8
          autoscaling: {min: 0, max: 4}
