---
# An image with all that the playbooks need. The collection itself comes with the AWX project.
version: 3
images:
  base_image:
    name: quay.io/fedora/fedora:44
dependencies:
  python_interpreter:
    package_system: python3
  # The versions that the tests run with.
  ansible_core:
    package_pip: ansible-core==2.19.15
  ansible_runner:
    package_pip: ansible-runner==2.4.3
  galaxy:
    collections:
      - {name: amazon.aws, version: 10.1.2}
      - {name: google.cloud, version: 1.10.2}
      - {name: kubernetes.core, version: 6.2.0}
  python:
    - azure-identity==1.27.1
    - boto3==1.45.8
    - botocore==1.45.8
    - google-auth==2.63.7
    - kubernetes==37.0.3
    - openstacksdk==4.27.0
  system:
    - helm [platform:rpm]
    - openssh-clients [platform:rpm]
  exclude:
    # kubernetes.core asks for it. We run no kubectl, and Fedora has it only under names with a version.
    system: [kubernetes-client]
