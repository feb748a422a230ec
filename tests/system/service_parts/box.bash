# What the parts share. Each runs inside a systemd-box of its own, and starts by reading this.
# shellcheck shell=bash disable=SC2034
# shellcheck source=tests/system/common.bash
source /srv/common.bash
trap '(($? == 0)) || { journalctl --no-pager -n 40; dropsolve status || :; } >&2' EXIT

spool=/var/spool/dropsolve config=/etc/dropsolve/config.toml
inbox=$spool/inbox outbox=$spool/outbox archive=$spool/archive
spools=/var/spool/dropsolve-instances configs=/etc/dropsolve/instances manual=/srv/source/docs

as() { setpriv --reuid "$1" --regid "$(id -g "$1")" --init-groups "${@:2}"; }
member() { as uploader "$@"; }
stranger() { as nobody "$@"; }
drop() { member tee "$inbox/$1" >/dev/null; }
property() { systemctl show --value -p "$1" "${2:-dropsolve}"; }
journal() { journalctl -u dropsolve -o cat "$@"; }
package() { apt-get -qqy "$@" </dev/null >/srv/apt.log 2>&1 || fail "apt-get $*: $(</srv/apt.log)"; }
runs_anew() { [[ $(property SubState "${2:-}") == running && $(property MainPID "${2:-}") != "$1" ]]; }
is_empty() { [[ -z $(ls -A --ignore .dropsolve-spool "$1") ]]; }
# Lists the files below these folders, without the daemon's own.
files_in() { find "$@" \( -name .dropsolve -o -name .dropsolve-spool \) -prune -o -type f -print | sort; }

answers() {
  squares 2 | drop "$1.tetris"
  await holds "$outbox/$1.tetris.out" "$(answer_to_squares 2)"
}

# add_problem NAME, with its program on standard input.
add_problem() {
  install -m 755 <(cat) "${config%/*}/$1"
  printf '[problems.%s]\ncommand = ["./%s"]\ntimeout = "10m"\n' "$1" "$1" >>"$config"
}

# drop_in UNIT, with its lines on standard input.
drop_in() {
  install -D -m 644 <(cat) "/etc/systemd/system/$1.service.d/override.conf"
  systemctl daemon-reload
  # Tests restart it more often than systemd allows.
  systemctl reset-failed
  systemctl restart "$1"
}

# The package as most parts want it: with a member, and with inputs that leave after a second.
install_service() {
  package install /srv/dropsolve.deb
  usermod -aG dropsolve uploader
  echo 'linger = "1s"' >>"$config"
  systemctl restart dropsolve
}

# What apt and systemd would find on a whole system. /usr is the box's own throw-away overlay, and
# a container's policy-rc.d in it would keep any package from starting its service.
mkdir -p /etc/apt/{apt.conf,preferences,sources.list}.d /etc/systemd/system /var/log/apt /home \
  /var/{lib/apt/lists,cache/apt/archives}/partial /var/lib/dpkg/{info,updates}
touch /var/lib/dpkg/info/host.list
echo adm:x:4: >>/etc/group
rm -f /usr/sbin/policy-rc.d
install -d -o uploader -g uploader /home/uploader
ip link set lo up
await systemctl is-active systemd-journald
cd /
