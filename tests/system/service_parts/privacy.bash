# One member's private drop is read out to no other member, and to no log.
# shellcheck shell=bash source=tests/system/service_parts/box.bash
source /srv/box.bash
install_service
useradd --create-home --groups dropsolve colleague
add_problem loud <<'END'
#!/bin/sh
tee /dev/stderr
[ "$DROPSOLVE_NAME" != fails.loud ]
END
systemctl restart dropsolve
cd /home/uploader

secrets_for() { { as "$1" grep -rls SECRET "$spool" || true; } | sed "s|$spool/||" | sort | paste -sd' '; }
is_settled() { [[ -z $(files_in "$inbox") && $(dropsolve status --json | jq .waiting_count) == 0 ]]; }

member sh -ec "umask 077; mkdir closed
  echo password=SECRET | tee bad.tetris works.loud >fails.loud
  umask 022; echo password=SECRET >closed/open.tetris
  mv bad.tetris works.loud fails.loud closed $inbox"
await is_settled
same "$(secrets_for colleague)" ""
same "$(secrets_for uploader)" "archive/works.loud failed/bad.tetris failed/closed/open.tetris failed/fails.loud \
outbox/bad.tetris.err outbox/closed/open.tetris.err outbox/fails.loud.err outbox/works.loud.out"
refused prints SECRET journal
refused prints SECRET as colleague dropsolve history --format json
refused prints SECRET as colleague dropsolve status --json
refused as colleague ls $outbox/closed
shown "a private file, and an open one in a private folder, are shown to their owner alone"

member sh -ec "umask 077; echo password=SECRET >theirs; mv theirs $inbox/theirs.part"
as colleague mv $inbox/theirs.part $inbox/moved.loud
await test -f $archive/moved.loud
same "$(secrets_for colleague)" ""
shown "a member who has another's private file answered cannot read the answer"

member rm -r $outbox/closed $outbox/*.err
prints 'moved 3 of 3' member dropsolve retry
await test -f $outbox/closed/open.tetris.err
await is_settled
same "$(secrets_for colleague)" ""
prints SECRET member cat $outbox/closed/open.tetris.err
shown "the owner takes the results, and has the inputs tried again"

member sh -ec "mkdir -p open/closed; echo 'not a board' >open/closed/shared.tetris; cp -a open/closed $inbox/"
await test -f "$spool/failed/closed/shared.tetris"
prints 'not a board' as colleague cat $outbox/closed/shared.tetris.err
prints 'shared.tetris:1:1: error' journal
as colleague rm $outbox/closed/shared.tetris.err
same "$(secrets_for colleague)" ""
shown "an ordinary drop is every member's, even under the name of an earlier private folder"
