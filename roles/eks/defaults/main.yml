---
eks_profile: ""
eks_access_key: ""
eks_secret_key: ""
eks_session_token: ""
eks_endpoint_url: ""
eks_subnets: []
eks_node_role: ""
eks_cluster_role: ""
eks_vpc_cidr: ""
eks_public_access: ""
eks_public_access_cidrs: []
eks_tags: {}
eks_addons: ""
eks_autoscaler: ""
eks_autoscaler_image: ""
eks_autoscaler_role: ""
