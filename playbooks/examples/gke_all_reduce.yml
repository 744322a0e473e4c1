---
# An all-reduce over the 16 GPUs of two nodes of the pool `train`, built from what the stack says a training pod needs.
- name: Bring the cluster to its inventory
  ansible.builtin.import_playbook: ../cloud.yml

- name: Start a two-node job
  hosts: gpu_clusters
  gather_facts: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    needs: "{{ nvidia_gpu_stack_plan.nccl.train }}"
    program: |
      import os, torch, torch.distributed as dist
      torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
      dist.init_process_group("nccl")
      ones = torch.ones(2**28, device="cuda")
      dist.all_reduce(ones)
      assert ones[0].item() == dist.get_world_size() == 16
    launch: |
      for script in {{ needs.environment_scripts | join(' ') }}; do
        # Without its script NCCL falls back to plain TCP, and the job would pass at a fraction of the speed.
        [ -r "$script" ] || { echo "$script is missing: the NCCL plugin is not on this node." >&2; exit 1; }
        source "$script"
      done
      exec torchrun --nnodes=2 --nproc-per-node=8 --node-rank="$JOB_COMPLETION_INDEX" \
        --master-addr=all-reduce-0.all-reduce --no-python python -c "$0"
    main:
      image: nvcr.io/nvidia/pytorch:25.06-py3
      command: [bash, -c, "{{ launch }}", "{{ program }}"]
    pod:
      spec:
        subdomain: all-reduce
        restartPolicy: Never
        containers: ["{{ needs.pod_template.spec.containers[0] | combine(main) }}"]
    manifests:
      - apiVersion: v1
        kind: Service
        metadata: {name: all-reduce}
        spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {job-name: all-reduce}}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: all-reduce}
        spec:
          completionMode: Indexed
          completions: 2
          parallelism: 2
          backoffLimit: 0
          template: "{{ needs.pod_template | combine(pod, recursive=true) }}"
  tasks:
    - name: Create the Job, and the Service by which its pods find each other
      kubernetes.core.k8s:
        kubeconfig: "{{ cloud_common_kubeconfig }}"
        context: "{{ cloud_common_context or omit }}"
        namespace: default
        definition: "{{ needs.claim_templates + manifests }}"
