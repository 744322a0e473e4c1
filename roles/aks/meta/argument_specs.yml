---
argument_specs:
  main:
    short_description: Manage an AKS cluster and its agent pools
    version_added: 0.1.0
    description:
      - Brings the cluster that the inventory host stands for to the pools in C(gpu_pools).
      - It also reads C(gpu_region), C(gpu_cluster_name), C(gpu_cluster_create), C(gpu_cluster_version), C(gpu_kubeconfig),
        C(gpu_context), C(gpu_allow_disruption), C(gpu_allow_replace) and C(gpu_wait_timeout).
      - Follow it with the role C(nvidia_gpu_stack), as the playbook C(cloud) does.
    author: The gpuready.k8s maintainers
    examples: |
      - name: Get a pool with allocatable GPUs
        hosts: localhost
        gather_facts: false
        vars:
          gpu_cluster_name: research
          aks_resource_group: ml
          gpu_pools:
            - {name: train, instance_type: Standard_NC4as_T4_v3, count: 1}
        roles:
          - gpuready.k8s.aks
          - gpuready.k8s.nvidia_gpu_stack
    options:
      aks_subscription_id:
        description: The Azure subscription. Empty means E(AZURE_SUBSCRIPTION_ID).
        type: str
        default: ""
      aks_resource_group:
        description:
          - The cluster's resource group, which is made with a new cluster if it is missing. It is not needed when
            C(gpu_cluster_name) is a resource id.
        type: str
        default: ""
      aks_tenant:
        description:
          - The Entra ID tenant. Empty means E(AZURE_TENANT) or E(AZURE_TENANT_ID). E(AZURE_AUTHORITY_HOST) names
            another login host.
        type: str
        default: ""
      aks_client_id:
        description: The id of a service principal or managed identity. Empty means E(AZURE_CLIENT_ID).
        type: str
        default: ""
      aks_secret:
        description: The service principal's secret. Empty means E(AZURE_SECRET) or E(AZURE_CLIENT_SECRET).
        type: str
        default: ""
        no_log: true
      aks_auth_source:
        description:
          - How to log in. Empty means E(ANSIBLE_AZURE_AUTH_SOURCE), or else V(auto).
          - V(auto) takes a secret, or else E(AZURE_FEDERATED_TOKEN_FILE), or else the login of C(az). V(cli) takes only
            the last, and V(msi) the machine's managed identity.
        type: str
        default: ""
      aks_cloud_environment:
        description: V(AzureUSGovernment) or V(AzureChinaCloud). Empty means E(AZURE_CLOUD_ENVIRONMENT) or the public cloud.
        type: str
        default: ""
      aks_endpoint_url:
        description:
          - Another address for Azure's Resource Manager. Empty means E(AZURE_ENDPOINT_URL), or else Azure's own.
        type: str
        default: ""
      aks_subnet_id:
        description: The resource id of the subnet for new pools. Empty means the system pool's.
        type: str
        default: ""
      aks_pod_subnet_id:
        description:
          - The resource id of the pods' subnet for new pools. Empty means the system pool's. A new cluster without one
            gets Azure CNI Overlay.
        type: str
        default: ""
      aks_api_version:
        description: The version of AKS's API, in quotes, for a sovereign cloud that does not have V(2026-09-01) yet.
        type: str
        default: ""
      aks_tier:
        description: A new cluster's tier, V(Free) or V(Standard), which is billed and has an SLA. Empty means the first.
        type: str
        default: ""
      aks_authorized_ip_ranges:
        description:
          - Up to 200 ranges that may reach a new cluster's API. Include the controller's. By default it allows all.
        type: raw
        default: []
      aks_identity:
        description:
          - The resource id of a user-assigned identity for a new cluster. It needs one for a capacity reservation, and
            should have one that is Network Contributor on subnets of your own. Empty means one that AKS makes.
        type: str
        default: ""
      aks_service_cidr:
        description:
          - The range of a new cluster's Services, which must not overlap its subnets. Empty means AKS's, 10.0.0.0/16.
        type: str
        default: ""
      aks_node_os_upgrades:
        description:
          - How AKS updates the system of a new cluster's nodes, V(None), V(Unmanaged), V(SecurityPatch) or V(NodeImage).
          - Empty means V(None), as the last two drain nodes under running jobs. Security updates then come only when
            you upgrade a pool.
        type: str
        default: ""
      aks_tags:
        description: Up to 49 tags for a new cluster, and for a resource group that is made with it.
        type: raw
        default: {}
