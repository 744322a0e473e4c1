---
# What `make manual` says of this provider, beside the pool fields in rules.py.
options:
  cloud:
    description:
      - The name of an entry in C(clouds.yaml).
      - Without it or O(auth), openstacksdk reads E(OS_CLOUD), the other C(OS_*) variables, or a file's only entry.
    type: str
  auth:
    description:
      - A login with a password, a token or an access key (AK/SK). Where there are several, the key comes last.
      - A key can also be E(OS_ACCESS_KEY) and E(OS_SECRET_KEY), or C(ak) and C(sk) in C(clouds.yaml).
      - With O(auth.auth_url) and no O(cloud), neither C(clouds.yaml) nor the environment is read.
    type: dict
    suboptions:
      auth_url:
        description: The address of IAM, such as V(https://iam.eu-de.otc.t-systems.com/v3).
        type: str
      username:
        description: The user's name.
        type: str
      password:
        description: The user's password.
        type: str
      token:
        description: A token, in place of a user and a password.
        type: str
      access_key:
        description: An access key's id. It needs O(auth.auth_url) and a project, but no user or domain.
        type: str
      secret_key:
        description: The access key's secret.
        type: str
      security_token:
        description: The token that belongs to a temporary access key.
        type: str
      user_domain_name:
        description: The user's domain.
        type: str
      project_domain_name:
        description: The project's domain.
        type: str
      domain_name:
        description: The domain of both the user and the project.
        type: str
      project_name:
        description: The project that the cluster is in.
        type: str
      project_id:
        description: The project's id, in place of its name.
        type: str
  cce_addon_endpoint_url:
    description:
      - Another address for the API of add-ons, whose host name is otherwise CCE's with the cluster's id in front.
      - It falls back to C(cce_addon_endpoint_override) in C(clouds.yaml), or E(OS_CCE_ADDON_ENDPOINT_OVERRIDE).
    type: str
  cce_api_address:
    description:
      - Which address of the cluster's Kubernetes API to use. By default the external one, if it has one.
      - The server is checked against the cluster's authority on either, unless O(validate_certs) is false.
    type: str
    choices: [external, internal]
requirements:
  - openstacksdk >= 4.0.0 for CCE
notes:
  region: The default is the login's.
  endpoint_url: The default is the catalog's address of CCE.
cluster:
  description:
    - They concern add-ons, as the collection neither creates nor deletes a CCE cluster.
  # Each option that a variable of the role sets, and so describes.
  variables:
    gpu_addon: cce_gpu_addon
    gpu_addon_version: cce_gpu_addon_version
    gpu_driver_url: cce_gpu_driver_url
    autoscaler: cce_autoscaler
# The names of what the collection makes. These texts are Markdown.
stored:
  POOL-ZONE, POOL-rN-ZONE: >-
    A pool's CCE node pool in one zone, and that of its Nth successor. A name that CCE would refuse is shortened and
    given a digest.
  gpuready-CLUSTER-DIGEST: The key pair. It is removed when no pool names it.
  gpuready-CLUSTER-DIGEST-DIGEST: The same, with a public key that you supply.
  gpuready/CLUSTER/POOL/N: >-
    The alias of a KMS key, whose description is the marker, and which gets the tags that its pool starts with.
  gpuready_created_for: >-
    The value that marks an add-on as the collection's, since an add-on takes no tags.
    A teardown removes the GPU add-on when no other GPU pool or node is left, and the autoscaler when no autoscaled
    pool is.
