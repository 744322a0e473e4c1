---
argument_specs:
  main:
    short_description: Manage the GPU add-on and the node pools of a CCE cluster at Open Telekom Cloud
    version_added: 0.1.0
    description:
      - Brings the existing cluster that the inventory host stands for to the pools in C(gpu_pools).
      - It also reads C(gpu_region), C(gpu_cluster_name), C(gpu_kubeconfig), C(gpu_context), C(gpu_allow_disruption),
        C(gpu_allow_replace) and C(gpu_wait_timeout).
      - Follow it with the role C(nvidia_gpu_stack), as the playbook C(cloud) does.
    author: The gpuready.k8s maintainers
    examples: |
      - name: Get a pool with allocatable GPUs
        hosts: localhost
        gather_facts: false
        vars:
          gpu_cluster_name: research
          gpu_region: eu-de
          cce_gpu_driver_url: https://us.download.nvidia.com/tesla/570.86.15/NVIDIA-Linux-x86_64-570.86.15.run
          gpu_pools:
            - {name: train, instance_type: pi2.2xlarge.4, count: 1}
        roles:
          - gpuready.k8s.cce
          - gpuready.k8s.nvidia_gpu_stack
    options:
      cce_cloud:
        description:
          - The name of an entry in C(clouds.yaml).
          - With neither this nor C(cce_auth), openstacksdk reads the C(OS_*) variables or a file's only entry, which is
            what AWX's OpenStack credential gives.
        type: str
        default: ""
      cce_auth:
        description:
          - A login, as a mapping of C(auth_url), C(username), C(password) or C(token), C(user_domain_name), and
            C(project_id) or C(project_name) with C(project_domain_name).
          - In place of the user, an access key (AK/SK) is C(access_key) and C(secret_key), with C(security_token) if it
            is temporary. E(OS_ACCESS_KEY) and E(OS_SECRET_KEY) serve too, where there is no password or token.
        type: raw
        default: {}
        no_log: true
      cce_endpoint_url:
        description: Another address for CCE's API than the catalog's.
        type: str
        default: ""
      cce_addon_endpoint_url:
        description:
          - Another address for the API of add-ons than C(CLUSTER_ID.cce.REGION...).
          - Empty means C(cce_addon_endpoint_override) in C(clouds.yaml), or E(OS_CCE_ADDON_ENDPOINT_OVERRIDE).
        type: str
        default: ""
      cce_api_address:
        description:
          - Which address of the Kubernetes API to use, V(external) or V(internal). Empty means the external one, if the
            cluster has an EIP.
        type: str
        default: ""
      cce_gpu_addon:
        description:
          - Whether the add-on C(gpu-beta) is installed. By default it is installed when a listed pool has GPUs.
          - V(false) removes one that the collection installed, and leaves the GPUs to the collection's GPU stack.
          - While the cluster has GPU nodes, a change needs consent.
        type: raw
        default: ""
      cce_gpu_addon_version:
        description:
          - A version of the add-on that suits the cluster, or V(latest) to follow new ones. By default the highest that
            suits is installed, and then kept. An update keeps the add-on's other values.
          - While the cluster has GPU nodes, a change needs consent.
        type: str
        default: ""
      cce_gpu_driver_url:
        description:
          - The http or https address of a data centre driver's C(.run) file. An installation needs it, and later the
            live one is the default.
          - Its form is checked, and GRID and Arm drivers are refused. The nodes download it themselves, so it needs a
            route out unless it is in OBS. A new driver reaches a node only when that restarts.
          - While the cluster has GPU nodes, a change needs consent.
        type: str
        default: ""
      cce_autoscaler:
        description:
          - Whether the add-on C(autoscaler) is installed, without which autoscaled pools keep their size. By default it
            is left as it is. V(false) removes one that the collection installed.
          - It is installed at the highest version that suits, with scaling down turned on, and needs a node without
            taints to run on. While an autoscaled pool is above its minimum, installing it needs consent.
        type: raw
        default: ""
      cce_zones:
        description: The zones of new pools that state none. Empty means the first zone in which the flavor is on sale.
        type: raw
        default: []
      cce_key_pair:
        description:
          - An existing key pair for new pools that state none. Empty means one that the collection creates, with which
            nobody can log in unless C(cce_public_key) is set.
        type: str
        default: ""
      cce_public_key:
        description:
          - An OpenSSH public key for new pools that state no key, in place of C(cce_key_pair). The collection makes a
            key pair of it, and removes that when no pool uses it. OTC documents only RSA keys.
        type: str
        default: ""
