---
# What `make manual` says of this provider, beside the pool fields in rules.py.
options:
  subscription_id:
    description: The Azure subscription. It falls back to E(AZURE_SUBSCRIPTION_ID).
    type: str
  resource_group:
    description: The cluster's resource group, which is made with a new cluster if it is missing. It is not needed when
      the cluster is named by its resource id.
    type: str
  tenant:
    description:
      - The Entra ID tenant. It falls back to E(AZURE_TENANT) and E(AZURE_TENANT_ID).
      - E(AZURE_AUTHORITY_HOST) names another login host.
    type: str
  client_id:
    description: The id of a service principal or managed identity. It falls back to E(AZURE_CLIENT_ID).
    type: str
  secret:
    description: The service principal's secret. It falls back to E(AZURE_SECRET) and E(AZURE_CLIENT_SECRET).
    type: str
  auth_source:
    description:
      - How to log in. It falls back to E(ANSIBLE_AZURE_AUTH_SOURCE), and then to V(auto).
      - V(auto) takes a secret, or else E(AZURE_FEDERATED_TOKEN_FILE), or else the login of C(az).
      - V(msi) takes the machine's managed identity.
    type: str
    choices: [auto, cli, msi]
  cloud_environment:
    description:
      - V(AzureCloud), V(AzureUSGovernment) or V(AzureChinaCloud).
      - It falls back to E(AZURE_CLOUD_ENVIRONMENT), and then to the first.
    type: str
  aks_api_version:
    description: The version of AKS's API, for a sovereign cloud that does not have V(2026-09-01) yet.
    type: str
requirements:
  - azure-identity >= 1.16.0 for AKS
notes:
  region: Only a new cluster and the list of offers need it, and a cluster in another region is refused.
  endpoint_url: It falls back to E(AZURE_ENDPOINT_URL). E(AZURE_PRICES_URL) names another address of the Retail Prices API.
  version:
    - It must be in standard support. It is set at creation, and a value that differs later is refused.
cluster:
  description:
    - They are set at creation, and a value that differs later is refused.
  # Each option that a variable of the role sets, and so describes.
  variables:
    tier: aks_tier
    authorized_ip_ranges: aks_authorized_ip_ranges
    identity: aks_identity
    service_cidr: aks_service_cidr
    node_os_upgrades: aks_node_os_upgrades
    tags: aks_tags
# The names of what the collection makes. These texts are Markdown.
stored:
  system: The System pool of a new cluster that lists none, with two `Standard_D4s_v5`.
  POOL, POOLrN: >-
    An agent pool, and its Nth successor. A name that is not up to 12 lower-case letters and digits is cut and given
    four digits of its hash, so `gpu-serve` is `gpuservec51a`, and then `gpuserc51ar1`. A copy of a pool, whose label
    `gpuready/pool` names the original, is not the collection's.
