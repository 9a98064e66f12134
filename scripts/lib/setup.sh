# shellcheck shell=bash
# Installs what the scripts need, if it is missing, and says what it installs. Everything but the
# system packages goes into .envs/.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
envs=$root/.envs
build=$root/build
nvidia=$envs/cuda/lib/python3.12/site-packages/nvidia
cuda12_headers="$nvidia/cuda_runtime/include;$nvidia/cuda_nvcc/include"

# PyTorch 2.11 on Python 3.12 is the default; the others are the newest of each, and CUDA 12.
# shellcheck disable=SC2034  # The scripts that source this use it.
default_torch="torch-2.11"
declare -A python_of_torch=(["torch-2.11"]=3.12 ["torch-2.16"]=3.15 ["torch-2.10"]=3.10)
python_versions=(3.10 3.11 3.12 3.13 3.14 3.15)

cmake_options=()
# Containers often set this. Every job would then compile its framework again.
unset PYTHONDONTWRITEBYTECODE

say() { printf '%s\n' "$*" >&2; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Prints the packages in each scripts/requirements/NAME.txt.
listed() {
  local name
  for name in "$@"; do grep -v '^#' "$root/scripts/requirements/$name.txt"; done
}

# Takes the names of lists.
need_system_packages() {
  local wanted missing=() package
  mapfile -t wanted < <(listed "$@")
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu. The build needs your system's: ${wanted[*]}"
    return
  fi
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing with apt-get: ${missing[*]}"
  if [[ " ${missing[*]} " == *" openssh-server "* ]]; then
    say "The tests start their own sshd. /etc/ssh/sshd_not_to_be_run keeps the system's from starting."
    as_root install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run
  fi
  if [[ " ${missing[*]} " == *" prometheus-node-exporter "* ]]; then
    say "The tests start their own node_exporter. The system's is masked, since it would listen on every interface."
    as_root mkdir -p /etc/systemd/system
    as_root ln -sf /dev/null /etc/systemd/system/prometheus-node-exporter.service
  fi
  local apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  "${apt[@]}" update >&2
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

uv() {
  if [[ ! -x $envs/uv/bin/uv ]]; then
    say "Installing uv into .envs/uv"
    python3 -m venv "$envs/uv" && "$envs/uv/bin/pip" install -q uv==0.14.1 >&2
  fi
  "$envs/uv/bin/uv" -q "$@"
}

# Gives .envs/pythonVERSION/bin/python, with its headers.
need_python() {
  local prefix=$envs/python$1
  [[ ! -x $prefix/bin/python ]] || return 0
  say "Installing Python $1 into .envs/python$1"
  if command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$prefix" -c conda-forge "python=$1" >/dev/null
  else
    uv python install --no-bin --install-dir "$envs/downloaded" "$1"
    ln -sfn "$(echo "$envs/downloaded/cpython-$1".*)" "$prefix"
  fi
}

# Gives .envs/NAME, with the packages in scripts/requirements/NAME.txt.
need_env() {
  local name=$1 version=${python_of_torch[$1]:-3.12}
  local requirements=$root/scripts/requirements/$name.txt
  need_python "$version"
  ! cmp -s "$requirements" "$envs/$name/installed.txt" || return 0
  say "Installing into .envs/$name: $(listed "$name" | paste -sd ' ')"
  uv venv --clear --python "$envs/python$version/bin/python" "$envs/$name"
  uv pip install --python "$envs/$name" -r "$requirements"
  cp "$requirements" "$envs/$name/installed.txt"
}

# Gives .envs/NAME, with conda-forge's packages in scripts/requirements/NAME.txt.
need_conda_env() {
  local name=$1 requirements=$root/scripts/requirements/$1.txt
  ! cmp -s "$requirements" "$envs/$name/installed.txt" || return 0
  say "Installing into .envs/$name: $(listed "$name" | paste -sd ' ')"
  micromamba create -q -y -p "$envs/$name" -c conda-forge -f "$requirements" >/dev/null
  cp "$requirements" "$envs/$name/installed.txt"
}

need_all_test_envs() {
  local each
  need_system_packages system-tests
  if command -v micromamba >/dev/null; then
    need_conda_env s3-server
    need_conda_env real-driver
  else
    say "Without micromamba there is no S3 server and no real libcuda, so the tests that need them are skipped."
  fi
  for each in "${python_versions[@]}"; do need_python "$each"; done
  for each in tools export launchers libraries cupy jax tensorflow "${!python_of_torch[@]}"; do need_env "$each"; done
}

# Builds the given CMake targets, or all of them.
build_targets() {
  need_system_packages system bundled
  need_env cuda
  need_env report
  cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING -DCUDAToolkit_ROOT="$nvidia/cu13" \
    -DCUDA12_INCLUDE_DIRS="$cuda12_headers" \
    "${cmake_options[@]}" >/dev/null
  cmake --build "$build" --target "${@:-all}" >&2
}
