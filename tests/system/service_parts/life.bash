# The package's life, from install to purge.
# shellcheck shell=bash source=tests/system/service_parts/box.bash
source /srv/box.bash

package install /srv/dropsolve.deb
same "$(property SubState)" running
same "$(property Type)" notify
test -L /etc/systemd/system/multi-user.target.wants/dropsolve.service
systemd-analyze verify --recursive-errors=no --man=no /usr/lib/systemd/system/dropsolve{,-setup}{,@a}.service
dpkg --verify dropsolve
shown "apt installs, enables and starts the service, and its units verify"

pid=$(property MainPID)
same "$(ps -o user:20= -p "$pid")" dropsolve
prints '^CapEff:\s0000000010000000$' cat "/proc/$pid/status"
prints '^CapBnd:\s0000000010000002$' cat "/proc/$pid/status"
prints $spool property RequiresMountsFor
shown "it runs as dropsolve, with CAP_LEASE alone in force"

usermod -aG dropsolve uploader
squares 1 | drop a.tetris
member sh -c "umask 077 && mkdir -p $inbox/class/week"
(umask 077 && squares 3 | drop class/week/b.tetris)
echo nonsense | drop bad.tetris
# As an archive or `cp -r` would make it.
member mkdir -m 755 $inbox/closed
squares 1 | drop closed/c.tetris
await holds $outbox/a.tetris.out "$(answer_to_squares 1)"
await holds $outbox/class/week/b.tetris.out "$(answer_to_squares 3)"
await test -f $archive/a.tetris -a -f $archive/class/week/b.tetris -a -f $spool/failed/bad.tetris
await test -f $archive/closed/c.tetris
same "$(files_in $inbox)" ""
shown "a member's file and folder are answered and archived; a bad file goes to the failed folder"

same "$(member cat $outbox/class/week/b.tetris.out)" "$(answer_to_squares 3)"
member rm -r $outbox/class
refused stranger cat $outbox/a.tetris.out
refused stranger touch $inbox/x
shown "a member takes results; others can neither read nor drop"

prints '^running' dropsolve status
prints '^running' member dropsolve status
await prints '^3 solved, 1 failed, 0 waiting$' property StatusText
shown "status needs no flags, for root and for a member; systemd has the counts"

prints '^bad.tetris' journal -p warning..warning
prints "^inbox $inbox" journal -p info..info
refused prints '^(<[0-9]>|\[?[0-9]{4}-)' journal
shown "journal lines have their priority, and no timestamp of their own"

# Opened while the daemon is down: with no event to go by, only the lease tells of the writer.
systemctl stop dropsolve
exec {upload}> >(drop stalled.tetris)
squares 4 >&$upload
await test -s $inbox/stalled.tetris
systemctl start dropsolve
await prints 'stalled.tetris \(([3-9]|[1-9][0-9])s\): open for writing:' dropsolve status
refused compgen -G "$outbox/stalled*"
exec {upload}>&-
await holds $outbox/stalled.tetris.out "$(answer_to_squares 4)"
shown "a member's stalled open file is waited for, and answered once closed"

pid=$(property MainPID)
sed -i 's/^# metrics/metrics/' $config
add_problem shell <<'END'
#!/bin/sh
scratch=$(mktemp) && sort >"$scratch" && paste -sd+ "$scratch" && rm "$scratch"
END
add_problem python <<'END'
#!/usr/bin/python3
import sys
print(sum(map(int, sys.stdin)))
END
add_problem slow <<END
#!/bin/sh
touch $spool/home/started
until rm $spool/home/finish 2>/dev/null; do sleep .1; done
echo finished
END
systemctl reload dropsolve
await prints '^reloaded' journal
printf '2\n1\n' | drop x.shell
printf '2\n1\n' | drop x.python
await holds $outbox/x.shell.out 1+2
await holds $outbox/x.python.out 3
same "$(property MainPID)" "$pid"
shown "a reload brings in a shell and a Python problem, and both run in the sandbox"

