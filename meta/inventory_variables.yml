---
# The variables that the playbooks and several roles read. The manual's reference is made from this list, and a
# misspelt name is found by it. The defaults are only stated here: the places that read a variable apply them.
gpu_provider:
  description:
    - Who runs the cluster. It is the name of a cloud's role, such as V(eks), or V(existing) for any cluster with a
      kubeconfig.
    - The playbook C(cloud) needs it. The others take V(existing) without it, but C(teardown) does so only for a host
      that has C(gpu_kubeconfig) or C(gpu_context).
  type: str
gpu_region:
  description: The cluster's region. Its fallback on each cloud is that of the modules' option C(region).
  type: str
gpu_pools:
  description:
    - The cluster's node pools, each with the fields of M(gpuready.k8s.gpu_node_pool). A pool that is left out is left
      alone. A text in JSON or YAML, as from INI or a survey, is read as the list.
    - The playbooks C(doctor) and C(verify) judge these pools, and without them every GPU node.
  type: list
gpu_cluster_name:
  description:
    - The cluster's name or id at the provider. By default the inventory host's name. On AKS the id holds the
      subscription and the resource group, and GKE takes only a name.
    - An id of another region, account or subscription than the host's is refused.
  type: str
gpu_cluster_create:
  description:
    - Whether a missing cluster is created, on a cloud where the collection can do that. Otherwise it is an error, so
      that a typo builds nothing.
  type: bool
  default: false
gpu_cluster_version:
  description:
    - The cluster's Kubernetes version, in quotes.
    - It is the option C(version) of M(gpuready.k8s.gpu_cluster).
  type: str
gpu_kubeconfig:
  description:
    - A kubeconfig, as a path or a mapping, for the provider V(existing) or as another route to a cloud's cluster. It
      replaces every C(K8S_AUTH_*) variable. A route that leads to another cluster is refused.
    - Without it, the provider V(existing) takes those variables, then E(KUBECONFIG), then C(~/.kube/config).
  type: raw
gpu_context:
  description: The kubeconfig's context. By default the one that is current when the run starts.
  type: str
gpu_allow_disruption:
  description:
    - Consent to changes that can stop running jobs, such as a roll of the nodes, an eviction or a reboot. Give it for
      one run, with C(-e).
    - V(true) holds everywhere. Pool names, as a list or with commas between them, hold only for those pools, and
      V(research/train) only for the cluster with that inventory host or name.
  type: raw
  default: false
gpu_max_unready:
  description:
    - How many nodes of a pool may be broken without failing the run or the doctor. A count, or a percentage such as
      V(10%), which is rounded down. They stay warnings, and a pool with no working node is never ready.
    - It holds for the successor of a replaced pool too. A node that has not joined does not count, as it cannot be told
      from one that is starting.
  type: raw
  default: 0
gpu_prices:
  description:
    - Your own price for an hour, by instance type, for plans and the playbook C(fleet). It wins over the cloud's.
  type: dict
gpu_max_hourly_cost:
  description:
    - Refuses a plan after which a cluster's pools can cost more for an hour, or whose cost is unknown. One that adds no
      machine, or lowers the cost, passes.
  type: float
gpu_rollout:
  description:
    - C({pools_at_once, checks, wait_for_jobs}) takes disruptive changes of pools in turn, as the option C(rollout) of
      M(gpuready.k8s.gpu_node_pool). The checks take their options from C(gpu_verify).
  type: dict
gpu_allow_replace:
  description:
    - The pools that may be replaced, as a list or as names with commas between them. Give it for one run, with C(-e).
  type: list
  default: []
gpu_wait_timeout:
  description:
    - The seconds to wait for a cloud's cluster, and again for its pools.
    - A value under 900 also shortens each wait for GKE's networks, and one under 300 the wait for the Cluster
      Autoscaler on EKS.
  type: int
  default: 3600
gpu_clusters_group:
  description: The inventory group in which each host stands for a cluster. Give it with C(-e).
  type: str
  default: gpu_clusters
