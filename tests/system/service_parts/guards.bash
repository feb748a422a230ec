# What the capability may not do, and what a program has and lacks in the sandbox.
# shellcheck shell=bash source=tests/system/service_parts/box.bash
source /srv/box.bash
mkdir -p /var/lib/private /etc/ssl/private
echo secret | tee /var/lib/private/secret /etc/ssl/private/secret /home/secret >/etc/ssh_secret
install_service
useradd carol
useradd --gid dropsolve primary
install -d -m 777 /srv/open
cd /srv/open

# private OWNER PATH: a board that only its owner can read.
private() { squares 4 | install -o "$1" -m 600 <(cat) "$2"; }
is_refused() { await prints "$1.*: Permission denied, and the owner, $2, is not a member of the group dropsolve" dropsolve status; }

private primary $inbox/primary.tetris
private carol carols.tetris
private root roots.tetris
member mkdir -m 700 mixed
private carol mixed/carols.tetris
install -d -o carol -m 700 mixed/closed
squares 4 >mixed/closed/open.tetris
private uploader mixed/own.tetris
private uploader outside.tetris
member ln -s /srv/open/outside.tetris mixed/link.tetris
member ln outside.tetris $inbox/own-link.tetris
member mv carols.tetris roots.tetris mixed $inbox/
private carol linked.tetris
ln linked.tetris $inbox/

await test -f $archive/primary.tetris -a -f $archive/mixed/own.tetris
shown "private files are read for members by primary and by supplementary group"
is_refused '  carols.tetris' carol
is_refused '  roots.tetris' root
is_refused '  mixed/carols.tetris' carol
is_refused '  linked.tetris' carol
is_refused 'mixed/closed: cannot list' carol
await prints 'mixed/link.tetris: .*link' dropsolve status
same "$(find $outbox -name '*.out' ! -name 'own-link.*' -printf '%P\n' | sort)" $'mixed/own.tetris.out\nprimary.tetris.out'
shown "those of root and of a non-member are not: moved in, linked, or in a member's folder; status says why"

usermod -aG dropsolve carol
await test -f $archive/carols.tetris -a -f $archive/mixed/closed/open.tetris
shown "they are read once their owner joins the group, with no restart"
rm -r "${inbox:?}"/*

add_problem capabilities <<'END'
#!/bin/sh
grep -E '^Cap(Inh|Prm|Eff|Amb)' /proc/self/status | cut -f2 | sort -u
cat /proc/$PPID/environ >/dev/null 2>&1 || echo "cannot look into the daemon"
END
add_problem sandboxed <<'END'
#!/usr/bin/python3
import os, socket
mounts = {line.split()[4] for line in open("/proc/self/mountinfo")}
places = mounts | {"/tmp", "/var/tmp", "/dev/shm", "/srv/open", os.environ["TMPDIR"], os.environ["HOME"]}
print(*sorted(place for place in places if os.path.isdir(place) and os.access(place, os.W_OK)))
try:
    socket.socket(socket.AF_INET)
except OSError:
    print("no network")
END
echo 'confine = false' >>$config
add_problem tool <<'END'
#!/bin/sh -e
test ! -e /tmp/outside
touch /tmp/inside /var/tmp/inside /dev/shm/inside "$HOME/inside"
grep -q ^processor /proc/cpuinfo
python3 -c 'import multiprocessing; multiprocessing.Lock()'
cp -p /tmp/inside /tmp/copy
ulimit -t 100
nice -n 7 ionice -c 3 taskset "$(taskset -p $$ | sed 's/.* //')" nice
END
touch /tmp/outside
systemctl restart dropsolve
for problem in capabilities sandboxed tool; do echo x | drop "x.$problem"; done
await holds $outbox/x.capabilities.out $'0000000000000000\ncannot look into the daemon'
shown "a program has no capability, and cannot reach the daemon's"
await holds $outbox/x.sandboxed.out "/dev/shm /tmp $spool/home $spool/tmp /var/tmp"$'\nno network'
await holds $outbox/x.tool.out "$(nice -n 7 nice)"
same "$(find /tmp /var/tmp /dev/shm $spool -maxdepth 2 -name inside)" $spool/home/inside
shown "it has a private /tmp, a HOME, /proc/cpuinfo and nice; no network, and nowhere else to write"

pid=$(property MainPID)
same "$(grep -h ^CapEff /proc/"$pid"/task/*/status | sort -u | cut -f2)" 0000000010000000
inside() { nsenter --mount --target "$pid" "$@"; }
same "$(inside cat /etc/ssh_secret)" secret
test -s /etc/shadow
same "$(inside cat /etc/shadow /var/lib/private/secret /etc/ssl/private/secret /home/secret 2>/dev/null || :)" ""
refused inside systemctl is-active dropsolve
refused inside touch /srv/open/x
shown "no thread keeps the override, and even root finds no secret in the daemon's view of the files"

from_manual reference/sandbox 'Doing without it' ini | drop_in dropsolve
prints '^CapBnd:\s0000000010000000$' cat "/proc/$(property MainPID)/status"
private uploader $inbox/private.tetris
member mkdir -m 755 $inbox/closed
squares 1 | drop closed/c.tetris
await prints 'private.tetris.*cannot read the file: Permission denied \(os error 13\)' dropsolve status
await prints 'closed/c.tetris.*cannot take the input out of the inbox' dropsolve status
member chmod -R g+rwX $inbox/{closed,private.tetris}
await test -f $archive/closed/c.tetris -a -f $archive/private.tetris
shown "the manual's drop-in removes the capability; closed drops are then named, and taken once opened"
