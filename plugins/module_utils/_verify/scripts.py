"""What runs inside the test pods. Values reach these only as arguments and variables."""

ANSWER_MARK = "COMPLETION:"
SSH_PORT = 2222
KEYS_PATH = "/var/run/gpuready"

# Where a cloud's installer puts the driver, as a pod gets it.
DRIVER_PATH = "/usr/local/nvidia"

_FIND_THE_DRIVER = f"""
export PATH="${{PATH}}:{DRIVER_PATH}/bin"
export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+${{LD_LIBRARY_PATH}}:}}{DRIVER_PATH}/lib64"
"""

# A change of clocks shows as a slowdown for a moment, so one counts only if it lasts.
_READ_HEALTH = r"""
command -v nvidia-smi > /dev/null || { echo "The container got no nvidia-smi from the node."; exit 127; }
for pause in 0 1 2; do
  sleep "${pause}"
  report=`timeout 90 nvidia-smi -q -x 2>&1`
  case "${report}" in *_hw_slowdown\>Active*) ;; *) break ;; esac
done
printf '%s\n' "${report}" | grep -v supported_graphics_clock
timeout 20 nvidia-smi nvlink -s 2>&1 || true
"""

HEALTH = _FIND_THE_DRIVER + _READ_HEALTH

# It only gathers, and leaves a node in service alone. The fabric may still be coming up, and CUDA fails to start now
# and then on healthy GPUs, so both get more tries. Of a partitioned GPU, CUDA can use only a part.
GATE_PROBE = (
    _FIND_THE_DRIVER
    + r"""
cd "${GATE_FOLDER}" || exit
[ -e closed ] || exit 0
export PATH="${PATH}:/cuda-samples"
read_health() ("""
    + _READ_HEALTH
    + r""")
for try in `seq 120`; do
  read_health > health 2>&1
  grep -qE '<state>(In Progress|Not Started)' health || break
  sleep 5
done
devices=`timeout 20 nvidia-smi -L | tr -d ')' | awk '
  /^GPU/ { if (device) print device; device = $NF; whole = 1 }
  /^ +MIG/ && whole { device = $NF; whole = 0 }
  END { print device }'`
index=0
for device in ${devices}; do
  for pause in 0 2 10; do
    sleep "${pause}"
    CUDA_VISIBLE_DEVICES="${device}" timeout 60 vectorAdd > "cuda-${index}" 2>&1 && break
  done &
  index=`expr "${index}" + 1`
done
wait
"""
)

DCGM = 'nv-hostengine && exec dcgmi diag -r "$1" -j'

# Status 127 says that the image lacks a tool, which is no fault of the node.
_NCCL_START = r"""
for script in ${ENVIRONMENT_SCRIPTS:-}; do . "${script}" || exit 127; done
export PATH="${PATH}:/usr/sbin:/opt/nccl-tests/build:/opt/amazon/openmpi/bin:/usr/local/mpi/bin"
find_tool() {
  for name in "$@"; do command -v "${name}" && return; done
  echo "The image has no $1." >&2
  return 127
}
"""

NCCL_ALONE = (
    _NCCL_START
    + r"""
bench=`find_tool all_reduce_perf all_reduce_perf_mpi` || exit
exec "${bench}" "$@"
"""
)

# A session of sshd starts with an empty environment, so the container's own is saved for it.
NCCL_FOLLOWER = (
    _NCCL_START
    + r"""
command -v sshd || { apt-get update && apt-get install --yes --no-install-recommends openssh-server; }
sshd=`find_tool sshd` || exit
saved=`mktemp`
export -p > "${saved}"
mkdir -p /run/sshd
exec "${sshd}" -D -e -f /dev/null -p "${SSH_PORT}" -h "${KEYS}/key" -o "ListenAddress=${OWN_ADDRESS}" \
  -o "AuthorizedKeysFile=${KEYS}/key.pub" -o AuthenticationMethods=publickey -o StrictModes=no -o PidFile=none \
  -o "ForceCommand=bash -c '. ${saved}; eval \"\${SSH_ORIGINAL_COMMAND}\"'"
"""
)

# MPI only introduces the ranks to each other, so it is kept to plain TCP on the pod's own interface.
NCCL_LEADER = (
    _NCCL_START
    + r"""
bench=`find_tool all_reduce_perf_mpi all_reduce_perf` && mpirun=`find_tool mpirun` && find_tool ssh || exit
config=`mktemp`
printf '%s\n' "Port ${SSH_PORT}" "IdentityFile ${KEYS}/key" "UserKnownHostsFile ${KEYS}/known_hosts" \
  "BatchMode yes" "ConnectTimeout 20" "ConnectionAttempts 5" "UpdateHostKeys no" > "${config}"
ssh -F "${config}" "${PEER_ADDRESS}" true || { echo "Cannot reach the other pod: is there a NetworkPolicy?"; exit 127; }
exec "${mpirun}" --allow-run-as-root --bind-to none -np "${RANKS}" \
  --host "${OWN_ADDRESS}:${GPUS},${PEER_ADDRESS}:${GPUS}" --mca plm_rsh_args "-F ${config}" \
  --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include eth0 --mca oob_tcp_if_include eth0 "${bench}" "$@"
"""
)

VLLM = f"""
import json, os, subprocess, sys, time, urllib.request

model, port = sys.argv[1], os.environ["CHECK_PORT"]
server = subprocess.Popen(["vllm", "serve", model, "--host", "127.0.0.1", "--port", port, *sys.argv[2:]])
call = urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open
base = "http://127.0.0.1:" + port
try:
    while True:
        if server.poll() is not None:
            sys.exit(server.returncode or 1)
        try:
            served = json.load(call(base + "/v1/models", timeout=5))["data"][0]["id"]
            break
        except OSError:
            time.sleep(1)
    question = {{"model": served, "prompt": "The capital of France is", "max_tokens": 8, "temperature": 0}}
    headers = {{"Content-Type": "application/json"}}
    reply = call(urllib.request.Request(base + "/v1/completions", json.dumps(question).encode(), headers), timeout=300)
    print("\\n{ANSWER_MARK}" + json.dumps(json.load(reply)), flush=True)
finally:
    server.kill()
"""
