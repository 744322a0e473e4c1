"""Key pairs and KMS keys, from their creation to the teardown."""

import json

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ConsentError, InputError
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.contract.expectations import assert_settled, failure, refusal

ENCRYPTED = {"encrypted": True}
OUR_KEY = "key gpuready/prod/gpua/1"
ABSENT = {"name": "gpua", "state": "absent"}


def key_ids(member):
    return {volume["metadata"]["__system__cmkid"] for volume in member.volumes}


def test_only_the_public_half_of_a_new_key_pair_exists_anywhere(cce):
    result = cce.apply(cce.pool(), cce.pool("other"))
    (request,) = cce.sent("create_key_pair")
    assert request["keypair"]["public_key"].startswith("ssh-rsa ")
    assert "PRIVATE" not in json.dumps([result, request, cce.run.journal, cce.progress])

    cce.apply(ABSENT)
    assert request["keypair"]["name"] in cce.cloud.key_pairs


def public_key():
    key = rsa.generate_private_key(public_exponent=65537, key_size=1024).public_key()
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def test_a_supplied_public_key_is_imported_for_new_pools_and_removed_with_them(cce):
    empty, key = cce.resources(), public_key()
    cce.apply(cce.pool("old"))
    defaults = {"pool_defaults": {"cce": {"public_key": f"\ufeff{key} ada@laptop\r\n"}}}
    assert [step["pool"] for step in cce.apply(cce.pool("old"), cce.pool(), **defaults)["plan"]] == ["gpua"]
    assert cce.cloud.key_pairs[cce.member().template["login"]["sshKey"]] == key
    assert_settled(cce, cce.pool(cce={"public_key": key}))

    stated = cce.pool("old", cce={"public_key": key})
    assert "allow_replace" in str(refusal(cce, stated))
    cce.apply(stated, allow_replace=["old"])
    assert cce.member("old-r1-eu-de-01").template["login"] == cce.member().template["login"]
    cce.tear_down()
    assert cce.resources() == empty


def test_a_private_key_given_by_mistake_is_not_echoed(cce):
    with pytest.raises(InputError, match="not an OpenSSH public key") as caught:
        cce.apply(cce.pool(cce={"public_key": "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2"}))
    assert "hunter2" not in str(caught.value)


def test_a_colleague_grows_a_pool_of_ours_with_the_same_key(cce):
    cce.apply(cce.pool())
    made = dict(cce.cloud.key_pairs)
    name = cce.member().template["login"]["sshKey"]
    cce.cloud.key_pairs[name] = cce.member().template["extendParam"]["publicKey"] = made[name] = public_key()
    del cce.cloud.key_pairs[name]
    assert name in str(cce.apply(cce.pool(count=3), plan_only=True)["planned"])
    cce.apply(cce.pool(count=3))
    assert (cce.sizes(), cce.cloud.key_pairs) == ({"gpua-eu-de-01": 3}, made)


def test_a_pool_with_someone_elses_key_pair_can_shrink_and_not_grow(cce):
    cce.make_foreign_pool("legacy")
    cce.cloud.key_pairs.clear()
    assert "key pair 'terraform'" in str(refusal(cce, {"name": "legacy", "count": 3}))
    assert cce.apply({"name": "legacy", "count": 1})["changed"]


def test_no_right_to_list_key_pairs_is_needed_for_the_usual_one(cce):
    empty = cce.resources()
    cce.cloud.faults.inject("denied", "list_key_pairs", times=100)
    cce.apply(cce.pool())
    cce.apply(ABSENT)
    assert cce.resources() == empty


def test_a_new_key_encrypts_both_disks_in_every_zone(cce):
    pool = cce.pool(zones=["eu-de-01", "eu-de-02"], disk=ENCRYPTED, tags={"owner": "ml"})
    assert cce.apply(pool, check=True)["plan"] == cce.apply(pool)["plan"]
    (key_id,) = cce.cloud.keys
    assert key_ids(cce.member()) == key_ids(cce.member("gpua-eu-de-02")) == {key_id}
    assert cce.cloud.key_tags == {key_id: {"owner": "ml"}}
    assert_settled(cce, pool)
    assert_settled(cce, *cce.info()["specs"])

    cce.apply(pool | {"instance_type": cce.bigger_gpu_type}, allow_replace=["gpua"])
    assert (key_ids(cce.member("gpua-r1-eu-de-01")), cce.cloud.keys[key_id]["key_state"]) == ({key_id}, "2")


