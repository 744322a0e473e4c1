"""The ids of subnets."""

_NETWORKS = "/subscriptions/0/resourceGroups/net/providers/Microsoft.Network/virtualNetworks"
NODES, PODS, OTHER_NODES, OTHER_PODS = (f"{_NETWORKS}/main/subnets/{name}" for name in ("a", "b", "c", "d"))
ELSEWHERE = f"{_NETWORKS}/other/subnets/a"
