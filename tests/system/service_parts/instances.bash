# Several hot folders, kept apart.
# shellcheck shell=bash source=tests/system/service_parts/box.bash
source /srv/box.bash
install_service
useradd alice
useradd bob

prints 'no instance .sales.; .systemctl enable' dropsolve status --instance sales
from_manual guide/service 'Several hot folders' sh | sed 's/^sudo //' | bash -e 2>/dev/null
systemctl enable --quiet --now dropsolve@lab-2
usermod -aG dropsolve-lab-2 bob
sales=$spools/sales lab=$spools/lab-2
same "$(ps -o user:20= -p "$(property MainPID dropsolve@sales)")" dropsolve-sales
same "$(stat -c '%U:%G %a' $lab/inbox)" "dropsolve-lab-2:dropsolve-lab-2 2770"

as alice mkdir -m 700 $sales/inbox/q1
squares 1 | as alice tee $sales/inbox/q1/a.tetris >/dev/null
squares 2 | as bob tee $lab/inbox/b.tetris $lab/inbox/c.tetris >/dev/null
await holds $sales/outbox/q1/a.tetris.out "$(answer_to_squares 1)"
await holds $lab/outbox/c.tetris.out "$(answer_to_squares 2)"
await prints '^1 solved' as alice dropsolve status --instance sales
await prints '^2 solved' as bob dropsolve --instance lab-2 status
prints '^0 solved' dropsolve status
shown "two commands set up an instance, and status finds it by name"

refused as bob cat $sales/outbox/q1/a.tetris.out
refused as bob touch $sales/inbox/x
refused member ls $sales/inbox
refused as alice ls $inbox
prints 'as a member of the group dropsolve-sales' as bob dropsolve status --instance sales
prints 'no instance .../sales.; the instances are lab-2, sales' dropsolve status --instance ../sales
prints 'not both' dropsolve --config $config status --instance sales
squares 3 | install -o bob -m 600 <(cat) $sales/inbox/bobs.tetris
await prints 'the owner, bob, is not a member of the group dropsolve-sales' dropsolve status --instance sales
rm $sales/inbox/bobs.tetris
shown "a member of one has no part in another"

# As root, so that no mode is what hides them.
sees() {
  nsenter --mount --target "$(property MainPID "$1")" \
    find /var/spool /etc/dropsolve -name inbox -o -name config.toml | sort | paste -sd' '
}
same "$(sees dropsolve@sales)" "$configs/sales/config.toml $sales/inbox"
same "$(sees dropsolve@lab-2)" "$configs/lab-2/config.toml $lab/inbox"
same "$(sees dropsolve)" "$config $inbox"
shown "no daemon sees another's folders or config, though they were made after it started"

config=$configs/sales/config.toml add_problem whoami <<'END'
#!/bin/sh
touch "$HOME/a" "$TMPDIR/b" && id -un
END
systemctl reload dropsolve@sales
await prints ^reloaded journalctl -u dropsolve@sales -o cat
echo x | as alice tee $sales/inbox/x.whoami >/dev/null
await holds $sales/outbox/x.whoami.out dropsolve-sales
shown "an instance reloads its own config, and runs programs as its own user"

note="service's config is not in use here; to use it, add --config $config"
squares 1 >/tmp/a.tetris
for command in config 'solve /tmp/a.tetris'; do
  read -ra words <<<"$command"
  prints "$note" dropsolve "${words[@]}"
  prints "$note" dropsolve "${words[@]}" --config /dev/null
  for flag in --config=$config --config=/etc/../$config --instance=sales --quiet; do
    refused prints "$note" dropsolve "${words[@]}" "$flag"
  done
done
same "$(dropsolve solve /tmp/a.tetris 2>/dev/null)" "$(answer_to_squares 1)"
prints "^inbox = \"$sales/inbox\"" as alice dropsolve config --instance sales
shown "config and solve say when the service's config is not the one in use"

chown root:root $lab/inbox
prints 'members cannot drop files.*restart dropsolve@lab-2`' dropsolve status --instance lab-2
systemctl restart dropsolve@lab-2
as bob touch $lab/inbox/placeholder
shown "a restart repairs an instance's inbox too"

for name in Sales a.b abcdefghijklmnopqrstuv; do
  refused systemctl start "dropsolve@$name"
  await prints "name has 1 to 21" journalctl -u "dropsolve-setup@$name"
  refused test -e "$spools/$name"
done
systemctl start dropsolve@abcdefghijklmnopqrstu
systemctl stop dropsolve@abcdefghijklmnopqrstu
shown "a name that no user could have is refused"

declare -A pids
for unit in dropsolve{,@sales,@lab-2}; do pids[$unit]=$(property MainPID "$unit"); done
cp $configs/sales/config.toml /srv/sales.toml
package install --reinstall /srv/dropsolve.deb
for unit in "${!pids[@]}"; do runs_anew "${pids[$unit]}" "$unit"; done
same "$(property SubState dropsolve@abcdefghijklmnopqrstu)" dead
cmp $configs/sales/config.toml /srv/sales.toml
shown "an upgrade restarts each instance but a stopped one, and keeps their configs"

await test -f $sales/archive/q1/a.tetris
package purge dropsolve
refused pgrep -x dropsolve
same "$(find /etc -name 'dropsolve@*' -o -name config.toml)" ""
test -f $sales/archive/q1/a.tetris -a -f $lab/outbox/b.tetris.out -a -f $lab/inbox/placeholder
shown "purge stops and disables them, and keeps their files"
