"""The IAM action that each call needs.

OTC's pages name those for clusters, nodes, the list of pools, key pairs and NAT. The others are Huawei Cloud's, whose
products these are.
"""

ACTIONS = {
    "list_clusters": "cce:cluster:list",
    "show_cluster": "cce:cluster:get",
    "issue_certificate": "cce:cluster:get",
    "list_nodes": "cce:node:list",
    "delete_node": "cce:node:delete",
    "list_pools": "cce:nodepool:list",
    "create_pool": "cce:nodepool:create",
    "update_pool": "cce:nodepool:update",
    "delete_pool": "cce:nodepool:delete",
    "list_templates": "cce:addonTemplate:get",
    "list_addons": "cce:addonInstance:list",
    "install_addon": "cce:addonInstance:create",
    "update_addon": "cce:addonInstance:update",
    "delete_addon": "cce:addonInstance:delete",
    "list_flavors": "ecs:cloudServerFlavors:get",
    "show_limits": "ecs:cloudServerQuotas:get",
    "reboot_servers": "ecs:cloudServers:reboot",
    "show_extra_specs": "ecs:flavors:get",
    "list_zones": "ecs:availabilityZones:list",
    "list_key_pairs": "ecs:serverKeypairs:list",
    "show_key_pair": "ecs:serverKeypairs:get",
    "create_key_pair": "ecs:serverKeypairs:create",
    "delete_key_pair": "ecs:serverKeypairs:delete",
    "list_disks": "evs:volumes:list",
    "list_keys": "kms:cmk:list",
    "create_key": "kms:cmk:create",
    "tag_key": "kms:cmkTag:batch",
    "schedule_key_deletion": "kms:cmk:update",
    "list_nat_gateways": "nat:natGateways:list",
    "list_snat_rules": "nat:snatRules:list",
}
