---
_gke_login:
  service_account_file: "{{ gke_service_account_file | gpuready.k8s._user_path(playbook_dir) or omit }}"
  service_account_contents: "{{ gke_service_account_contents or omit }}"
  service_account_email: "{{ gke_service_account_email or omit }}"
  access_token: "{{ gke_access_token or omit }}"

_gke_place:
  provider: gke
  project: "{{ gke_project }}"
  region: "{{ gpu_region | default('') }}"
  auth_kind: "{{ gke_auth_kind }}"
  endpoint_url: "{{ gke_endpoint_url }}"
  gke_api_address: "{{ gke_api_address }}"

_gke_cloud: "{{ _gke_place | combine(_gke_login) }}"

_gke_pool_defaults:
  zones: "{{ gke_zones or '' }}"
  gke:
    service_account: "{{ gke_node_service_account }}"
    network_prefix: "{{ gke_network_prefix }}"
    network_project: "{{ gke_network_project }}"

_gke_cluster_options:
  gke:
    network: "{{ gke_network }}"
    subnetwork: "{{ gke_subnetwork }}"
    node_range: "{{ gke_node_range }}"
    mtu: "{{ gke_mtu }}"
    gpu_ranges: "{{ gke_gpu_ranges }}"
    gpu_mtu: "{{ gke_gpu_mtu }}"
    internal_ranges: "{{ gke_internal_ranges }}"
    allow_iap_ssh: "{{ gke_allow_iap_ssh }}"
    allow_ping: "{{ gke_allow_ping }}"
    channel: "{{ gke_channel }}"
    hold_upgrades: "{{ gke_hold_upgrades }}"
    dataplane_v2: "{{ gke_dataplane_v2 }}"
    multi_networking: "{{ gke_multi_networking }}"
    pod_range: "{{ gke_pod_range }}"
    service_range: "{{ gke_service_range }}"
    pod_range_name: "{{ gke_pod_range_name }}"
    service_range_name: "{{ gke_service_range_name }}"
    private_nodes: "{{ gke_private_nodes }}"
    dns_endpoint: "{{ gke_dns_endpoint }}"
    ip_endpoint: "{{ gke_ip_endpoint }}"
    workload_identity: "{{ gke_workload_identity }}"
    shielded_nodes: "{{ gke_shielded_nodes }}"
    authorized_networks: "{{ gke_authorized_networks }}"
    security_group: "{{ gke_security_group }}"
    disk_driver: "{{ gke_disk_driver }}"
    gcsfuse_driver: "{{ gke_gcsfuse_driver }}"
    logging: "{{ gke_logging }}"
    monitoring: "{{ gke_monitoring }}"
    autoscaling_profile: "{{ gke_autoscaling_profile }}"
    tags: "{{ gke_tags }}"
    node_roles: "{{ gke_node_roles }}"
    kubernetes_account: "{{ gke_kubernetes_account }}"
    dashboard: "{{ gke_dashboard }}"

_gke_missing: "{{ cloud_common_details.missing }}"
# google.cloud's modules have no deadline of their own.
_gke_job_seconds: "{{ [gpu_wait_timeout | default('') | int or 900, 900] | min }}"
