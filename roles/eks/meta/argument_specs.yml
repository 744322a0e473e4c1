---
argument_specs:
  main:
    short_description: Manage an Amazon EKS cluster and its node pools
    version_added: 0.1.0
    description:
      - Brings the cluster that the inventory host stands for to the pools in C(gpu_pools).
      - It also reads C(gpu_region), C(gpu_cluster_name), C(gpu_cluster_create), C(gpu_cluster_version),
        C(gpu_kubeconfig), C(gpu_context), C(gpu_allow_disruption), C(gpu_allow_replace) and C(gpu_wait_timeout).
      - Follow it with the role C(nvidia_gpu_stack), as the playbook C(cloud) does.
    author: The gpuready.k8s maintainers
    examples: |
      - name: Get a pool with allocatable GPUs
        hosts: localhost
        gather_facts: false
        vars:
          gpu_cluster_name: research
          gpu_region: us-east-2
          gpu_pools:
            - {name: train, instance_type: g5.xlarge, count: 1}
        roles:
          - gpuready.k8s.eks
          - gpuready.k8s.nvidia_gpu_stack
    options:
      eks_profile:
        description:
          - A named AWS profile. With neither this nor keys, boto3 looks in its usual places, such as E(AWS_PROFILE).
        type: str
        default: ""
      eks_access_key:
        description: The AWS access key id.
        type: str
        default: ""
      eks_secret_key:
        description: The AWS secret access key.
        type: str
        default: ""
        no_log: true
      eks_session_token:
        description: The token of temporary credentials.
        type: str
        default: ""
        no_log: true
      eks_endpoint_url:
        description: Another address for AWS's APIs. Empty means E(AWS_URL), or else AWS's own.
        type: str
        default: ""
      eks_subnets:
        description:
          - The ids of a new cluster's subnets, in at least two zones, and of those from which new pools choose.
          - Empty means a new VPC, or in a cluster that exists, the subnets of its working node groups or else its own.
        type: raw
        default: []
      eks_node_role:
        description:
          - The name or ARN of the IAM role for new pools.
          - Empty means the role that all of the cluster's node groups have, or else one that this role creates.
        type: str
        default: ""
      eks_cluster_role:
        description:
          - The name or ARN of the cluster's IAM role. By default the role C(eks) creates one.
          - It is set at creation, and a value that differs later is refused.
        type: str
        default: ""
      eks_vpc_cidr:
        description:
          - The range, from /16 to /21, of the VPC that is created when no subnets are given. By default V(10.0.0.0/16).
          - It is set at creation, and a value that differs later is refused.
        type: str
        default: ""
      eks_public_access:
        description:
          - Whether the Kubernetes API has a public address. Without one, run from inside the VPC. By default a new
            cluster has one.
          - A change is made in place.
        type: raw
        default: ""
      eks_public_access_cidrs:
        description:
          - The 1 to 40 ranges that may reach the public address. Include the controller's. By default a new cluster
            allows all.
          - A change is made in place.
        type: raw
        default: []
      eks_tags:
        description:
          - Up to 49 tags that the cluster must have. Its other tags stay. The VPC, the IAM roles of the cluster and
            its nodes, and a pool's launch template for its machines get them only when they are created.
          - A change is made in place.
        type: raw
        default: {}
      eks_addons:
        description:
          - Whether the VPC CNI, kube-proxy and CoreDNS are EKS add-ons that move to EKS's default with each upgrade, and
            keep your edits. By default a new cluster gets them, and one that exists stays as it is.
          - V(true) also takes over the unmanaged ones of a cluster that the collection made, B(overwriting your edits to
            them), which takes C(gpu_allow_disruption). It fails where a right is missing. V(false) leaves all three alone.
        type: raw
        default: ""
      eks_autoscaler:
        description:
          - Whether to run the Cluster Autoscaler. By default it is deployed when a listed pool autoscales and no other
            autoscaler is found, and it then stays.
          - V(true) runs it also beside Karpenter, and V(false) removes the collection's.
          - A change is made in place.
        type: raw
        default: ""
      eks_autoscaler_image:
        description:
          - Another image for the Cluster Autoscaler. One with no tag gets the tag that fits the cluster's version. By
            default it comes from C(registry.k8s.io).
          - A change is made in place.
        type: str
        default: ""
      eks_autoscaler_role:
        description:
          - The name or ARN of the Cluster Autoscaler's IAM role, which must trust C(pods.eks.amazonaws.com). By default
            the collection creates one.
          - A change is made in place.
        type: str
        default: ""
