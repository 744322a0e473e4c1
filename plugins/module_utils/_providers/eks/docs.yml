---
# What `make manual` says of this provider, beside the pool fields in rules.py.
options:
  access_key:
    description: The AWS access key id. Without it, boto3 looks in its usual places, such as E(AWS_ACCESS_KEY_ID).
    type: str
    aliases: [aws_access_key_id, aws_access_key]
  secret_key:
    description: The AWS secret access key.
    type: str
    aliases: [aws_secret_access_key, aws_secret_key]
  session_token:
    description: The token of temporary credentials.
    type: str
    aliases: [aws_session_token]
  profile:
    description: A named AWS profile, in place of keys.
    type: str
    aliases: [aws_profile]
  aws_ca_bundle:
    description: The certificate authorities to trust. It falls back to E(AWS_CA_BUNDLE).
    type: path
requirements:
  - boto3 >= 1.40.3 for EKS
notes:
  region: It falls back to E(AWS_REGION), and then to the profile's.
  endpoint_url: It falls back to E(AWS_URL), and serves for all of AWS's services, the price list too.
  version: A change moves the control plane up by one minor version. That stops no job, and cannot be undone.
cluster:
  description:
    - The module makes neither the VPC nor the cluster's IAM role. The role C(eks) does.
  # Each option that a variable of the role sets, and so describes.
  variables:
    role: eks_cluster_role
    vpc_cidr: eks_vpc_cidr
    public_access: eks_public_access
    public_access_cidrs: eks_public_access_cidrs
    tags: eks_tags
    addons: eks_addons
    autoscaler: eks_autoscaler
    autoscaler_image: eks_autoscaler_image
    autoscaler_role: eks_autoscaler_role
  options:
    subnets:
      - The ids of the cluster's subnets, in at least two zones. By default those of a VPC that the role C(eks) creates.
      - It is set at creation, and a value that differs later is refused.
    wait_for_autoscaler:
      - Whether to wait until the Cluster Autoscaler's pod has run for 10 seconds. By default the task does not wait.
        Set it in a further task, once RV(objects) are applied and the pools exist.
      - After 5 minutes, or a shorter O(wait_timeout), the task fails with the scheduler's or the container's reason.
        Check mode only warns.
# The names of what the collection makes. These texts are Markdown.
stored:
  POOL, POOL-rN: A node group, and its Nth successor.
  gpuready-CLUSTER: >-
    The VPC. It has a private subnet, an eighth of its range, in each zone that offers some pool's instance type.
  gpuready-CLUSTER-REGION-PURPOSE: >-
    The IAM roles for `cluster`, `node` and `autoscaler`, shortened to IAM's 64 characters.
  gpuready.CLUSTER.GROUP: A node group's launch template and placement group.
  gpuready-CLUSTER-efa: EFA's security group.
  k8s.io/cluster-autoscaler/node-template/: >-
    The start of the tags on an Auto Scaling group that describe its nodes' labels, taints and resources to the Cluster
    Autoscaler.
  gpuready-cluster-autoscaler: The Cluster Autoscaler's Deployment in `kube-system`, with its account and roles.
  gpuready-efa-device-plugin: The DaemonSet of AWS's EFA device plugin.
