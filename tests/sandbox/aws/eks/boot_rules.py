"""The rules for what a machine boots from: its disks and its user data."""

from __future__ import annotations

import base64
import email
import tomllib

from tests.sandbox.aws.eks.state import Template
from tests.sandbox.aws.errors import invalid_request
from tests.sandbox.aws.images import Image


def check_boot(image: Image, template: Template) -> None:
    for mapping in template.data.get("BlockDeviceMappings", []):
        disk = mapping.get("Ebs", {})
        kind = disk.get("VolumeType", "gp2")
        if "Iops" in disk and not kind.startswith(("gp3", "io")):
            raise invalid_request(f"The parameter iops is not supported for {kind} volumes.")
        if "Iops" not in disk and kind.startswith("io"):
            raise invalid_request(f"The parameter iops must be specified for {kind} volumes.")
        if "Throughput" in disk and not kind.startswith("gp3"):
            raise invalid_request(f"The throughput parameter is not supported for {kind} volumes.")
        if kind == "gp3" and disk.get("Throughput", 125) > disk.get("Iops", 3000) / 4:
            raise invalid_request("Throughput (MiBps) to iops ratio is too high; maximum is 0.25 MiBps per iops.")
    user_data = base64.b64decode(template.data.get("UserData", "")).decode()
    if not user_data or image.is_custom:
        return
    if image.is_bottlerocket:
        try:
            tomllib.loads(user_data)
        except tomllib.TOMLDecodeError:
            raise invalid_request("User data was not in the TOML format.") from None
    elif not email.message_from_string(user_data).is_multipart():
        raise invalid_request("User data was not in the MIME multipart format.")
