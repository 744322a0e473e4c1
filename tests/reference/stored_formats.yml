---
# The stored names and records that are no keys of _core/markers.py. A provider's own are in its docs.yml.
# The texts are Markdown.
Kubernetes objects:
  text: The collection writes as the field manager `gpuready`. A name in capitals stands for a value.
  headings: [Name, Is]
  rows:
    "`gpuready-nvidia-device-plugin`": >-
      The plain device plugin's DaemonSet. The suffix `-runtimeclass` marks one for pools whose default runtime is not
      NVIDIA's, `-xN` one for time-slicing, and `-mig` one for pools whose cloud sets up MIG.
    "`gpuready-dcgm-exporter`": >-
      The plain DCGM exporter's DaemonSet, also with the suffix `-runtimeclass`, and its headless Service, whose port
      `metrics` is 9400.
    "`gpuready-gpu-feature-discovery`": >-
      GPU Feature Discovery's DaemonSet, with the plugin's suffixes, for the plain plugin's pools beside the operator.
    "`gpuready-dcgm-counters`": The ConfigMap of the exporter's counters.
    "`gpuready-time-slicing-N`, `gpuready-mps-N`": >-
      A device plugin's config, and the value of the node label `nvidia.com/device-plugin.config` that chooses it. For
      MIG the label is `nvidia.com/mig.config=all-PROFILE`.
    "`gpuready-critical-pods`": The ResourceQuota that admits `system-node-critical` pods, where the cluster asks for one.
    "`gpuready-gpu-operator`": The GPU Operator's Helm release.
    "`gpuready-gpu-operator-record`": >-
      A ConfigMap that is made before that release and deleted after it, so that an interrupted switch, move or removal
      can be finished. `record` holds a copy of the Helm record, and `nfd` says whether the release brings NFD.
    "`gpuready-device-plugin`": The ConfigMap of the operator's plugin configs. Its default entry is `gpuready-whole-gpus`.
    "`gpuready-operator-fences-DIGEST`": >-
      Only in the old layout: a DaemonSet that labels a joining node before the operator sees it. Its ServiceAccount,
      ClusterRole and binding are named `gpuready-operator-fences`.
    "`gpuready-SERVICE`": The ServiceMonitor of an exporter's Service.
    "`gpuready-gpus`": The PrometheusRule, its group of rules, and the uid of the Grafana dashboard.
    "`gpuready-gpu-dashboard`": The dashboard's ConfigMap, with the key `gpuready-gpus.json`.
    "`/opt/gpuready`": The folder in a gate's pod under which its DaemonSet mounts the ConfigMap `gpuready-gate`.
    "`gpuready-verify-RUN`": The temporary namespace, PriorityClass and Secret of one run of the workload checks.

The annotation gpuready/managed:
  text: >-
    It is JSON, and empty parts are left out. Damaged JSON or a newer `version` fails the task before any write, and
    unknown keys are kept. A toleration stops being the collection's when someone edits it, or when Helm sets the list
    again. Helm 3 does not set a list that already equals its values, so such an entry can still be pruned.
  headings: [Key, Holds]
  rows:
    "`version`": "`1`"
    "`labels`": The labels that the collection added to a node, as a mapping.
    "`taints`": The taints that it added to a node, in the API's form.
    "`tolerations`": The tolerations that it added to a DaemonSet, ClusterPolicy or NVIDIADriver, in the API's form.
    "`pool`": With the provider `existing`, the node's pool as it was last stated, without `nodes`.

