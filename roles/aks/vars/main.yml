---
_aks_cloud:
  provider: aks
  region: "{{ gpu_region | default('') or omit }}"
  subscription_id: "{{ aks_subscription_id or omit }}"
  resource_group: "{{ aks_resource_group or omit }}"
  tenant: "{{ aks_tenant or omit }}"
  client_id: "{{ aks_client_id or omit }}"
  secret: "{{ aks_secret or omit }}"
  auth_source: "{{ aks_auth_source or omit }}"
  cloud_environment: "{{ aks_cloud_environment or omit }}"
  endpoint_url: "{{ aks_endpoint_url or omit }}"
  aks_api_version: "{{ (aks_api_version or '') | string or omit }}"

_aks_cluster_options:
  aks:
    tier: "{{ aks_tier }}"
    authorized_ip_ranges: "{{ aks_authorized_ip_ranges }}"
    identity: "{{ aks_identity }}"
    service_cidr: "{{ aks_service_cidr }}"
    node_os_upgrades: "{{ aks_node_os_upgrades }}"
    tags: "{{ aks_tags }}"
