# shellcheck shell=bash
# ./run check-all, in parts that can be run apart. Sourced by ./run; docs/setup.md describes them.

check_parts=(long commands statistics learning memory released install gpu sanitize threads)

# The slow tests of each part. `commands` has all others, so a new one cannot be left out.
declare -A slow_tests=(
  [statistics]="cli/test_intervals.py cli/test_null.py"
  [learning]="cli/test_learning.py cli/test_outcome_learning.py cli/test_segment_learning.py cli/test_tumours.py"
  [memory]="cli/test_memory.py"
  [released]="cli/test_released.py"
  [install]="install"
)

check_part() {
  local files
  case $1 in
    gpu) gpu_check --rehearse ;;
    sanitize | threads)
      flavour=$(choose_flavour)
      build "$1" "build-$1" data_tests mri-train
      (cd "${root:?}" && inside "$flavour" ctest --preset "$1" --no-tests=error)
      ;;
    long)
      build_with_python
      two_workers "$root/tests" -m "long and not slow" --dist loadfile
      ;;
    commands)
      build_with_python
      read -ra files <<<"${slow_tests[*]}"
      two_workers "$root/tests" -m slow --durations=5 "${files[@]/#/--ignore=$root/tests/}"
      ;;
    install | memory)
      # One at a time, since each takes every core, and leaves several GB to free.
      build_with_python
      python_tool pytest "$root/tests/${slow_tests[$1]}" -rsP --durations=5 -o tmp_path_retention_policy=failed
      ;;
    *)
      build_with_python
      read -ra files <<<"${slow_tests[$1]}"
      two_workers "${files[@]/#/$root/tests/}" -m slow -rsP --durations=5
      ;;
  esac
}

check_all() {
  local part start status results=()
  for part in "$@"; do
    [[ " ${check_parts[*]} " == *" $part "* ]] || fail "./run check-all has the parts ${check_parts[*]}, and no \"$part\"."
  done
  (($# > 0)) || set -- "${check_parts[@]}"
  for part in "$@"; do
    start=$SECONDS
    # Not with `||`, since a shell ignores `set -e` in anything whose status is tested.
    set +e
    (set -e && check_part "$part")
    status=$?
    set -e
    results+=("$part: $( ((status == 0)) && echo passed || echo FAILED) after $((SECONDS - start)) s")
  done
  printf '%s\n' "${results[@]}"
  [[ ${results[*]} != *FAILED* ]]
}
