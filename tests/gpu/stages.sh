# shellcheck shell=bash
# ./run gpu-check, in stages that each end within minutes. Sourced by ./run; docs/gpu.md describes them.

# All that follow `build`. The check is split, since its parts together would take more than ten minutes.
gpu_stages=(
  fit
  ridge
  blend
  auto
  "check kernels resnet18 faults extensions"
  "check small alexnet resnet34 resnet50 resnet3d dinov2 unet resunet masks"
  "check convnext_atto convnext_femto convnext_pico convnext_nano"
  "check convnext_tiny convnext_small"
  "check efficientnet_b0 tf_efficientnetv2_s"
  time
  "time paths"
)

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
  [[ "$*" =~ ^(|build|fit|ridge|blend|auto|check( [a-z0-9_ ]+)?|time( paths)?)$ ]] ||
    fail "After its options, ./run gpu-check takes one of build, fit, ridge, blend, auto, check [PART...], time and time paths, not \"$*\"."
  local folder=${root:?}/build${offline:+-offline} python=${MRI_PYTHON:-python3}
  out=${out:-$folder/gpu-check}
  mkdir -p "$out"

  # Every stage brings the build up to date first, since a machine may be a fresh one each time.
  local failed=() stage words
  logged build
  if ((${#failed[@]} == 0 && $# == 0)); then
    for stage in "${gpu_stages[@]}"; do
      read -ra words <<<"$stage"
      logged "${words[@]}"
    done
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

# Makes the bundle's weights all that the hub's cache holds, so that the defaults find them, a blend's ridge head too.
use_bundle_as_hub() {
  export HF_HUB_CACHE=$scratch/hub HF_HUB_OFFLINE=1
  local model=$HF_HUB_CACHE/models--timm--resnet18.a1_in1k
  mkdir -p "$model/refs" "$model/snapshots/bundle"
  echo bundle >"$model/refs/main"
  ln -s "$(first_weights)" "$model/snapshots/bundle/model.safetensors"
}

# main_job JOB: one of those in main_job.py.
main_job() {
  local options=(--device "$device" --figures "$out/$name.json") scans
  if [[ $offline ]]; then
    use_bundle_as_hub
    options+=(--encoder resnet18)
  fi
  for scans in "$bundle/hippocampus" "${MRI_SHARED:-}/data/hippocampus"; do
    [[ ! -f $scans/manifest.csv ]] || options+=(--scans "$scans")
  done
  [[ $device == cuda ]] || options+=(--small)
  with_numpy "$root/tests/gpu/main_job.py" "$1" "$folder/bin/mri-train" "$scratch" "${options[@]}"
}

stage_fit() { main_job fit; }
stage_ridge() { main_job ridge; }
stage_blend() { main_job blend; }
stage_auto() { main_job auto; }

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
