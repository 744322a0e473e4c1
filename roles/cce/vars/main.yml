---
_cce_cloud:
  provider: cce
  region: "{{ gpu_region | default('') }}"
  cloud: "{{ cce_cloud }}"
  auth: "{{ cce_auth or none }}"
  endpoint_url: "{{ cce_endpoint_url }}"
  cce_addon_endpoint_url: "{{ cce_addon_endpoint_url }}"
  cce_api_address: "{{ cce_api_address }}"

_cce_cluster_options:
  cce:
    gpu_addon: "{{ cce_gpu_addon }}"
    gpu_addon_version: "{{ cce_gpu_addon_version }}"
    gpu_driver_url: "{{ cce_gpu_driver_url }}"
    autoscaler: "{{ cce_autoscaler }}"

_cce_pool_defaults:
  zones: "{{ cce_zones or none }}"
  cce:
    key_pair: "{{ cce_key_pair }}"
    public_key: "{{ cce_public_key }}"
    autoscaler: "{{ cce_autoscaler }}"
    # The pools are planned before the add-on is written. Unless it is turned off, a GPU pool will have it.
    gpu_addon: "{{ true if cce_gpu_addon in [none, ''] else cce_gpu_addon }}"