def test_an_existing_key_is_found_on_any_page_by_alias_or_id_and_is_never_deleted(cce):
    *others, key_id = [cce.cloud.seed_key(alias) for alias in ("a", "b", "gpuready/prod/gpua/1", "team")]
    cce.cloud.empty_pages = True
    cce.apply(cce.pool(disk={"key": "team"}))
    assert key_ids(cce.member()) == {key_id}
    assert_settled(cce, cce.pool(disk={"key": "team"}))
    assert_settled(cce, cce.pool(disk={"key": key_id}))
    assert "allow_replace" in str(refusal(cce, cce.pool(disk={"key": "a"})))

    cce.cloud.keys[others[1]]["key_state"] = "3"
    assert "not enabled" in str(refusal(cce, cce.pool("new", disk={"key": "b"})))
    cce.tear_down()
    assert cce.sent("schedule_key_deletion") == []


def test_a_doomed_key_is_not_brought_back(cce):
    cce.apply(cce.pool(disk=ENCRYPTED))
    cce.apply(ABSENT)
    cce.apply(cce.pool(disk=ENCRYPTED))
    states = {key["key_alias"]: key["key_state"] for key in cce.cloud.keys.values()}
    assert states == {"gpuready/prod/gpua/1": "4", "gpuready/prod/gpua/2": "2"}


def test_lost_replies_leave_one_key_and_then_none(cce):
    empty = cce.resources()
    for operation in ("create_key", "create_key_pair", "schedule_key_deletion", "delete_key_pair"):
        cce.cloud.faults.inject("lost_reply", operation)
    cce.apply(cce.pool(disk=ENCRYPTED))
    cce.apply(ABSENT)
    assert (len(cce.cloud.keys), cce.resources(), cce.cloud.faults.pending) == (1, empty, 0)


def test_teardown_lists_and_removes_only_ours_and_can_run_twice(cce):
    empty = cce.resources()
    cce.install_addon()
    cce.apply(cce.pool(zones=["eu-de-01", "eu-de-02"], disk=ENCRYPTED))
    cce.make_foreign_pool("legacy", flavor=cce.cpu_type)
    cce.forget_requests()

    listed = cce.tear_down(check=True)
    assert cce.cloud.writes == []
    assert [line.partition(" '")[0] for line in listed["summary"]] == [
        "delete pool",
        "delete key pair",
        "delete KMS key",
        "remove the add-on gpu-beta",
    ]
    cce.nodes.gpu_pods = ["ml/job"]
    with pytest.raises(ConsentError, match="ml/job"):
        cce.tear_down()
    cce.nodes.gpu_pods = []
    assert cce.tear_down()["summary"] == listed["summary"]
    assert (cce.resources(), list(cce.cluster.addons)) == ([*empty, "legacy"], ["autoscaler"])

    cce.forget_requests()
    assert (cce.tear_down()["changed"], cce.cloud.writes) == (False, [])


@pytest.mark.parametrize("remove", [lambda cce: cce.tear_down(), lambda cce: cce.apply(ABSENT)])
def test_a_key_that_still_protects_a_disk_is_never_deleted(cce, remove):
    cce.apply(cce.pool(disk=ENCRYPTED))
    (key_id,) = cce.cloud.keys
    for name in "abcde":
        cce.cloud.seed_disk(name, "another key")
    cce.cloud.seed_disk("pvc-checkpoints", key_id)

    remove(cce)

    assert (cce.sizes(), OUR_KEY in cce.resources()) == ({}, True)
    assert "still protects the disks pvc-checkpoints" in cce.run.warnings[0]
    assert "pvc-checkpoints" in cce.tear_down()["kept"][-1]
    cce.cloud.other_disks.pop()
    remove(cce)
    assert OUR_KEY not in cce.resources()


def test_a_key_stays_when_the_disks_cannot_be_listed(cce):
    cce.apply(cce.pool(disk=ENCRYPTED))
    cce.cloud.faults.inject("denied", "list_disks", times=100)
    assert "may not list disks" in cce.tear_down()["kept"][-1]
    assert OUR_KEY in cce.resources()


def test_keys_that_a_foreign_pool_names_stay_even_while_it_has_no_nodes(cce):
    cce.apply(cce.pool(disk=ENCRYPTED))
    cce.make_foreign_pool("legacy", **{part: cce.member().template[part] for part in ("login", "rootVolume")})
    cce.cloud.autoscale("prod", "legacy", 0)
    before = cce.resources()
    cce.tear_down()
    assert set(before) - set(cce.resources()) == {"gpua-eu-de-01"}


def test_keys_are_removed_after_a_failed_creation_and_after_their_cluster_has_gone(cce):
    empty = cce.resources()
    cce.cloud.fail_next_operation("quota")
    failure(cce, cce.pool(disk=ENCRYPTED))
    assert len(cce.resources()) == len(empty) + 2
    cce.cloud.clusters.clear()
    cce.tear_down()
    assert cce.resources() == empty


def test_pools_with_plain_disks_need_no_right_to_kms(cce):
    cce.cloud.faults.inject("denied", "list_keys", times=100)
    assert cce.apply(cce.pool())["changed"]
