---
# One L4 GPU and one small node in one zone, billed by the hour until gpuready.k8s.teardown removes them.
# The project and the login come from GCP_PROJECT and GCP_AUTH_KIND, or from gke_* variables.
# The Kubernetes version is the default of GKE's regular channel, which is always a supported one.
gpu_clusters:
  hosts:
    gpu-demo:
      gpu_provider: gke
      gpu_region: us-central1-a
      gpu_cluster_create: true
      gpu_pools:
        - {name: default-pool, instance_type: e2-standard-2, disk: {size_gb: 50}}
        - {name: gpu, instance_type: g2-standard-4, count: 1, disk: {size_gb: 100}}