await prints '^dropsolve_verdicts_total.*"python".*"solved".* 1$' \
  stranger cat $spool/metrics/dropsolve.prom
promtool check metrics <$spool/metrics/dropsolve.prom
shown "the config's metrics line works, and anyone can read the file"

cp $config /srv/good.toml
sed -i 's/^after = .*/after = "archiv"/' $config
refused systemctl reload dropsolve
await prints archiv journal -p err..err
kill -HUP "$pid"
await prints '^not reloaded' journal -p err..err
echo 7 | drop later.python
await holds $outbox/later.python.out 7
same "$(property MainPID)" "$pid"
cp /srv/good.toml $config
shown "a bad config fails the reload and changes nothing, nor does a bare SIGHUP"

kill -KILL "$pid"
await runs_anew "$pid"
answers after-kill
shown "it is restarted after kill -9"

same "$(property WatchdogUSec)" 30s
mkdir /etc/systemd/system/dropsolve.service.d
printf '[Service]\nWatchdogSec=3s\nLimitCORE=0\n' >/etc/systemd/system/dropsolve.service.d/test.conf
systemctl daemon-reload
systemctl restart dropsolve
pid=$(property MainPID)
echo x | drop long.slow
await prints 'long.slow \(([7-9]|[1-9][0-9])s\): running' dropsolve status
touch $spool/home/finish
await holds $outbox/long.slow.out finished
same "$(property MainPID)" "$pid"
shown "a solve of twice the watchdog's time does not trip it"

kill -STOP "$pid"
await runs_anew "$pid"
prints 'Watchdog timeout' journal
answers after-watchdog
shown "it is restarted after a missed watchdog"

rm -r /etc/systemd/system/dropsolve.service.d $spool/home/started
systemctl daemon-reload
echo x | drop cut.slow
await test -f $spool/home/started
# The race that another mode opens is too narrow to meet on purpose.
same "$(property KillMode)" mixed
# systemd forgets a stopped unit's result, so the journal has to tell it.
journalctl --sync
journal --cursor-file=/srv/cursor >/dev/null
systemctl stop dropsolve
since_stop() { journal --after-cursor="$(</srv/cursor)"; }
await prints '^stopped: ' since_stop
await prints 'Deactivated successfully' since_stop
refused pgrep -u dropsolve
refused compgen -G "$outbox/cut*"
prints '^not running' dropsolve status
touch $spool/home/finish
systemctl start dropsolve
await holds $outbox/cut.slow.out finished
shown "a stop in mid-solve is clean and blames no input; the next start answers it"

touch -d '1 year ago' $archive/a.tetris
tidy() { systemd-tmpfiles --clean --prefix $spool; }
tidy
mkdir -p /etc/tmpfiles.d
sed -n 's/^#e /e /p' /usr/lib/tmpfiles.d/dropsolve.conf >/etc/tmpfiles.d/dropsolve-archive.conf
tidy
test -f $archive/a.tetris
sed -i s/30d/1s/ /etc/tmpfiles.d/dropsolve-archive.conf
aged_out() { tidy && [[ ! -e $archive/a.tetris ]]; }
await aged_out
test -f $spool/failed/bad.tetris
shown "once switched on, ageing clears the archive by time of arrival"

pid=$(property MainPID)
package install --reinstall /srv/dropsolve.deb
runs_anew "$pid"
cmp $config /srv/good.toml
shown "an upgrade restarts the service and keeps the config"

answers last
await test -f $archive/last.tetris -a -f $archive/long.slow -a -f $archive/cut.slow
member touch $inbox/placeholder
users_files() { files_in $spool/{inbox,outbox,archive,failed}; }
before=$(users_files)
package purge dropsolve
refused pgrep -u dropsolve
refused test -e $config
refused test -L /etc/systemd/system/multi-user.target.wants/dropsolve.service
same "$(users_files)" "$before"
shown "purge stops the service and keeps all $(wc -l <<<"$before") of the users' files"
