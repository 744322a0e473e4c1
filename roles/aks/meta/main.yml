---
galaxy_info:
  author: The gpuready.k8s maintainers
  description: Manages an AKS cluster and its GPU agent pools
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
