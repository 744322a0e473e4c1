---
# For a real AWS account. The cluster, its NAT gateway and its machine cost money until gpuready.k8s.teardown runs.
# It needs 4 vCPUs of the quota "Running On-Demand G and VT instances".
gpu_clusters:
  hosts:
    research:
      gpu_provider: eks
      gpu_region: us-east-2
      gpu_cluster_create: true
      gpu_cluster_version: "1.36"
      gpu_pools:
        # One T4. With no taint, the node also runs CoreDNS.
        - name: gpu
          instance_type: g4dn.xlarge
          count: 1
