# The jobs in the inbox's spool: they are closed to members, and outlast the daemon and the package.
# shellcheck shell=bash source=tests/system/service_parts/box.bash
source /srv/box.bash

restart_with_linger() {
  sed -i "s/^linger = .*/linger = '$1'/" $config
  # This test restarts it more often than systemd allows.
  systemctl reset-failed
  systemctl restart dropsolve
}

install_service
jobs=$inbox/.dropsolve-spool runs=$spool/home/runs
test -d $jobs
package purge dropsolve
refused test -e $spool
shown "purge leaves nothing of a service that had no files"

install_service
add_problem counted <<'END'
#!/bin/sh
echo "$DROPSOLVE_JOB" >>~/runs && cat
END
restart_with_linger 10m

echo first | drop answered.counted
await holds $outbox/answered.counted.out first
# This result cannot be written, so its program's outcome is only in the spool.
install -d -m 755 $outbox/closed
member sh -c "umask 077 && mkdir $inbox/closed && echo second >$inbox/closed/held.counted"
await prints 'held.counted.*cannot write' dropsolve status
member rm $inbox/closed/held.counted

snapshot=$(grep -rlx second $jobs)
group=${snapshot%/*}
same "$(stat -c '%U %a' $jobs "$group" | sed 's/ 2/ /')" $'dropsolve 700\ndropsolve 700'
for attempt in "ls $jobs" "touch $jobs/x" "cat $snapshot" "rm -f $snapshot" "cat $group/notes.jsonl" \
  "tee -a $group/notes.jsonl" "chmod 770 $jobs" "rm -r $jobs" "mv $jobs /home/uploader/"; do
  read -ra words <<<"$attempt"
  prints 'Permission denied|not permitted' member "${words[@]}" </dev/null
done
holds "$snapshot" second
shown "a member can neither read nor change what is in the spool"

pid=$(property MainPID)
kill -KILL "$pid"
await runs_anew "$pid"
await prints 'held.counted.*cannot write' dropsolve status
restart_with_linger 10m
await prints 'held.counted.*cannot write' dropsolve status
rmdir $outbox/closed
restart_with_linger 1s
await test -f $archive/answered.counted -a -f $archive/closed/held.counted
same "$(member cat $archive/{answered,closed/held}.counted)" $'first\nsecond'
same "$(cd $outbox && member grep -r --exclude-dir=.dropsolve . | sort)" \
  $'answered.counted.out:first\nclosed/held.counted.out:second'
same "$(wc -l <$runs)" 2
same "$(dropsolve history --format json | jq -r .job | sort)" "$(sort $runs)"
shown "through kill -9 and two restarts, each job has one run, one result and one record"

restart_with_linger 10m
squares 3 | drop kept.tetris
await test -f $outbox/kept.tetris.out
member rm $inbox/kept.tetris
package purge dropsolve
install_service
await holds $archive/kept.tetris "$(squares 3)"
same "$(cd $outbox && echo kept*)" kept.tetris.out
shown "purge keeps a job whose input is only in the spool, and the next install finishes it"
