# shellcheck shell=bash
# What the try- scripts share: a folder to work in, and processes that end with the script.

work=$(mktemp -d)
started=()
unset HOOKHOLD_CONFIG HOOKHOLD_DATA

stop_all() {
  for pid in "${started[@]}"; do
    kill "$pid" 2>/dev/null || true
    wait "$pid" || true
  done
  started=()
}
trap 'stop_all; rm -rf "$work"' EXIT

# Repeats a command for up to a minute.
eventually() {
  for _ in $(seq 300); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.2
  done
  echo "never succeeded: $*" >&2
  return 1
}

# start LOG COMMAND...: runs it in the background, and returns once it has printed something.
start() {
  local log=$1
  shift
  "$@" >"$log" &
  started+=($!)
  eventually test -s "$log"
}

has_outcome() {
  "$1" events list --json | grep "\"outcome\":\"$2\""
}

# send_a_sample HOOKHOLD OUTCOME: runs the project in this folder until Stripe's sample has that outcome.
send_a_sample() {
  "$1" check
  start dev.log "$1" dev --listen 127.0.0.1:0 --json
  "$1" send stripe
  eventually has_outcome "$1" "$2"
}
