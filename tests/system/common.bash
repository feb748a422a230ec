# What the system tests share.
# shellcheck shell=bash
set -Eeuo pipefail
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND" >&2' ERR

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

shown() { echo "ok: $*"; }

# Repeats a command until it succeeds.
await() {
  local deadline=$((SECONDS + ${PATIENCE:-60}))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "waited in vain for: $*"
    sleep .1
  done
}

# `set -e` overlooks a command behind `!`.
refused() {
  if "$@" >/dev/null 2>&1; then fail "should not have succeeded: $*"; fi
}

same() { [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"; }

# prints PATTERN COMMAND...: whatever its exit status, the command prints a matching line.
prints() {
  local output
  output=$("${@:2}" 2>&1) || :
  grep -Eq -- "$1" <<<"$output" || { echo "no '$1' in: $output" >&2 && return 1; }
}

holds() { [[ $(cat "$1") == "$2" ]]; }

# A board with this many squares, so that each input can have an answer of its own.
squares() {
  local row
  printf -v row 'AA.%.0s' $(seq "$1")
  printf '2 %d\n%s\n%s\n' "${#row}" "$row" "$row"
}

answer_to_squares() { printf '%d 0 0 0 0\n' "$1"; }

# from_manual PAGE HEADING LANGUAGE [N]: prints the Nth such code block below the heading.
from_manual() {
  awk -v heading="$2" -v fence="\`\`\`$3" -v wanted="${4:-1}" '
    is_inside && $0 == "```" { exit }
    is_inside { print }
    is_below && $0 == fence && ++seen == wanted { is_inside = 1 }
    $0 ~ "^#+ " heading "$" { is_below = 1 }
    END { exit !is_inside }' "${manual:-docs}/$1.md"
}
