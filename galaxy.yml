---
namespace: gpuready
name: k8s
version: 0.1.0
readme: README.md
authors:
  - The gpuready.k8s maintainers
description: Takes GPU machines to Kubernetes nodes whose GPUs are proven usable
license:
  - GPL-3.0-or-later
tags: [cloud, infrastructure, kubernetes, gpu, nvidia]
dependencies:
  amazon.aws: ">=10.1.2,<13.0.0"
  google.cloud: ">=1.10.2"
  kubernetes.core: ">=6.2.0"
build_ignore:
  - ".*"
  - "*.tar.gz"
  - Makefile
  - ansible.cfg
  - gpu-reports
  - inventories/sandbox*
  - execution-environment.yml
  - molecule
  - playbooks/collections
  - pyproject.toml
  - requirements-dev.txt
  - requirements.yml
  - tests
