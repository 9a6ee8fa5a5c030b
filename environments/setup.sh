# shellcheck shell=bash
# Chooses, installs and enters the conda-forge environments. Sourced by ./run, which sets $root.

environments=${root:?}/.env
micromamba_version=2.9.0-0

say() { echo "$*" >&2; }

fail() {
  say "error: $*"
  exit 1
}

# Prints cpu, cuda12 or cuda13, and says why.
choose_flavour() {
  if [[ -n ${MRI_ENV:-} ]]; then
    [[ $MRI_ENV =~ ^(cpu|cuda12|cuda13)$ ]] || fail "MRI_ENV is \"$MRI_ENV\". Use cpu, cuda12 or cuda13."
    echo "$MRI_ENV"
    return
  fi
  local cards flavour=cpu reason
  if ! command -v nvidia-smi >/dev/null; then
    reason="no NVIDIA driver was found (nvidia-smi is missing)"
  elif ! cards=$(nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>&1) ||
    [[ ! $(sort -t, -k2 -n <<<"$cards" | head -n 1) =~ ^([0-9]+)[0-9.]*,\ *([0-9]+)\.([0-9]) ]]; then
    reason="nvidia-smi reports no usable GPU (${cards%%$'\n'*})"
  else
    # The oldest card decides, so that every card of the machine works.
    local driver=${BASH_REMATCH[1]} capability=${BASH_REMATCH[2]}${BASH_REMATCH[3]}
    reason="the driver is $driver and the card has compute capability ${BASH_REMATCH[2]}.${BASH_REMATCH[3]}"
    if ((driver >= 580 && capability >= 75)); then
      flavour=cuda13
    elif ((driver >= 525 && capability >= 50)); then
      flavour=cuda12
    else
      reason+=", while CUDA 12 needs driver 525 and capability 5.0"
    fi
  fi
  say "Using the $flavour environment: $reason. MRI_ENV overrides this."
  echo "$flavour"
}

# Prints the path of a conda client, fetching micromamba if the machine has none.
package_manager() {
  local candidate
  for candidate in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}" "$environments/micromamba"; do
    if [[ -n $candidate ]] && type -P "$candidate"; then return; fi
  done
  local url=https://github.com/mamba-org/micromamba-releases/releases/download/$micromamba_version/micromamba-linux-64
  say "Fetching micromamba, since this machine has no micromamba, mamba or conda."
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --output "$environments/micromamba.part" "$url"
  else
    wget --quiet --output-document "$environments/micromamba.part" "$url"
  fi || fail "could not download $url. Install micromamba, mamba or conda, and try again."
  chmod +x "$environments/micromamba.part"
  mv "$environments/micromamba.part" "$environments/micromamba"
  echo "$environments/micromamba"
}

# ensure_environment NAME LIST...: installs environments/LIST.txt into .env/NAME, unless it is there.
# A LIST may also be one package=version. Of two versions, the later counts.
ensure_environment() { ensure_prefix "$environments/$1" "${@:2}"; }

# ensure_prefix FOLDER LIST...: likewise for any folder, whose other contents it replaces.
ensure_prefix() {
  local prefix=$1 list packages=() manager
  shift
  mapfile -t packages < <(for list in "$@"; do
    if [[ $list == *=* ]]; then echo "$list"; else grep -Ev '^(#|$)' "$root/environments/$list.txt"; fi
  done | tac | awk -F= '!seen[$1]++' | tac)
  # Installed files hold the prefix, so a moved checkout installs again.
  local wanted
  mkdir -p "$environments"
  wanted="$(realpath -m "$prefix") ${packages[*]}"
  [[ $(cat "$prefix/.installed" 2>/dev/null) != "$wanted" ]] || return 0
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "./run needs Linux on x86-64 (on Windows, use WSL2)."
  manager=$(package_manager)
  say "Installing the dependencies into $prefix"
  rm -rf "$prefix"
  # The override lets a machine without a driver, such as a cluster's login node, install a CUDA build.
  CONDA_OVERRIDE_CUDA=$(printf '%s\n' "${packages[@]}" | sed -n 's/^cuda-version=//p') \
    "$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2 ||
    fail "$manager could not install these from conda-forge: ${packages[*]}"
  echo "$wanted" >"$prefix/.installed"
}

# inside NAME COMMAND...: runs a command with that environment's programs first on the PATH.
inside() {
  local prefix
  prefix=$(realpath "$environments/$1")
  shift
  CONDA_PREFIX=$prefix PATH=$prefix/bin:$PATH "$@"
}

# A file that includes libtorch takes up to 2.5 GB to compile, so memory limits the jobs as well as cores.
build_jobs() {
  local cores by_memory
  cores=$(nproc)
  by_memory=$(awk '/^MemAvailable/ { print int($2 / 2500000) }' /proc/meminfo)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((by_memory < 1 ? 1 : by_memory < cores ? by_memory : cores))}"
}
