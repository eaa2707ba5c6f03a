# shellcheck shell=bash
# Sourced by .ci/run and scripts/campaign, to announce and time each part of their work.

stage_times=()
stage_name=''

# Ends the stage under way, and begins the one named.
stage() {
  end_stage
  stage_name=$1 stage_began=$SECONDS
  printf '\n== %s\n' "$1"
}

end_stage() {
  [[ -n $stage_name ]] || return 0
  stage_times+=("$(printf '%5d s  %s' $((SECONDS - stage_began)) "$stage_name")")
  printf '== %s took %d s\n' "$stage_name" $((SECONDS - stage_began))
  stage_name=''
}

# Lists every stage with its time. Call it from an EXIT trap, with the script's status.
report_stages() {
  if (($1)) && [[ -n $stage_name ]]; then stage_name+=' (FAILED)'; fi
  end_stage
  printf '\n'
  printf '%s\n' "${stage_times[@]}"
  printf '%5d s  in all\n' "$SECONDS"
}
