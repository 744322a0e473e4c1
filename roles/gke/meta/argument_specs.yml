---
argument_specs:
  main:
    short_description: Manage a GKE cluster, its networks and its node pools
    version_added: 0.1.0
    description:
      - Brings the cluster that the inventory host stands for to the pools in C(gpu_pools).
      - It also reads C(gpu_region), C(gpu_cluster_name), C(gpu_cluster_create), C(gpu_cluster_version), C(gpu_kubeconfig),
        C(gpu_context), C(gpu_allow_disruption), C(gpu_allow_replace) and C(gpu_wait_timeout).
      - Follow it with the role C(nvidia_gpu_stack), as the playbook C(cloud) does.
    author: The gpuready.k8s maintainers
    examples: |
      - name: Get a pool with allocatable GPUs
        hosts: localhost
        gather_facts: false
        vars:
          gpu_cluster_name: research
          gke_project: my-project
          gpu_region: us-central1
          gpu_pools:
            - {name: train, instance_type: g2-standard-8, zones: [us-central1-a], count: 1}
        roles:
          - gpuready.k8s.gke
          - gpuready.k8s.nvidia_gpu_stack
    options: &options
      gke_project:
        description: The id of the project. Empty means E(GCP_PROJECT).
        type: str
        default: ""
      gke_auth_kind:
        description:
          - How to log in, as in google.cloud. It is V(serviceaccount), V(accesstoken), V(application) or
            V(machineaccount).
          - Empty means E(GCP_AUTH_KIND), or the kind of the given credential. With neither the run fails, as nothing is
            searched for.
        type: str
        default: ""
      gke_service_account_file:
        description:
          - The path of a service account's JSON key, whose tokens are renewed. Empty means E(GCP_SERVICE_ACCOUNT_FILE).
        type: str
        default: ""
      gke_service_account_contents:
        description: A service account's JSON key. Empty means E(GCP_SERVICE_ACCOUNT_CONTENTS).
        type: raw
        default: ""
        no_log: true
      gke_service_account_email:
        description: Which of the machine's own accounts to log in as. Empty means E(GCP_SERVICE_ACCOUNT_EMAIL).
        type: str
        default: ""
      gke_access_token:
        description:
          - An OAuth token. Empty means E(GCP_ACCESS_TOKEN).
          - It cannot be renewed, so it may end during a slow creation. The next run goes on from there.
        type: str
        default: ""
        no_log: true
      gke_endpoint_url:
        description:
          - One other address for all of Google's APIs. Empty means E(GCP_ENDPOINT_URL), or else Google's own.
          - google.cloud's modules, which create the networks, ignore it.
        type: str
        default: ""
      gke_api_address:
        description:
          - Which address of the cluster's Kubernetes API to use. By default the public IP address, or else the DNS
            endpoint if that is open to this identity, or else the private address.
          - It is V(public), V(dns) or V(private).
        type: str
        default: ""
      gke_zones:
        description:
          - The zones of a new cluster, and of new pools that name none. Empty means the region's first three for a
            cluster, and the cluster's for a pool.
          - A new cluster gets C(default-pool), with one C(e2-standard-4) in each zone, unless a pool of that name is
            listed. If that entry has C(state=absent), the first listed pool without GPUs and taints takes its place.
          - In a module it is C(pool_defaults.zones).
        type: raw
        default: ""
      gke_node_service_account:
        description:
          - The address of the account of new pools. Empty means Compute Engine's default account.
          - In a module it is C(pool_defaults.gke.service_account).
        type: str
        default: ""
      gke_network_prefix:
        description:
          - What the names of new networks begin with. Empty means the cluster's name. Networks are global, so a cluster
            of the same name in another region needs a prefix of its own.
          - In a module it is C(pool_defaults.gke.network_prefix).
        type: str
        default: ""
      gke_network:
        description:
          - An existing network for the cluster, which gets no firewall rule. By default one is made, and named after
            the cluster.
          - It is set at creation, and a value that differs later is refused.
        type: str
        default: ""
      gke_subnetwork:
        description:
          - The cluster's subnet. By default the one that has the network's name.
          - It is set at creation, and a value that differs later is refused.
        type: str
        default: ""
      gke_node_range:
        description:
          - The address range of the primary subnet. By default V(10.0.0.0/19).
          - A network is never changed, so a value that differs from a live one is refused.
        type: str
        default: ""
      gke_mtu:
        description:
          - The MTU of the primary network, from 1300 to 8896. By default 8896.
          - A network is never changed, so a value that differs from a live one is refused.
        type: raw
        default: ""
      gke_gpu_ranges:
        description:
          - The address range of each GPU subnet, from C(PREFIX-gpu-0) up. A3 Mega has eight, and A3 High four. By
            default they are eighths of V(192.168.0.0/16).
          - A network is never changed, so a value that differs from a live one is refused.
        type: raw
        default: ""
      gke_gpu_mtu:
        description:
          - The MTU of the GPU networks, from 1300 to 8896. By default 8244.
          - A network is never changed, so a value that differs from a live one is refused.
        type: raw
        default: ""
      gke_internal_ranges:
        description:
          - The sources that a new network lets in on every port, none wider than /8. By default its own subnet.
          - A network is never changed, so a value that differs from a live one is refused.
        type: raw
        default: ""
      gke_allow_iap_ssh:
        description:
          - Whether the primary network lets in SSH from Google's Identity-Aware Proxy. By default a new one does not.
          - V(true) adds the firewall rule, and V(false) removes it.
        type: raw
        default: ""
      gke_allow_ping:
        description:
          - Whether the primary network lets in ICMP from anywhere. By default a new one does not.
          - V(true) adds the firewall rule, and V(false) removes it.
        type: raw
        default: ""
      gke_channel:
        description:
          - The release channel. By default V(regular) for a new cluster. V(unspecified), which Google has deprecated,
            means none.
          - A change needs consent, as it can start upgrades.
        type: str
        default: ""
      gke_hold_upgrades:
        description:
          - Whether a maintenance exclusion stops node and minor upgrades until the version's support ends. By default
            it is on in a new cluster.
          - Turning it off needs consent.
        type: raw
        default: ""
      gke_dataplane_v2:
        description:
          - Whether the cluster uses Dataplane V2. By default it is on in a new cluster.
          - It is set at creation, and a value that differs later is refused.
        type: raw
        default: ""
      gke_multi_networking:
        description:
          - Whether multi-networking gives nodes and pods further interfaces. By default it is on in a new cluster.
          - A change needs consent, as it restarts the network agent on every node.
        type: raw
        default: ""
      gke_pod_range:
        description:
          - The pods' address range. A bare mask lets GKE pick the range. By default V(/14).
          - It is set at creation, and a value that differs later is refused.
        type: str
        default: ""
      gke_service_range:
        description:
          - The services' address range. A bare mask lets GKE pick the range. By default V(/20).
          - It is set at creation, and a value that differs later is refused.
        type: str
        default: ""
      gke_network_project:
        description:
          - The host project of a Shared VPC, which has C(gke_network). It needs C(gke_pod_range_name), and a host that
            lets this project's GKE service agents use the subnet.
          - In a module it is C(pool_defaults.gke.network_project).
        type: str
        default: ""
      gke_pod_range_name:
        description:
          - An existing secondary range of C(gke_subnetwork) for the pods, in place of C(gke_pod_range).
          - It is set at creation, and a value that differs later is refused.
        type: str
        default: ""
      gke_service_range_name:
        description:
          - The same for the services. In a Shared VPC the default is a range that GKE keeps outside the subnet.
        type: str
        default: ""
      gke_private_nodes:
        description:
          - Whether nodes have no public address, unless their pool says otherwise. By default they have one.
          - A network that the collection makes gets a Cloud NAT, which is billed and goes with the network. Any other
            without one gives a warning.
          - It is set at creation, and a value that differs later is refused.
        type: raw
        default: ""
      gke_dns_endpoint:
        description:
          - Whether the API takes requests at its DNS name, from any address and whatever C(gke_authorized_networks)
            says. IAM guards it. By default it does not.
          - Turning it off needs consent.
        type: raw
        default: ""
      gke_ip_endpoint:
        description:
          - Whether the API has IP addresses. By default it has. V(false) needs C(gke_dns_endpoint).
          - Turning it off needs consent.
        type: raw
        default: ""
      gke_workload_identity:
        description:
          - Whether the cluster has Workload Identity. By default it is on in a new cluster.
          - Turning it off needs consent.
        type: raw
        default: ""
      gke_shielded_nodes:
        description:
          - Whether nodes must prove their identity. By default it is on in a new cluster.
          - A change needs consent, as it replaces every node.
        type: raw
        default: ""
      gke_authorized_networks:
        description:
          - Up to 50 address ranges that may reach the cluster's API. Include the controller's. An empty list lifts the
            limit.
          - By default a new cluster has none, so B(its API takes valid credentials from any address).
          - A change is made in place.
        type: raw
        default: ""
      gke_security_group:
        description:
          - The Google group for RBAC, named C(gke-security-groups@DOMAIN). By default there is none, and an empty list
            removes it.
          - A change is made in place.
        type: raw
        default: ""
      gke_disk_driver:
        description:
          - Whether the cluster has the CSI driver for persistent disks. By default it is on in a new cluster.
          - Turning it off needs consent.
        type: raw
        default: ""
      gke_gcsfuse_driver:
        description:
          - Whether the cluster has the CSI driver for Cloud Storage FUSE. By default it is on in a new cluster.
          - Turning it off needs consent.
        type: raw
        default: ""
      gke_logging:
        description:
          - The components that log. By default V(system_components) and V(workloads) for a new cluster.
          - A change is made in place.
        type: raw
        default: ""
      gke_monitoring:
        description:
          - The components that are monitored. By default V(system_components) and V(dcgm) for a new cluster.
          - A change is made in place.
        type: raw
        default: ""
      gke_autoscaling_profile:
        description:
          - V(balanced) or V(optimize_utilization). By default the latter for a new cluster.
          - A change is made in place.
        type: str
        default: ""
      gke_tags:
        description:
          - The cluster's cloud labels. By default it has none.
          - A change is made in place.
        type: raw
        default: ""
      gke_node_roles:
        description:
          - The roles that the nodes' accounts are granted on the project, in place of the default. Add
            V(roles/artifactregistry.reader) for private images.
          - On a cluster that the collection made, the default is V(roles/container.defaultNodeServiceAccount). An
            account goes without it if it is an Editor or Owner, or has all of V(roles/logging.logWriter),
            V(roles/monitoring.metricWriter) and V(roles/monitoring.viewer). An empty list grants nothing.
          - A binding is added under the policy's etag and never removed, not by a teardown either, since other clusters
            may rely on it.
        type: raw
        default: ""
      gke_kubernetes_account:
        description:
          - A Kubernetes service account whose pods act as a Google account, through Workload Identity. By default there
            is none.
          - It has C(name), C(namespace) (by default V(default)) and C(google_account) (by default the nodes' account).
            Its binding is never removed.
        type: raw
        default: ""
      gke_dashboard:
        description:
          - Whether Cloud Monitoring has a dashboard of the GPUs' utilisation and memory, and of the DCGM series. By
            default it has, if the collection made the cluster.
          - V(false) removes it.
        type: raw
        default: ""
  inspect:
    short_description: Get access to the cluster and read its pools, and write nothing
    description: Get access to the cluster and read its pools, and write nothing.
    options: *options
  teardown:
    short_description: Remove what the collection made for the cluster, once that is confirmed
    description: Remove what the collection made for the cluster, once that is confirmed.
    options: *options
