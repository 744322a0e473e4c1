---
aks_subscription_id: ""
aks_resource_group: ""
aks_tenant: ""
aks_client_id: ""
aks_secret: ""
aks_auth_source: ""
aks_cloud_environment: ""
aks_endpoint_url: ""
aks_subnet_id: ""
aks_pod_subnet_id: ""
aks_api_version: ""
aks_tier: ""
aks_authorized_ip_ranges: []
aks_identity: ""
aks_service_cidr: ""
aks_node_os_upgrades: ""
aks_tags: {}
