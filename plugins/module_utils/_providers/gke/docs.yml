---
# What `make manual` says of this provider, beside the pool fields in rules.py.
options:
  project:
    description: The id of the Google Cloud project. It falls back to E(GCP_PROJECT).
    type: str
  auth_kind:
    description:
      - How to log in. It falls back to E(GCP_AUTH_KIND), then to the kind of the given credential.
      - With neither the task fails, as nothing is searched for.
    type: str
    choices: [application, machineaccount, serviceaccount, accesstoken]
  service_account_file:
    description: The path of a service account's JSON key. It falls back to E(GCP_SERVICE_ACCOUNT_FILE).
    type: path
  service_account_contents:
    description: A service account's JSON key. It falls back to E(GCP_SERVICE_ACCOUNT_CONTENTS).
    type: jsonarg
  service_account_email:
    description: Which of the machine's accounts to use. It falls back to E(GCP_SERVICE_ACCOUNT_EMAIL).
    type: str
  access_token:
    description: An OAuth token, which cannot be renewed during a long wait. It falls back to E(GCP_ACCESS_TOKEN).
    type: str
  scopes:
    description: The OAuth scopes of the login. It falls back to E(GCP_SCOPES).
    type: list
    elements: str
  gke_api_address:
    description:
      - Which address of the cluster's Kubernetes API to use. By default the public IP address, or else the DNS
        endpoint if that is open to this identity, or else the private address.
      - The DNS endpoint is checked against the system's certificate authorities, and takes the permission
        C(container.clusters.connect).
    type: str
    choices: [public, dns, private]
requirements:
  - google-auth >= 2.20.0 for GKE
notes:
  region: It is the zone of a zonal cluster, and falls back to E(GCP_REGION).
  endpoint_url: It serves all of Google's APIs, and falls back to E(GCP_ENDPOINT_URL).
  version:
    - The default is the channel's, and V("1.34") stands for its newest patch. A change moves the control plane up by
      one minor version, and needs consent. V(latest) never upgrades.
cluster:
  description:
    - The module refuses while a network is missing. The role C(gke) creates those.
  # Each option that a variable of the role sets, and so describes.
  variables:
    channel: gke_channel
    hold_upgrades: gke_hold_upgrades
    dataplane_v2: gke_dataplane_v2
    multi_networking: gke_multi_networking
    pod_range: gke_pod_range
    service_range: gke_service_range
    pod_range_name: gke_pod_range_name
    service_range_name: gke_service_range_name
    private_nodes: gke_private_nodes
    dns_endpoint: gke_dns_endpoint
    ip_endpoint: gke_ip_endpoint
    workload_identity: gke_workload_identity
    shielded_nodes: gke_shielded_nodes
    authorized_networks: gke_authorized_networks
    security_group: gke_security_group
    disk_driver: gke_disk_driver
    gcsfuse_driver: gke_gcsfuse_driver
    logging: gke_logging
    monitoring: gke_monitoring
    autoscaling_profile: gke_autoscaling_profile
    tags: gke_tags
    network: gke_network
    subnetwork: gke_subnetwork
    node_range: gke_node_range
    mtu: gke_mtu
    gpu_ranges: gke_gpu_ranges
    gpu_mtu: gke_gpu_mtu
    internal_ranges: gke_internal_ranges
    allow_iap_ssh: gke_allow_iap_ssh
    allow_ping: gke_allow_ping
    node_roles: gke_node_roles
    kubernetes_account: gke_kubernetes_account
    dashboard: gke_dashboard
stack:
  description:
    - A pool's machine type decides its fabric. With each, a training pod mounts host paths such as
      C(/usr/local/nvidia/lib64), which is in its C(LD_LIBRARY_PATH). So its namespace must allow the Pod Security level
      C(privileged).
    - C(a3-highgpu-8g) has V(tcpx), with the sidecar C(tcpx-daemon), its socket at C(/tmp), and Google's C(NCCL_*)
      tuning.
    - C(a3-megagpu-8g) has V(tcpxo), with the sidecar C(tcpxo-daemon), C(/dev/aperture_devices), C(NCCL_LIB_DIR),
      C(NCCL_FASTRAK_LLCM_DEVICE_DIRECTORY) and the script C(nccl-env-profile.sh).
    - C(a3-ultragpu-8g) and C(a4-highgpu-8g) have V(gib), with C(/usr/local/gib), C(NCCL_NET=gIB), the script
      C(set_nccl_env.sh), and on GKE's own networks the claim template C(all-mrdma).
  options:
    tcpx_version:
      - >-
        The tag of Google's NCCL plugin for A3 High. By default the pinned one. For a tag whose sidecar the collection
        does not know, give C({plugin: TAG, sidecar: TAG}).
      - Another release swaps the libraries under running jobs, so it needs consent, also when a newer collection brings
        it. State the installed tag to stay.
    tcpxo_version: The same for A3 Mega.
    gib_version: The same for A3 Ultra and A4, whose plugin has no sidecar.
    nccl_installers:
      - Whether to run the plugins' installers and the device injector. By default V(true). V(false) removes the
        collection's.
      - An installer serves every node of its machine type, also in pools that are not listed. Only another release
        restarts it; any other edit reaches only new nodes. It keeps off a pool with C(gke.rdma_installer).
      - A node of a listed pool with a fabric is ready only once the collection's installers have run there.
    network_objects:
      - Whether to keep the Network and GKENetworkParamSet objects. By default V(true). V(false) removes the
        collection's.
# The names of what the collection makes. These texts are Markdown.
stored:
  POOL, POOL-rN: A node pool, and its Nth successor.
  gpuready-created-for=CLUSTER location=LOCATION: >-
    The description that marks a network, subnet, router or firewall rule as the collection's. That of a placement policy goes
    on with `pool=`.
  PREFIX, PREFIX-gpu-N: >-
    The primary network and the GPU networks, each with a subnet of its name. The firewall rules' names start with the
    prefix too.
  PREFIX-nat: The Cloud Router and its NAT, for private nodes.
  CLUSTER-POOL-DIGEST: A pool's placement policy.
  gpuready-hold-upgrades: The cluster's maintenance exclusion.
  gpuready-CLUSTER-LOCATION: The id of the Cloud Monitoring dashboard.
  gpuready-nvidia-driver-installer-VERSION: The DaemonSet of Google's driver installer, for `default` or `latest`.
  gpuready-nccl-FABRIC-installer-RELEASE: The DaemonSet that installs an NCCL plugin, for `tcpx`, `tcpxo` or `rdma`.
  gpuready-nri-device-injector: The device injector's DaemonSet.
  vpcN, gvnic-1, rdma-N: >-
    The Network and GKENetworkParamSet objects. They are `vpc1` to `vpc4` for A3 High, and to `vpc8` for A3 Mega. The
    others are for RDMA on named networks.