gpu_hosts_group:
  description: The inventory group of the GPU machines that are reached over SSH. Give it with C(-e).
  type: str
  default: gpu_hosts
gpu_member_of:
  description:
    - On a GPU host, the inventory name of its cluster. A host without it gets the host stack alone, and the doctor
      judges it alone.
  type: str
gpu_node_name:
  description:
    - On a GPU host, the name of its Node. By default the host's inventory name, and for the doctor also the Node that
      has its machine id.
    - Work on a host is refused when its Node shows another machine id.
  type: str
gpu_batch_size:
  description:
    - The GPU hosts that are drained at a time after the first. A number from 1, or a share such as V(25%).
    - Like the next two, it may stand on a host or on its cluster. Where hosts differ, the smallest counts.
  type: raw
  default: 1
gpu_max_out_of_service:
  description:
    - The most nodes of a cluster that may be in maintenance at once, with those that earlier runs left and those that
      you drained with M(gpuready.k8s.gpu_node_maintenance). Batches shrink to fit, and a drain beyond it is refused.
    - Unstated, such nodes give a warning.
  type: int
gpu_canary_checks:
  description:
    - The checks of M(gpuready.k8s.gpu_workload_check) that a cluster's first drained node must pass before it is
      uncordoned, as must one that an earlier run left. V(none) turns them off. C(gpu_verify) gives their options.
    - Unstated, C(upgrade_driver) runs V(cuda), whose pod gets two minutes to start, and C(bare_metal) runs it only to
      finish an upgrade.
    - A check that cannot run, as for want of its image or of the role C(gpuready-verify), gives a warning. With
      C(require_all) in C(gpu_verify) it stops the run.
  type: list
gpu_upgrade_give_up:
  description:
    - For C(upgrade_driver), return the nodes that an upgrade left out of service, each with the driver that is loaded
      on it. Packages that had moved on are put back. No other host is changed, and no version is needed.
  type: bool
  default: false
gpu_snapshot:
  description: For C(doctor) and C(fleet), a file or a dump's folder to read in place of the cluster and its cloud.
  type: path
gpu_doctor_deep:
  description: For C(doctor), whether to also read a sample of the logs of running GPU pods.
  type: bool
  default: false
gpu_save_snapshot:
  description: For C(doctor), whether to write C(CLUSTER-snapshot.json) beside the reports.
  type: bool
  default: false
gpu_report_dir:
  description:
    - For C(plan), C(doctor), C(verify) and C(fleet), the folder for the reports. A relative path starts where you
      run the playbook.
  type: path
  default: gpu-reports
gpu_plan_fail_on_change:
  description:
    - For C(plan), whether to fail when a run would change anything. That makes it a drift check. The plan's file is
      written all the same.
  type: bool
  default: false
gpu_approved_plan:
  description:
    - A file that C(plan) wrote, or a folder with one for each cluster. A run then refuses, before its first write, if
      it would do more or stop more jobs than that plan. It may do less, so an interrupted run can be repeated.
    - In a workflow of AWX, the word V(artifact) stands for the plans that an earlier job of C(plan) has passed on. A
      cluster that has none is refused.
    - It gives no consent, and C(teardown) refuses to run with it.
  type: path
gpu_plan_for:
  description:
    - For C(plan), the playbook whose run is planned. It is V(cloud), V(stack), V(bare_metal), V(upgrade_driver),
      V(remove_host_stack) or V(repair).
    - V(all) plans what the first three would do together.
  type: str
  default: all
gpu_repair_nodes:
  description:
    - For C(repair), the nodes to repair, as a list or with commas between them. Each is looked for in every cluster of
      the run, and a name that two clusters have is refused.
    - With none, C(repair) lists what the doctor and the check C(health) would repair, and changes nothing.
  type: list
gpu_repair_action:
  description: For C(repair), V(auto), V(drain), V(reboot), V(replace) or V(return). They are the actions of
    M(gpuready.k8s.gpu_node_repair).
  type: str
  default: auto
