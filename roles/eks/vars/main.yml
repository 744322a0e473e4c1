---
_eks_aws:
  region: "{{ gpu_region | default('') or omit }}"
  profile: "{{ eks_profile or omit }}"
  access_key: "{{ eks_access_key or omit }}"
  secret_key: "{{ eks_secret_key or omit }}"
  session_token: "{{ eks_session_token or omit }}"
  endpoint_url: "{{ eks_endpoint_url or omit }}"

_eks_cloud: "{{ _eks_aws | combine({'provider': 'eks'}) }}"

_eks_arn: "{{ _cloud_common_found.id | default('') | split(':') }}"
_eks_planned_region: "{{ {'region': _eks_arn[3]} if _eks_arn | length > 3 else {} }}"

_eks_cluster_options:
  eks:
    role: "{{ eks_cluster_role }}"
    vpc_cidr: "{{ eks_vpc_cidr }}"
    public_access: "{{ eks_public_access }}"
    public_access_cidrs: "{{ eks_public_access_cidrs or none }}"
    tags: "{{ eks_tags }}"
    addons: "{{ eks_addons }}"
    autoscaler: "{{ eks_autoscaler }}"
    autoscaler_image: "{{ eks_autoscaler_image }}"
    autoscaler_role: "{{ eks_autoscaler_role }}"

# The module plans what is missing, and these tasks make it.
_eks_role: "{{ cloud_common_details[_eks_purpose] }}"
_eks_network: "{{ cloud_common_details.network }}"
_eks_tags: "{{ cloud_common_details.tags }}"
_eks_named_tags: "{{ _eks_tags | combine({'Name': _eks_network.name}) }}"
