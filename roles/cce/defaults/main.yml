---
cce_cloud: ""
cce_auth: {}
cce_endpoint_url: ""
cce_addon_endpoint_url: ""
cce_api_address: ""
cce_gpu_addon: ""
cce_gpu_addon_version: ""
cce_gpu_driver_url: ""
cce_autoscaler: ""
cce_zones: []
cce_key_pair: ""
cce_public_key: ""
