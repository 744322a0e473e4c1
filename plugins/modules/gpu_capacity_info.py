#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_capacity_info
short_description: List where a GPU model can be had, at what price, and within which quota
version_added: 0.1.0
description:
  - Lists a cloud's machines with NVIDIA GPUs, in one or several regions. It needs no cluster.
  - That a machine is sold does not mean that it is in stock. Only creating a pool proves that.
  - Prices, quotas, reservations and hints each take a right of their own. One that is missing gives a warning and null.
author: The gpuready.k8s maintainers
extends_documentation_fragment:
  - gpuready.k8s.provider
  - gpuready.k8s.kubernetes
attributes:
  check_mode:
    description: It only reads.
    support: full
  diff_mode:
    description: It only reads.
    support: N/A
    details: There is nothing to compare.
options:
  model:
    description: The GPU model in any usual spelling, such as V(H100) or V(A100-80GB). By default all are listed.
    type: str
  count:
    description: Only machines with this many GPUs.
    type: int
  regions:
    description: Up to 50 regions, in place of O(region).
    type: list
    elements: str
  prices:
    description: Your own price for an hour, by instance type, which wins over the cloud's.
    type: raw
"""

EXAMPLES = r"""
- name: Find H100s
  gpuready.k8s.gpu_capacity_info:
    provider: eks
    model: H100
    regions: [us-east-2, us-west-2]
  register: h100

- name: Show them
  gpuready.k8s.gpu_show:
    text: "{{ h100.table }}"
"""

RETURN = r"""
offers:
  description: One entry for each instance type in each region, the cheapest first. What is unknown is null.
  returned: success
  type: list
  elements: dict
  contains:
    region:
      description: The region.
      type: str
    instance_type:
      description: The provider's name for the machine.
      type: str
    gpu:
      description: The C(model), the C(count) in one machine, and the C(memory_gb) of one GPU.
      type: dict
    zones:
      description: The zones in which it is sold.
      type: list
      elements: str
    price:
      description: The list price for an hour on demand, in US dollars unless it is from O(prices).
      type: float
    spot_price:
      description: The spot price for an hour, in the dearest zone.
      type: float
    quota:
      description:
        - The account's tightest quota on demand, with C(name), C(unit), C(limit), C(used), C(left), and the number of
          C(machines) that this allows. Where C(used) is null, those two are upper bounds.
      type: dict
    spot_quota:
      description: The same for spot machines.
      type: dict
    reservations:
      description: Those that a pool could name, each with C(name), C(zone) and its C(free) machines.
      type: list
      elements: dict
    stock:
      description: The cloud's own hint of stock, where it has one.
      type: str
table:
  description: RV(offers) as aligned lines of text, under a line of headings.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import run_module
from ..module_utils._services.capacity import OPTIONS, list_offers
from ..module_utils._services.providers import PROVIDER_OPTIONS

ARGUMENT_SPEC = {**OPTIONS, **PROVIDER_OPTIONS}


def main() -> None:
    run_module(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True), list_offers)


if __name__ == "__main__":
    main()