The Helm values:
  text: >-
    The collection sets these in the GPU Operator's release, below `nvidia_gpu_stack_operator_values`. Tolerations, plugin
    configs and the choices for the driver only grow; override one to go back.
  headings: [Value, Is]
  rows:
    "`enabled` of `driver`, `toolkit`, `devicePlugin`, `dcgmExporter`": >-
      On when the operator supplies that layer to any pool. On Talos, driver and toolkit come from system extensions.
    "`daemonsets.tolerations`, NFD's `worker.tolerations`": The chart's entries and the GPU pools' taints.
    "`operator.tolerations`, and those of NFD's `master` and `gc`": The same, when no untainted node is left.
    "NFD's `worker.affinity`": >-
      Keeps out the pools that the operator must not see yet. Your own terms narrow it further.
    "`nfd.enabled`": Off when someone else's NFD DaemonSet exists. State `true` to keep the collection's.
    "`driver.version`": >-
      `LEGACY_DRIVER_VERSION` when a pool has a V100, P100, P40, P4 or M60.
    "`driver.repository`, `driver.usePrecompiled`": SUSE's images on SLES.
    "`driver.nvidiaDriverCRD`, `extraObjects`": >-
      The NVIDIADriver `default`, which selects the nodes that want a driver. Civo's k3s image has the chart's own.
    "`hostPaths.driverInstallDir`": Where the driver lies on Talos, and on GKE with Google's installer.
    "`toolkit.env`": >-
      The socket on RKE2 (`+rke2` in the kubelet's version), also the generated config on k3s (`+k3s`), and also the
      template on MicroK8s (the label `microk8s.io/cluster`). Canonical Kubernetes (the label `k8sd.io/role`) needs
      `CONTAINERD_SOCKET` and `CONTAINERD_CONFIG` from you if it has a `containerd-base-dir`.
    "`devicePlugin.config`, `migManager`": The pools' sharing. The MIG manager is off until a pool asks for MIG.
    "`cdi`": >-
      Off on Civo's Talos image and where only node images with containerd 1.x bring the toolkit. On for GKE with
      Google's installer.
    "`dcgmExporter.config`": The exporter's counters.
    "`dcgmExporter.serviceMonitor.enabled`, `operator.upgradeCRD`": Off, as the collection does both itself.

Labels that steer the GPU Operator:
  text: The collection sets these on nodes, and lists those that are `false` in `gpuready/operator-fences`.
  headings: [Label, Is set on]
  rows:
    "`nvidia.com/gpu.deploy.operands=false`": >-
      A node with the plain plugin or someone else's, and one in no pool that shows a GPU at the first install.
    "`nvidia.com/gpu.deploy.driver=pre-installed`": >-
      A node of the operator that has its own driver. The operator's driver pod would write the same.
    "`nvidia.com/gpu.deploy.mig-manager=false`, `nvidia.com/gpu.deploy.dcgm-exporter=false`": >-
      A node of the operator whose cloud sets up MIG, or that has another exporter.
    "`nvidia.com/gpu.deploy.driver=false`, `nvidia.com/gpu.deploy.container-toolkit=false`": >-
      Only in the old layout, a node that has its own driver or toolkit.
    "`feature.node.kubernetes.io/pci-10de.present=true`": >-
      Only in the old layout, a node with one of those two, which the operator would otherwise erase.

The Helm record:
  text: >-
    The value `gpuready.record` of the GPU Operator's release is JSON, which the chart ignores. Through it, a pool that
    is left out of the list or scaled to zero changes no value. A `helm upgrade` by hand can drop it. Beside it,
    `gpuready.digest` is a digest of the other values.
  headings: [Key, Holds]
  rows:
    "`version`": "`2`, or `1` for the old layout."
    "`chart`": What tells the installed chart from another, such as its version or a digest of a local copy.
    "`pools`": >-
      By pool, the `layers` that the operator supplies, the `terms` that select its nodes, and the `fences` that the
      pool sets itself. A cloud adds `in_cloud`, `has_own_mig`, and the layers that come `from_image`.
    "`taints`": The taints that the release tolerates.
    "`plugin_configs`": The device plugin's configs, by name.
    "`runtime`": The Kubernetes distribution for which the toolkit was set up.
    "`needs`": The choices for the driver that earlier runs made.
    "`runtime_class`": The RuntimeClass `nvidia` as it was before the operator took it over.

Files on a GPU host:
  text: The first three are records. The others are settings that the role `nvidia_gpu_stack` keeps.
  headings: [File, Meaning]
  rows:
    "`/etc/gpuready/driver.json`": >-
      The driver is the role's. It holds `format` (`1`), `source`, `flavour`, `version`, and the `previous` version.
    "`/var/lib/gpuready/initramfs-without-nouveau`": >-
      The initramfs was rebuilt without nouveau. Remove it, and the next driver activation rebuilds it.
    "`/var/lib/gpuready/stopped-services`": >-
      The units that were stopped for a change of driver, one a line. It is removed once they run again.
    "`/run/gpuready/runtime-undo.json`": >-
      The container runtime's files as they were, from the first edit until it is known to be well. A reboot clears it.
    "`/run/gpuready/removal-needs-reboot`": A removal of the stack has begun, and the reboot that ends it is still owed.
    "`gpuready-cuda`, `gpuready-container-toolkit`": >-
      The two package repositories, in `/etc/apt/sources.list.d`, `/etc/yum.repos.d` or `/etc/zypp/repos.d`. Their keys
      have the same names in `/usr/share/keyrings` or `/etc/pki`. Remove a key to fetch it again from the same URL.
    "`/etc/apt/preferences.d/00-gpuready-driver`": >-
      Pins the driver's packages to one version. They are held too, with `apt-mark`, `dnf versionlock` or `zypper addlock`.
    "`/etc/modprobe.d/gpuready-nouveau.conf`": Keeps nouveau from loading.
    "`/etc/modprobe.d/gpuready-coherent-memory.conf`": On a GH200, GB200 or GB300, keeps GPU memory from counting as the node's.
    "`/etc/modules-load.d/gpuready.conf`": Loads NVIDIA's modules at boot, and `ib_umad` for NVLink 5.
    "`/etc/udev/rules.d/71-gpuready-dev-char.rules`": Links NVIDIA's devices in `/dev/char` at boot.
    "`/etc/security/limits.d/99-gpuready-memlock.conf`": Lifts the locked-memory limit for logins.
    "`/etc/systemd/system/UNIT.service.d/99-gpuready-memlock.conf`": Lifts it for containerd's unit, and so for containers.
    "`/etc/systemd/system/nvidia-persistenced.service.d/gpuready.conf`": On Ubuntu, turns persistence mode on at boot.
    "`/etc/rancher/DISTRIBUTION/config.yaml.d/99-gpuready.yaml`": On RKE2 and k3s, sets the default runtime.
    "`conf.d/99-gpuready.toml`": On Canonical Kubernetes, beside containerd's config, holds the handler `nvidia`.
    "`/etc/crio/crio.conf.d/99-gpuready.conf`": Holds CRI-O's handler `nvidia`.

The plan:
  text: >-
    `CLUSTER-plan.json` is written to [`gpu_report_dir`](variables.md#inventory-variables), and only its owner can read
    it. Readers should ignore unknown keys. A value that looks like a credential is replaced by `(hidden DIGEST)`, and
    so are install scripts and the variables in Helm values, unless they are switches, numbers or paths. As
    `gpu_approved_plan` it may have up to 32 MiB, in UTF-8 or UTF-16.
  headings: [Key, Holds]
  rows:
    "`format`, `report`": "`1` and `plan`"
    "`name`, `place`, `identity`": >-
      The cluster. An approval holds only for a cluster that agrees in every entry that both plans know.
    "`time`, `summary`": When the plan was made, and the lines that were shown.
    "`changes[].action`": "`create`, `update`, `replace` or `delete`"
    "`changes[].kind`, `name`": >-
      The object. A `*` in a name, also a field's, stands for what has no name until the run has begun, such as a new
      pool's nodes.
    "`changes[].class`": "`in_place`, `disruptive` or `replace`"
    "`changes[].fields[]`": >-
      Each changed value's `name`, `before` and `after`. With `known: false`, only the run finds the new value.
    "`changes[].jobs[]`": >-
      The GPU pods that it stops, with `name`, `node`, `gpus`, `owner` and `budgets`. `jobs_unknown` beside it says why
      they could not be listed, and `other_pods` names those without GPUs.
    "`changes[].consent[]`": The `variable` that must name the `pool`. A null pool takes `true`.
    "`changes[].flags[]`": >-
      Each has a `kind` (`irreversible`, `open_api`, `gpu_gap`, `double_billing` or `unschedulable`), a `text`, and the
      `subjects` that it hits.
    "`changes[].says`, `part_of`, `details`": >-
      Its words in the summary, the line that it shares there, and further facts. They may differ between releases.
    "`consent_needed[]`": Each `variable` with the narrowest `value` that lets the plan through, whether or not it was given.
    "`unlisted_pools[]`": The `name` of each pool that the collection made and the inventory lacks, and what is `billed`.
    "`notices[]`": The `subject`, `text` and `kind` of the other lines that begin with `!`.

Reports and snapshots:
  text: >-
    They are written to [`gpu_report_dir`](variables.md#inventory-variables), and only their owner can read them. Check mode
    writes none. They have no version number. Hosts that are in no cluster get a report named `gpu_hosts`.
  headings: [File, Holds]
  rows:
    "`CLUSTER-doctor.json`": >-
      `name`, `report` and `time`; the `ready`, `gpus`, `findings`, `pools`, `table` and `msg` of
      [`gpu_readiness_info`](modules.md#gpu_readiness_info); and `nodes`, each with `name`, `pool`, `state`, `gpus` and
      the `code` of its gravest finding.
    "`CLUSTER-verify.json`": >-
      `name`, `report` and `time`; and the `passed`, `msg`, `nodes`, `ready`, `findings` and `pools` of
      [`gpu_workload_check`](modules.md#gpu_workload_check).
    "`CLUSTER-doctor.html`, `CLUSTER-verify.html`": The same as one page, with no script and nothing to load.
    "`fleet.json`": >-
      `report` and `time`, and the groups and lists of [`gpu_fleet_info`](modules.md#gpu_fleet_info).
    "`fleet.csv`, `fleet.html`": >-
      A row for each group, whose kind is in the column `group`, and the same as one page with charts.
    "`CLUSTER-snapshot.json`": >-
      A `List` as kubectl prints one, with only the fields that the checks read: names, labels, images, placement and
      status. It has the nodes, DaemonSets and events, the GPU stack's pods, the GPU pods and
      other pods that crash or wait to start, the ClusterPolicy, the
      ResourceSlices, the ResourceClaims if there are slices or a pending pod has one, and the autoscalers' pools if no node shows a GPU.
      Its last item, of the kind
      `GpuReadySnapshot`, lists the `kinds` that could be read, and says when it was `taken` and whether it has `all_pods`.
