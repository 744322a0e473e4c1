---
# A new Civo cluster with one L40S, at Civo's default version. It costs money, and needs a raised quota: see
# docs/providers/civo.md.
gpu_clusters:
  hosts:
    demo:
      gpu_provider: civo
      gpu_region: LON1
      gpu_cluster_create: true
      gpu_pools:
        - name: gpu
          instance_type: an.g1.l40s.kube.x1
          count: 1
