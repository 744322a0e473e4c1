---
# What AWX installs when it updates this repository as a project. The same as galaxy.yml's dependencies.
collections:
  - {name: amazon.aws, version: ">=10.1.2,<13.0.0"}
  - {name: google.cloud, version: ">=1.10.2"}
  - {name: kubernetes.core, version: ">=6.2.0"}
