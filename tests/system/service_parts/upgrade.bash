# An upgrade from the first release's package, with work in flight.
# shellcheck shell=bash source=tests/system/service_parts/box.bash
source /srv/box.bash

package install /srv/release.deb
package install /srv/dropsolve.deb
prints '^prune = true' cat $config
package purge dropsolve
shown "a config that was never edited becomes the new one"

# All that an administrator could do by the release's manual.
package install /srv/release.deb
usermod -aG dropsolve uploader
install -d -o dropsolve /srv/results /var/spool/scans
echo token >$spool/.credentials
sed -i 's|^failed = .*|failed = "~/failed"|' $config
add_problem slow <<END
#!/bin/sh -e
echo run >>/srv/results/runs
until test -e /var/spool/scans/finish; do sleep .1; done
cat ~/.credentials
END
add_problem once <<'END'
#!/bin/sh
echo run | tee -a /srv/results/once
END
drop_in dropsolve <<'END'
[Service]
ReadWritePaths=/srv/results /var/spool/scans
TemporaryFileSystem=
PrivateTmp=yes
ProtectHome=read-only
SystemCallFilter=@resources
ProcSubset=all
END
cp $config /srv/edited.toml

member mkdir -m 755 $inbox/closed
squares 1 | drop closed/stuck.tetris
squares 2 | install -o uploader -m 600 <(cat) $inbox/private.tetris
await prints 'private.tetris.*cannot read the file' dropsolve status
await prints 'stuck.tetris.*cannot take the input out' dropsolve status
exec {upload}> >(drop stalled.tetris)
printf '2 3\nAA.\n' >&$upload
echo x | drop lingering.once
await test -f $outbox/lingering.once.out
echo x | drop running.slow
await test -f /srv/results/runs
for number in {1..9}; do squares "$number" >"/tmp/$number"; done
member bash -c "for ((n = 0; n < 100; n++)); do cp /tmp/\$((n % 9 + 1)) $inbox/\$n.tetris; done
  until [[ -e /tmp/upgraded ]]; do cp /tmp/\$((n % 9 + 1)) $inbox/\$n.tetris; ((n++)); sleep .02; done
  echo \$n >/tmp/dropped" {upload}>&- &
dropper=$!

pid=$(property MainPID)
package install -o Dpkg::Options::=--force-confold /srv/dropsolve.deb {upload}>&-
touch /tmp/upgraded /var/spool/scans/finish
wait $dropper
runs_anew "$pid"
cmp /usr/bin/dropsolve "/proc/$(property MainPID)/exe"
cmp $config /srv/edited.toml
shown "an edited config and the old manual's drop-ins stay, and the new daemon runs"

await prints 'stalled.tetris .*open for writing' dropsolve status
printf 'AA.\n' >&$upload
exec {upload}>&-
echo nonsense | drop bad.tetris
has_no_files() { [[ -z $(files_in "$1") ]]; }
await has_no_files $inbox
dropped=$(</tmp/dropped)
for ((n = 0; n < dropped; n++)); do
  holds "$outbox/$n.tetris.out" "$(answer_to_squares $((n % 9 + 1)))"
  cmp "/tmp/$((n % 9 + 1))" "$archive/$n.tetris"
done
same "$(find $archive -type f | wc -l)" $((dropped + 5))
same "$(ls $spool/failed)" bad.tetris
same "$(cd $outbox && cat {closed/stuck,private,stalled}.tetris.out)" "$(for n in 1 2 1; do answer_to_squares $n; done)"
same "$(<$outbox/running.slow.out)" token
same "$(</srv/results/once)" run
refused prints 'environment errors' dropsolve status
shown "$dropped files dropped meanwhile, a stalled upload, a run and two stuck drops are each answered and archived once"

# As `systemctl edit --full` leaves it. Its filter of system calls forbids capset.
dpkg-deb --fsys-tarfile /srv/release.deb | tar -xO ./usr/lib/systemd/system/dropsolve.service \
  >/etc/systemd/system/dropsolve.service
add_problem capabilities <<'END'
#!/bin/sh
grep -E '^Cap(Prm|Eff|Amb)' /proc/self/status | cut -f2 | sort -u
END
drop_in dropsolve </dev/null
prints '^CapBnd:\s0000000010000000$' cat "/proc/$(property MainPID)/status"
echo x | drop x.capabilities
await holds $outbox/x.capabilities.out 0000000000000000
shown "the daemon runs under a copy of the release's unit too, and its programs get no capability"
