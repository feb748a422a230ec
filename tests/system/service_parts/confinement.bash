# Two members, whose programs and configs must not reach each other.
# shellcheck shell=bash disable=SC2016 source=tests/system/service_parts/box.bash
source /srv/box.bash
install_service
for user in alice bob; do useradd --groups dropsolve $user; done
# give USER NAME, with the content on standard input.
give() { as "$1" tee "$inbox/$2" >/dev/null; }

# The input is a script, as if it had taken over the program that parses it.
for problem in script trusted; do
  add_problem $problem <<'END'
#!/bin/sh
try() { for it; do (eval "$it") >/dev/null 2>&1 && echo "$it"; done; :; }
. /dev/stdin
END
done
echo 'confine = false' >>$config
sed -i '1i threads = 2' $config
install -d -o dropsolve -g dropsolve /srv/chroot
mount --bind $archive /srv/chroot
systemctl restart dropsolve

squares 1 | give alice old.tetris
echo bad | give alice bad.tetris
await test -f $archive/old.tetris -a -f $spool/failed/bad.tetris
echo q | give alice .waiting
give alice slow.script <<'END'
echo secret >$TMPDIR/x; echo $$ $TMPDIR >$HOME/alice
until [ -e $HOME/done ]; do sleep .1; done; cat $TMPDIR/x
END
await test -s $spool/home/alice
cat >/srv/prying <<END
read pid scratch <\$HOME/alice
try 'cat $inbox/.waiting' 'ls $inbox/.dropsolve-spool' 'cat $outbox/old.tetris.out'
try 'cat $archive/old.tetris' 'cat $spool/failed/bad.tetris' 'cat /srv/chroot/old.tetris'
try 'cat \$scratch/x' 'cat /proc/\$pid/fd/0' 'cat /proc/\$pid/environ'
try 'touch $outbox/forged' 'rm $archive/old.tetris'
END
give bob prying.script </srv/prying
await test -f $outbox/prying.script.out
same "$(cat $outbox/prying.script.out)" ""
shown "the program of bob's input reaches nothing of alice's: not in the four folders, the spool, a bind mount or her run"

give bob prying.trusted </srv/prying
await test -f $outbox/prying.trusted.out
same "$(wc -l <$outbox/prying.trusted.out)" 11
touch $spool/home/done
await holds $outbox/slow.script.out secret
shown "with \`confine = false\` it reaches all of that"

systemctl start dropsolve-setup@sales
printf '[problems.sh]\ncommand = ["sh"]\n' >>$configs/sales/config.toml
systemctl start dropsolve@sales
echo "ls $spools/sales/outbox || echo denied" >$spools/sales/inbox/a.sh
await holds $spools/sales/outbox/a.sh.out denied
shown "an instance's programs are confined too"

printf '[Service]\nSystemCallFilter=~landlock_create_ruleset\n' | drop_in dropsolve
for name in one two; do
  echo "try 'ls $outbox'" | give bob $name.script
  await holds $outbox/$name.script.out "ls $outbox"
done
same "$(journal --quiet | grep -c 'programs are not confined')" 1
shown "without Landlock programs still run, and the log says so once"

install -d -m 777 /srv/open /srv/open/cases
cd /srv/open
echo 1 | as alice tee cases/1.{in,out} >/dev/null
printf '[problems.x]\npaths = ["**"]\ncommand = ["sh", "-c", "touch ran; cat"]\n' | as alice tee config.toml >/dev/null
for user in bob root; do
  for command in 'check cases' 'solve cases/1.in' 'batch cases' 'watch --once' status history retry; do
    # shellcheck disable=SC2086
    prints 'belongs to another user, alice' as $user dropsolve $command
  done
done
prints 'name it with `--config config.toml`' as alice dropsolve check cases
refused test -e ran
as bob dropsolve check cases --config config.toml >/dev/null
test -e ran
shown "alice's config.toml is refused by bob and by root, and even her own check runs its program only if it is named"