gpu_repair_reason:
  description: For C(repair), why. It is kept on the node, and an Xid in it counts as evidence for V(auto).
  type: str
gpu_repair_max:
  description: For C(repair), the most nodes of a cluster that may be out for repair at once, those of earlier runs included.
  type: int
  default: 1
gpu_repair_force:
  description: For C(repair), whether to go on although most of the node's pool fails alike.
  type: bool
  default: false
gpu_repair_checks:
  description: For C(repair), the checks that a node must pass before it returns, or V(none). C(gpu_verify) holds their options.
  type: list
  default: [health, cuda]
gpu_repair_timeout:
  description: For C(repair), the seconds that each wait may take, such as for the drain, the reboot or the GPUs.
  type: int
  default: 1800
gpu_verify_checks:
  description:
    - For C(verify), the checks to run, of V(health), V(cuda), V(dcgm), V(burn), V(nccl) and V(vllm). A list, or names
      with commas between them.
  type: list
  default: [cuda]
gpu_verify_nodes:
  description: For C(verify), the nodes to test. By default every GPU node of C(gpu_pools).
  type: list
gpu_verify_cordon_failed:
  description: For C(verify), whether to cordon the nodes that fail.
  type: bool
  default: false
gpu_verify_strict:
  description: For C(verify), whether a warning fails the node, such as a figure below its default floor.
  type: bool
  default: false
gpu_verify:
  description:
    - For C(verify), any other options of M(gpuready.k8s.gpu_workload_check).
    - Its images follow C(nvidia_gpu_stack_mirror). With C(nvidia_gpu_stack_pull_secrets) the Jobs run in the stack's
      namespace, where those Secrets are.
  type: dict
  default: {}
gpu_fleet_measure_use:
  description: For C(fleet), whether to look for idle GPUs. It is the option C(measure_use) of M(gpuready.k8s.gpu_fleet_info).
  type: bool
  default: true
gpu_fleet_prometheus:
  description:
    - For C(fleet), the Prometheus that has DCGM's metrics, as V(NAMESPACE/SERVICE:PORT) or a URL. By default one is
      looked for in the cluster.
  type: str
gpu_fleet_idle_minutes:
  description: For C(fleet), for how long Prometheus must have seen a held GPU idle.
  type: int
  default: 30
gpu_teardown_confirm:
  description:
    - For C(teardown), the names of the clusters to tear down, as a list or with commas between them. A name is
      C(gpu_cluster_name), or else the inventory host's.
    - A name that two clusters of the run share confirms neither. Give their inventory hosts or their ids.
    - Give it with C(-e) or a survey, since in an inventory it would confirm every run. It is no consent to stop jobs.
  type: list
gpu_awx_project:
  description: For C(awx), which needs it, the name in AWX of the project that holds this repository.
  type: str
gpu_awx_inventory:
  description: For C(awx), which needs it, the name of the inventory in AWX.
  type: str
gpu_awx_credentials:
  description: For C(awx), the names of the credentials of every template. By default they are left as they are.
  type: list
gpu_awx_execution_environment:
  description:
    - For C(awx), the name of the templates' execution environment. By default it is left as it is, and a new template
      gets AWX's own, whose ansible-core may be too old.
  type: str
gpu_awx_organization:
  description: For C(awx), the organization of the templates and the workflows.
  type: str
  default: Default
gpu_awx_prefix:
  description: For C(awx), the start of the templates' names.
  type: str
  default: GPU
gpu_awx_workflows:
  description:
    - For C(awx), the playbooks that get a workflow of their own, named as in C(GPU cloud with approval). By default
      all that C(gpu_plan_for) can name. A workflow that is left out is left as it is.
  type: list
gpu_awx_workflow_playbook:
  description:
    - For C(awx), the playbook of the workflow C(GPU plan, approve, apply, verify). It is V(cloud), V(stack),
      V(bare_metal) or V(upgrade_driver).
  type: str
  default: cloud
