# shellcheck shell=bash
# ./run gpu-check, in stages that each end within minutes. Sourced by ./run; docs/gpu.md describes them.

gpu_check() {
  local offline='' device=cuda out=''
  while [[ ${1:-} == --* ]]; do
    case $1 in
      --offline) offline=1 ;;
      --rehearse) device=cpu ;;
      --out) out=$(realpath -m "${2:?Name a folder after --out}") && shift ;;
      *) fail "./run gpu-check takes --offline, --rehearse and --out DIR, not $1." ;;
    esac
    shift
  done
  [[ "$*" =~ ^(|build|fit|check( [a-z0-9 ]+)?|time( paths)?)$ ]] ||
    fail "After its options, ./run gpu-check takes one of build, fit, check [PART...], time and time paths, not \"$*\"."
  local folder=${root:?}/build${offline:+-offline} python=${MRI_PYTHON:-python3}
  out=${out:-$folder/gpu-check}
  mkdir -p "$out"

  # Every stage brings the build up to date first, since a machine may be a fresh one each time.
  local failed=()
  logged build
  if ((${#failed[@]} == 0 && $# == 0)); then
    logged fit
    logged check
    logged time
    logged time paths
    ((${#failed[@]} > 0)) || echo "Every stage passed. The logs and figures are in $out."
  elif ((${#failed[@]} == 0)) && [[ $1 != build ]]; then
    logged "$@"
  fi
  ((${#failed[@]} == 0)) || fail "These stages failed: ${failed[*]}. Their logs are in $out."
}

# logged STAGE [WORD...]: runs a stage in a process and a scratch folder of its own, and keeps its output. A failure
# goes into $failed.
logged() {
  local name scratch status=passed start=$SECONDS
  name=$(IFS=- && echo "$*")
  scratch=$(mktemp -d)
  # As a job, since a shell ignores `set -e` in anything whose status is tested.
  ("stage_$1" "${@:2}" 2>&1 | tee "$out/$name.log") &
  wait $! || status=FAILED
  rm -rf "$scratch"
  echo "Stage $*: $status after $((SECONDS - start)) s" | tee -a "$out/$name.log"
  [[ $status == passed ]] || failed+=("$name")
}

stage_build() {
  if [[ $offline ]]; then
    build_offline "$folder" "$python" mri-train gpu_check
  else
    [[ $device == cpu || $(choose_flavour) != cpu ]] || fail "./run gpu-check needs a GPU, or --rehearse."
    build_default mri-train gpu_check
  fi
  [[ $device == cpu ]] || nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader
}

# A Python with numpy.
with_numpy() {
  if [[ $offline ]]; then "$python" "$@"; else python_tool python "$@"; fi
}

first_weights() {
  if [[ $offline ]]; then echo "${bundle:?}/resnet18.safetensors"; else echo auto; fi
}

stage_fit() {
  local options=(--device "$device" --weights "$(first_weights)" --figures "$out/$name.json") scans
  for scans in "$bundle/hippocampus" "${MRI_SHARED:-}/data/hippocampus"; do
    [[ ! -f $scans/manifest.csv ]] || options+=(--scans "$scans")
  done
  [[ $device == cuda ]] || options+=(--small)
  with_numpy "$root/tests/gpu/main_job.py" "$folder/bin/mri-train" "$scratch" "${options[@]}"
}

stage_check() { "$folder/bin/gpu_check" "$scratch" "$device" "$@"; }

stage_time() {
  local options=(--models default --weights "$(first_weights)" --device "$device" --precisions auto --rounds 1
    --figures "$out/$name.json") runner=(with_numpy)
  if [[ $device == cuda ]]; then
    options+=(--exams 1130 120 --batch-size 8 --limit 200)
  else
    options+=(--size 32 --epochs 2)
  fi
  if [[ ${1:-} == paths ]]; then
    options+=(--peers --without)
  elif [[ $device == cpu ]]; then
    options+=(--peers tuned ceiling compiled)
  elif "$python" -c 'import sklearn, torch, torchvision; assert torch.cuda.is_available()' 2>/dev/null; then
    options+=(--peers tuned ceiling compiled) runner=("$python")
  else
    say "Timing mri-train alone. For the peers, set MRI_PYTHON to a Python with CUDA PyTorch, torchvision and scikit-learn."
    options+=(--peers)
  fi
  TMPDIR=$scratch MRI_TRAIN=$folder/bin/mri-train "${runner[@]}" "$root/tests/benchmarks/training.py" "${options[@]}"
}
